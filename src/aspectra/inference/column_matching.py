"""Matching a table's text columns to a model's: by assignment, name, text length, kind of name, and position."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aspectra.data import Table
from aspectra.data.columns import format_names
from aspectra.errors import AspectraError
from aspectra.progress import report_info, report_warning
from aspectra.schema.aspects import normalize_name
from aspectra.schema.manifest import Manifest

# The words that indicate each kind of column. The first kind that matches applies, so `review_title` is a title.
_KIND_WORDS = {
    "pros": "pro pros positive positives like likes liked advantage advantages strengths",
    "cons": "con cons negative negatives dislike dislikes disliked disadvantage disadvantages weaknesses",
    "title": "title headline heading header subject summary caption titel titre titolo titulo título 标题",
    "body": "body text content review comment comments feedback description message",
}
_POLAR_KINDS = ("pros", "cons")

# A column is a body beside a title only if the first rows meet all three limits. Two columns of independent lengths,
# such as pros and cons, would need a median ratio of about 4 to reach this share.
_MIN_COMPARED_ROWS = 5
_MIN_LONGER_SHARE = 0.85
_MIN_MEDIAN_RATIO = 3


@dataclass(frozen=True)
class TextColumns:
    """A mapping of a table's text columns to a model's.

    Attributes:
        names: The table's text columns.
        model_indices: For each of `names`, the index of the model's text column that it is read as.
        assignments: For each of `names`, `MODEL_COLUMN=COLUMN`. As `text`, they give this mapping for any rows.
    """

    names: tuple[str, ...]
    model_indices: np.ndarray
    assignments: tuple[str, ...]

    @classmethod
    def from_indices(cls, names: Sequence[str], model_indices: Sequence[int], manifest: Manifest) -> "TextColumns":
        """Return the mapping of `names` to `model_indices`, sorted in the order of the columns of `manifest`."""
        pairs = sorted(zip(names, model_indices, strict=True), key=lambda pair: pair[1])
        return cls(
            tuple(name for name, _ in pairs),
            np.array([index for _, index in pairs], np.uint8),
            tuple(f"{manifest.text[index]}={name}" for name, index in pairs),
        )


def match_text_columns(table: Table, text: Sequence[str], manifest: Manifest) -> TextColumns:
    """Match a table's columns to a model's, and report any match that was inferred.

    Args:
        table: The reviews. Its first batch is read if two or more columns remain unmatched by name.
        text: Column names, or assignments of the form `MODEL_COLUMN=COLUMN`.
        manifest: The model's manifest.

    Returns:
        The mapping.

    Raises:
        AspectraError: A column is missing or named twice, or the number of columns fits no mapping.
    """
    parsed_entries = [_parse_entry(entry, table, manifest.text) for entry in text]
    names = [name for name, _ in parsed_entries]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise AspectraError(f"The text column {duplicates[0]!r} of {table.name} is named twice. Name it once.")
    index_by_name = {name: index for name, index in parsed_entries if index is not None}
    if len(index_by_name) == len(names) or 1 in (len(names), len(manifest.text)):
        indices = [index_by_name.get(name, manifest.main_text) for name in names]
        return TextColumns.from_indices(names, indices, manifest)

    def list_unmatched() -> tuple[list[str], list[int]]:
        free_indices = [index for index in range(len(manifest.text)) if index not in index_by_name.values()]
        return [name for name in names if name not in index_by_name], free_indices

    index_by_name |= _match_by_kind(*list_unmatched(), manifest, _POLAR_KINDS)
    index_by_name |= _match_by_length(*list_unmatched(), manifest, table)
    index_by_name |= _match_by_kind(*list_unmatched(), manifest, ("title", "body"))
    unmatched_names, free_indices = list_unmatched()
    if unmatched_names and len(unmatched_names) != len(free_indices):
        example = [f"{manifest.text[manifest.main_text]}={unmatched_names[0]}"]
        raise AspectraError(
            f"The model reads {len(manifest.text)} text columns ({', '.join(manifest.text)}), and `text` names "
            f"{len(names)}, of which {format_names(unmatched_names)} cannot be matched. Name one column, or one for "
            f"each of the model's, or assign each as in `text={example}`.",
            text=list(text),
        )
    index_by_name |= dict(zip(unmatched_names, free_indices, strict=False))
    text_columns = TextColumns.from_indices(names, [index_by_name[name] for name in names], manifest)
    _report_mapping(text_columns, text, manifest, is_positional=len(unmatched_names) > 1)
    return text_columns


def _parse_entry(entry: str, table: Table, model_names: Sequence[str]) -> tuple[str, int | None]:
    """Return the column of `table` that `entry` names, and the model column's index if `entry` determines it."""
    index_by_name = {normalize_name(name): index for index, name in enumerate(model_names)}
    index_by_name |= {name: index for index, name in enumerate(model_names)}  # names may differ only in case

    def find_model_index(name: str) -> int | None:
        return index_by_name.get(name, index_by_name.get(normalize_name(name)))

    if "=" in entry and not table.has_column(entry):
        for separator in re.finditer("=", entry):  # either name may contain the sign
            if (index := find_model_index(entry[: separator.start()])) is not None:
                return table.find_column(entry[separator.end() :]), index
    return table.find_column(entry), find_model_index(entry)


def _classify_name(name: str) -> str | None:
    """Return the key of _KIND_WORDS for a `name` such as `ReviewHeader` or `review.title`, if there is one."""
    words = set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    return next((kind for kind, kind_words in _KIND_WORDS.items() if words & set(kind_words.split())), None)


def _match_by_kind(names: list[str], indices: list[int], manifest: Manifest, kinds: Sequence[str]) -> dict[str, int]:
    """Match each of `kinds` that exactly one of `names`, and one of the model's columns at `indices`, has."""
    index_by_name = {}
    for kind in kinds:
        matching_names = [name for name in names if _classify_name(name) == kind]
        matching_indices = [index for index in indices if _classify_name(manifest.text[index]) == kind]
        # Whatever its name, the model's longest column is not a title, and no other is its body.
        if kind not in _POLAR_KINDS:
            matching_indices = [
                index for index in matching_indices if (index == manifest.main_text) == (kind == "body")
            ]
        if len(matching_names) == len(matching_indices) == 1:
            index_by_name[matching_names[0]] = matching_indices[0]
    return index_by_name


def _match_by_length(names: list[str], indices: list[int], manifest: Manifest, table: Table) -> dict[str, int]:
    """Match the model's longest column, if it is among `indices`, to the one of `names` that is far longer than all."""
    kinds = map(_classify_name, [*names, *(manifest.text[index] for index in indices)])
    if len(names) < 2 or manifest.main_text not in indices or any(kind in _POLAR_KINDS for kind in kinds):
        return {}
    texts = next(table.iter_batches(names)).get_texts(names)
    lengths = np.array([cells.str.strip_chars().str.len_chars().fill_null(0).to_numpy() for cells in texts])
    for position, name in enumerate(names):
        if all(_is_far_longer(lengths[position], other) for other in np.delete(lengths, position, 0)):
            return {name: manifest.main_text}
    return {}


def _is_far_longer(lengths: np.ndarray, other_lengths: np.ndarray) -> bool:
    """Compare the (rows,) cell lengths of two columns, over the rows where neither is empty."""
    mask = (lengths > 0) & (other_lengths > 0)
    if mask.sum() < _MIN_COMPARED_ROWS:
        return False
    ratios = lengths[mask] / other_lengths[mask]
    return bool(np.mean(ratios > 1) >= _MIN_LONGER_SHARE and np.median(ratios) >= _MIN_MEDIAN_RATIO)


def _report_mapping(text_columns: TextColumns, text: Sequence[str], manifest: Manifest, *, is_positional: bool) -> None:
    pairs = zip(text_columns.names, text_columns.model_indices, strict=True)
    mapping = ", ".join(f"{name!r} as {manifest.text[index]!r}" for name, index in pairs)
    reason = ", in the order given, since neither the names nor the text tell their roles" if is_positional else ""
    report = report_warning if is_positional else report_info
    report(
        f"Reading {mapping}{reason}. To set the roles, use `text={list(text_columns.assignments)}`.", text=list(text)
    )
