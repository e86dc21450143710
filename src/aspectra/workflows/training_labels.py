"""Labelled sentences under their own aspect names, which outlive any one set of aspects."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from aspectra.atomic_write import write_atomically
from aspectra.data import Source, open_table
from aspectra.data.columns import format_names
from aspectra.data.opinion_labels import OpinionLabels, read_opinion_labels
from aspectra.errors import AspectraError
from aspectra.progress import report_warning
from aspectra.schema.aspects import Aspect, normalize_name
from aspectra.schema.opinions import POLARITY_NAMES

_ABSENT = "none"  # the polarity that names an aspect which a sentence does not mention


@dataclass(frozen=True)
class LabelSet:
    """Labelled sentences. An instance is false if it has none.

    Attributes:
        opinions: Each sentence's distinct pairs of aspect name and polarity name; none means "no opinion here".
        source_name: Identifies the labels in messages.
    """

    opinions: dict[str, tuple[tuple[str, str], ...]]
    source_name: str

    def __len__(self) -> int:
        return len(self.opinions)

    @classmethod
    def from_source(cls, source: Source) -> Self:
        """Read `source`, as `read_opinion_labels` does.

        Raises:
            AspectraError: `source` is invalid, or has no rows.
        """
        table = open_table(source)
        labels = read_opinion_labels(table)
        if not labels.texts:
            raise AspectraError(f"{table.name} has no labelled sentence. Leave out `opinions`.", opinions=table.name)
        return cls.from_opinion_labels(labels, table.name)

    @classmethod
    def from_opinion_labels(cls, labels: OpinionLabels, source_name: str) -> Self:
        """Convert `labels`, which must have `aspect_names`. A repeated text gets all its opinions."""
        names = labels.aspect_names
        absent_pairs = [(names[index], _ABSENT) for index in labels.denied_aspects if not labels.mask[:, index].any()]
        opinions: dict[str, tuple[tuple[str, str], ...]] = {}
        for text, mask in zip(labels.texts, labels.mask, strict=True):
            pairs = ((names[aspect], POLARITY_NAMES[polarity]) for aspect, polarity in np.argwhere(mask))
            opinions[text] = tuple(sorted({*opinions.get(text, absent_pairs), *pairs}))
        return cls(opinions, source_name)

    def list_mentions(self) -> list[list[str]]:
        """Return the names of the aspects that each sentence mentions, under the first spelling of each."""
        spellings: dict[str, str] = {}
        name_lists = ([name for name, polarity in pairs if polarity != _ABSENT] for pairs in self.opinions.values())
        return [sorted({spellings.setdefault(normalize_name(name), name) for name in names}) for names in name_lists]

    def list_aspects(self) -> list[str]:
        """Return the distinct normalized names of all aspects in the labels, including those marked as absent."""
        return list(dict.fromkeys(normalize_name(name) for pairs in self.opinions.values() for name, _ in pairs))

    def merge(self, newer: Self | None) -> Self:
        """Return these labels with those of `newer`, which replace all labels of the same sentence."""
        return replace(self, opinions=self.opinions | newer.opinions) if newer else self

    def rename_aspects(self, renames: Mapping[str, str]) -> Self:
        """Return the labels with each aspect whose normalized name is a key of `renames` under that key's value."""
        opinions = {
            text: tuple(sorted({(renames.get(normalize_name(name), name), polarity) for name, polarity in pairs}))
            for text, pairs in self.opinions.items()
        }
        return replace(self, opinions=opinions)

    def has_only_other_aspects(self, aspects: Sequence[Aspect]) -> bool:
        """Return whether the labels have opinions, but none on any of `aspects`."""
        labelled_names = set(self.list_aspects())
        return bool(labelled_names) and labelled_names.isdisjoint(normalize_name(aspect.name) for aspect in aspects)

    def check_aspects(self, aspects: Sequence[Aspect]) -> None:
        """Raise AspectraError if `has_only_other_aspects` is true for `aspects`."""
        if self.has_only_other_aspects(aspects):
            names = [aspect.name for aspect in aspects]
            raise AspectraError(
                f"{self.source_name} has no label for any of the aspects {format_names(names)}. Its aspects are "
                f"{format_names(self.list_aspects())}. Use the same names in both."
            )

    def select_aspects(self, aspects: Sequence[Aspect]) -> OpinionLabels:
        """Return the labels of `aspects`, in their order, and warn about the labels of any others.

        Raises:
            AspectraError: As in `check_aspects`.
        """
        self.check_aspects(aspects)
        labels = read_opinion_labels(self._list_records(), [aspect.name for aspect in aspects])
        if labels.unknown_aspects:
            report_warning(
                f"{sum(labels.unknown_aspects.values()):,} label(s) in {self.source_name} are not learned, because the "
                f"model lacks their aspects: {format_names(list(labels.unknown_aspects))}. Correct the names, or add "
                "those aspects."
            )
        return replace(labels, unknown_aspects={})

    def save(self, path: Path) -> None:
        """Write the labels atomically to `path`, as JSON Lines."""
        lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in self._list_records())
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(lines, encoding="utf-8")

    def _list_records(self) -> list[dict[str, Any]]:
        return [
            {"text": text, "opinions": [{"aspect": name, "polarity": polarity} for name, polarity in pairs]}
            for text, pairs in self.opinions.items()
        ]
