"""The output directory of `analyse_file`, and the state that tells its own files from the user's."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from aspectra.atomic_write import create_staging_directory, write_atomically, write_directory_atomically
from aspectra.errors import AspectraError
from aspectra.persistence import keys
from aspectra.persistence.model_directory import check_model_destination
from aspectra.schema.aspects import Aspect, AspectsConfig
from aspectra.schema.base import FrozenModel
from aspectra.schema.scale import Scale
from aspectra.workflows.column_choice import ColumnOptions

ASPECTS_FILE = "aspects.toml"
OPINIONS_FILE = "opinions.jsonl"
LLM_OPINIONS_FILE = "llm-opinions.jsonl"
MODEL_DIRECTORY = "model"
UNCORRECTED_MODEL_DIRECTORY = "uncorrected-model"
RATINGS_FILE = "rated.csv"
PAGE_FILE = "report.html"
WORKBOOK_FILE = "report.xlsx"
THEMES_FILE = "themes.json"
STATE_FILE = "analysis-state.json"


class AspectOptions(FrozenModel):
    """The parameters of `analyse_file` that decide a new `aspects.toml`. None means not given."""

    aspects: tuple[str, ...] | Literal[False] | None = None
    count: int | None = None
    missing: tuple[float, ...] | None = None
    scale: Scale | None = None


class TrainingOptions(FrozenModel):
    """The parameters of `analyse_file` that it passes to `train`."""

    preset: str = "default"
    pretrained: bool = True
    seed: int = 0


class TrainingRecord(FrozenModel):
    """The inputs of the directory's model. `text_checksum` covers the text of all rows."""

    config: AspectsConfig
    text: tuple[str, ...]
    overall: str | None
    options: TrainingOptions
    text_checksum: str


class LlmRecord(FrozenModel):
    """The origin of LLM_OPINIONS_FILE. The address is not stored: text is sent only where each run names one."""

    model: str
    token_budget: int


class AnalysisState(FrozenModel):
    """The schema of STATE_FILE. The field names are stored keys.

    Attributes:
        format: The version of this schema.
        checksums: For each output, the SHA-256 of what was written. While an output is replaced, it has two.
        columns: The columns of the last run.
        aspect_options: The options that ASPECTS_FILE was written with; None if the user supplied it.
        training: None until there is a model.
        aspect_renames: The later name of each aspect that was renamed or merged, so that its labels still apply.
        llm: None unless an LLM has labelled sentences since the model was trained.
        llm_aspects: The aspects as they were described to the LLM that wrote LLM_OPINIONS_FILE.
        labels_checksum: Covers the labels that the model was corrected with; None if it is uncorrected.
    """

    format: Literal[1]
    checksums: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    columns: ColumnOptions = Field(default_factory=ColumnOptions)
    aspect_options: AspectOptions | None = None
    training: TrainingRecord | None = None
    aspect_renames: dict[str, str] = Field(default_factory=dict)
    llm: LlmRecord | None = None
    llm_aspects: tuple[Aspect, ...] | None = None
    labels_checksum: str | None = None


class AnalysisDirectory:
    """Replaces an output only if an earlier run wrote it, and it has not changed since. Other files are ignored.

    Args:
        path: The directory, which is created at the first write.

    Raises:
        AspectraError: `path` is a file, or its STATE_FILE is unreadable or invalid.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if os.path.lexists(path) and not self.path.is_dir():
            raise AspectraError(f"{path} is not a directory. Give a directory as `output`.", output=path)
        self.state = self._load_state() if self.has_entry(STATE_FILE) else AnalysisState(format=1)

    def has_entry(self, name: str) -> bool:
        """Return whether the directory has a file, a directory or a link, even a broken one, called `name`."""
        return os.path.lexists(self.path / name)

    def is_unmodified(self, name: str) -> bool:
        """Return whether the output `name` exists, and is as a run wrote it."""
        return _compute_checksum(self.path / name) in self.state.checksums.get(name, ())

    def check_replaceable(self, *names: str) -> None:
        """Raise AspectraError if one of the outputs `names` exists, and is not as a run wrote it."""
        for name in names:
            if self.has_entry(name) and not self.is_unmodified(name):
                reason = "was changed after the last run" if name in self.state.checksums else "is not from `analyse`"
                raise AspectraError(
                    f"{self.path / name} {reason}, so it is not replaced. Rename or delete it, or give another "
                    "directory as `output`.",
                    output=self.path,
                )
            if name in (MODEL_DIRECTORY, UNCORRECTED_MODEL_DIRECTORY):
                check_model_destination(self.path / name)

    def accept_edits(self, name: str) -> None:
        """Let the output `name` be replaced as it is now, because its replacement includes the user's edits."""
        if name in self.state.checksums and (checksum := _compute_checksum(self.path / name)):
            self.update_state(checksums=self.state.checksums | {name: (checksum,)})

    def remove_directory(self, name: str) -> None:
        """Delete the output directory `name`, if it exists. It is renamed first, so that no part of it remains.

        Raises:
            AspectraError: `check_replaceable` rejects it, or it cannot be moved.
        """
        if self.has_entry(name):
            self.check_replaceable(name)
            with create_staging_directory(self.path / STATE_FILE) as staging_directory:
                (self.path / name).rename(staging_directory / name)

    def update_state(self, **fields: Any) -> None:
        """Set `fields` of the state, and save it."""
        self.state = self.state.model_copy(update=fields)
        with write_atomically(self.path / STATE_FILE) as temporary_path:
            temporary_path.write_text(self.state.model_dump_json(indent=2) + "\n", encoding="utf-8")

    @contextmanager
    def write_outputs(self, **fields: Any) -> Iterator[Path]:
        """Yield an empty directory, whose entries become outputs only if the block succeeds.

        Args:
            **fields: The fields of the state that describe those outputs. They are None while the outputs move.

        Raises:
            AspectraError: An output cannot be written, or `check_replaceable` rejects it at the end of the block.
        """
        with create_staging_directory(self.path / STATE_FILE) as staging_directory:
            yield staging_directory
            old_checksums = self.state.checksums
            new_checksums = {entry.name: (_compute_checksum(entry),) for entry in sorted(staging_directory.iterdir())}
            self.check_replaceable(*new_checksums)
            # With both versions recorded, a run that is killed in this loop leaves no output that looks edited.
            both_checksums = {name: old_checksums.get(name, ()) + new for name, new in new_checksums.items()}
            self.update_state(checksums=old_checksums | both_checksums, **dict.fromkeys(fields))
            for name in new_checksums:
                _copy_atomically(staging_directory / name, self.path / name)
            self.update_state(checksums=old_checksums | new_checksums, **fields)

    def _load_state(self) -> AnalysisState:
        path = self.path / STATE_FILE
        try:
            return AnalysisState.model_validate_json(path.read_bytes())
        except OSError as error:
            raise AspectraError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
        except (ValueError, AspectraError) as error:
            raise AspectraError(
                f"{path} is damaged, or is not from this version of `analyse`. Give another directory as `output`, "
                f"with a copy of {ASPECTS_FILE} in it to keep the aspects.",
                output=self.path,
            ) from error


def _compute_checksum(path: Path) -> str | None:
    """Return the SHA-256 of a file, or None if there is none. A model's manifest covers the model's other files."""
    file_path = path / keys.MANIFEST_FILE if path.is_dir() else path
    if not file_path.is_file():
        return None
    with file_path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _copy_atomically(source: Path, target: Path) -> None:
    if source.is_dir():
        with write_directory_atomically(target) as temporary_directory:
            shutil.copytree(source, temporary_directory, dirs_exist_ok=True)
    else:
        with write_atomically(target) as temporary_path:
            shutil.copyfile(source, temporary_path)
