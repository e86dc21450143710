"""The aspects that a model rates."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any, Self

from pydantic import FiniteFloat, field_validator, model_validator

from aspectra.errors import AspectraError
from aspectra.schema.base import FrozenModel
from aspectra.schema.scale import Scale

MAX_ASPECTS = 256
OVERALL = "overall"  # the name of the Aspect that describes the overall stars

# Ratings in words: each normalized label with its value, or with None if it means "not rated".
Labels = tuple[tuple[str, FiniteFloat | None], ...]


def normalize_name(name: str) -> str:
    """Return a column's or an aspect's `name` in its form for comparison: NFKC-normalized, stripped and case-folded.

    A leading apostrophe is ignored, since CSV output uses one to escape a name that starts as a formula does.
    """
    return unicodedata.normalize("NFKC", name).strip().removeprefix("'").strip().casefold()


def normalize_label(label: str) -> str:
    """Return a rating's `label` as `normalize_name` does, with single spaces for inner hyphens and underscores."""
    return " ".join(re.sub(r"(?<=\w)-(?=\w)|_| - ", " ", normalize_name(label).replace("’", "'")).split())


class Aspect(FrozenModel):
    """A property that reviews rate, such as the service.

    Attributes:
        name: The prefix of the aspect's output columns.
        column: The column with its ratings, or None if it has none.
        keywords: Words and phrases that refer to it.
        scale: Its rating scale, or None until that is inferred from the data.
        missing: The numbers in `column` that mean "not rated".
        description: A phrase that tells the pretrained teachers what the aspect covers.
        exclude: Words and phrases that are no evidence for it.
        labels: The words in `column` and their values. A mapping is accepted too.
        continuous: If True, `column` may have decimal scores between the levels of `scale`.

    Raises:
        AspectraError: A label is empty or a number, or has two values.
    """

    name: str
    column: str | None
    keywords: tuple[str, ...] = ()
    scale: Scale | None = None
    missing: tuple[FiniteFloat, ...] = ()
    description: str = ""
    exclude: tuple[str, ...] = ()
    labels: Labels = ()
    continuous: bool = False

    @field_validator("labels", mode="before")
    @classmethod
    def _convert_label_mapping(cls, labels: Any) -> Any:
        return tuple(labels.items()) if isinstance(labels, Mapping) else labels

    @field_validator("labels")
    @classmethod
    def _normalize_labels(cls, labels: Labels) -> Labels:
        values: dict[str, float | None] = {}
        for label, value in labels:
            normalized_label = normalize_label(label)
            if re.fullmatch(r"(?:[-+]?\d+(?:[.,]\d*)?)?", normalized_label):
                raise AspectraError(f"The label {label!r} is empty or a number. Give labels for words only.")
            if values.setdefault(normalized_label, value) != value:
                raise AspectraError(f"The label {label!r} has two values. Give each label once.")
        return tuple(values.items())


class AspectsConfig(FrozenModel):
    """The rating targets of a model.

    Attributes:
        aspects: 1 to MAX_ASPECTS aspects.
        overall: The overall stars, if the model uses them.

    Raises:
        AspectraError: There are no aspects or too many, a name is empty or duplicated, or an aspect has the column of
            `overall`.
    """

    aspects: tuple[Aspect, ...]
    overall: Aspect | None = None

    @model_validator(mode="after")
    def _validate_aspects(self) -> Self:
        if not self.aspects:
            raise AspectraError("There are no aspects. Name at least one; `aspectra aspects` proposes some.")
        if len(self.aspects) > MAX_ASPECTS:
            raise AspectraError(f"There are {len(self.aspects):,} aspects; a model takes {MAX_ASPECTS}. Split them up.")
        overall_column = normalize_name(self.overall.column) if self.overall and self.overall.column else None
        seen_names = {normalize_name(self.overall.name)} if self.overall else set()
        for aspect in self.aspects:
            name = normalize_name(aspect.name)
            if not name:
                raise AspectraError("An aspect has an empty name. Name it, or leave it out.")
            if aspect.column and normalize_name(aspect.column) == overall_column:
                raise AspectraError(
                    f"Column {aspect.column!r} is both an aspect and the overall stars, so the model would get its "
                    "target as an input. Use it as one or the other."
                )
            if name in seen_names:
                raise AspectraError(f"The name {aspect.name!r} is used twice. Give each aspect a unique name.")
            seen_names.add(name)
        return self
