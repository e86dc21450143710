"""The base class of raters and embedders: loading, validation, saving and the mapping of text columns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from aspectra.data import Table
from aspectra.errors import AspectraError
from aspectra.inference.column_matching import TextColumns, match_text_columns
from aspectra.inference.session import OnnxSession
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.persistence.model_directory import load_artifacts, save_artifacts

ColumnNames = str | Sequence[str] | None


class Model(ABC):
    """A trained model.

    Args:
        artifacts: The model's content. `from_artifacts` also validates it.
        threads: The number of inference threads. Defaults to the number of cores available to the process.
    """

    def __init__(self, artifacts: ModelArtifacts, threads: int | None = None) -> None:
        self.artifacts = artifacts
        self.manifest = artifacts.manifest
        self.threads = threads
        self._vocabulary = artifacts.vocabulary
        self._session = OnnxSession(artifacts, threads)

    @classmethod
    def load(cls, path: str | Path, threads: int | None = None) -> Self:
        """Load a model into memory.

        Args:
            path: The model directory. It may be changed or deleted afterwards.
            threads: The number of inference threads. Defaults to the number of cores available to the process.

        Returns:
            The validated model.

        Raises:
            AspectraError: The model is missing, damaged, of another class or of a newer format.
        """
        return cls.from_artifacts(load_artifacts(path), threads)

    @classmethod
    def from_artifacts(cls, artifacts: ModelArtifacts, threads: int | None = None) -> Self:
        """Return the model in `artifacts`, validated, to run on `threads` threads.

        Raises:
            AspectraError: The artifacts are damaged, inconsistent or of another class.
        """
        with artifacts.translate_errors():
            model = cls(artifacts, threads)
            model._validate_artifacts()
        return model

    def save(self, path: str | Path) -> None:
        """Write the model atomically.

        Args:
            path: A new or empty directory, or one that contains only a model, which is replaced.

        Raises:
            AspectraError: `path` contains other files or cannot be written.
        """
        save_artifacts(self.artifacts, path)

    def resolve_text_columns(self, table: Table, text: ColumnNames = None) -> TextColumns:
        """Select the text columns to read.

        Args:
            table: The reviews.
            text: The names of the text columns, or assignments of the form `MODEL_COLUMN=COLUMN`. Defaults to the
                columns used in training. Other names are matched to those by name, by their text, or else in order.

        Returns:
            The columns, in the order of the model's.

        Raises:
            AspectraError: A column is missing, or `text` cannot be mapped to the model's columns.
        """
        if table.is_text_only:
            return TextColumns.from_indices(table.columns, [self.manifest.main_text], self.manifest)
        if text:
            return match_text_columns(table, [text] if isinstance(text, str) else text, self.manifest)
        try:
            names = [table.find_column(name) for name in self.manifest.text]
        except AspectraError as error:
            remedy = f" The model reads its text from {', '.join(self.manifest.text)}. Name other columns with `text`."
            raise error.with_context("", remedy, text=text) from error
        return TextColumns.from_indices(names, range(len(names)), self.manifest)

    @abstractmethod
    def _validate_artifacts(self) -> None:
        """Run the model on one review, which raises if its components are inconsistent."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.artifacts, self.threads)
