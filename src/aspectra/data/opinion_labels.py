"""Reading sentences that are labelled with their opinions."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aspectra.data.columns import format_names, quote_value
from aspectra.data.sources import Source, open_table
from aspectra.data.table import Table
from aspectra.errors import AspectraError
from aspectra.schema.aspects import normalize_name
from aspectra.schema.opinions import NEGATIVE, POLARITY_NAMES, POSITIVE

_INDICES_BY_POLARITY = {name: [index] for index, name in enumerate(POLARITY_NAMES)} | {
    "conflict": [NEGATIVE, POSITIVE],
    "none": [],
}
_POLARITY_ALIASES = {"neg": "negative", "neu": "neutral", "pos": "positive", "mixed": "conflict"}
_PLACEHOLDERS = ("", "-", "none", "n/a", "no opinion")  # as both the aspect and the polarity of a row without opinions
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
_ASPECT_SEPARATOR = re.compile(r"[,;\n]")

# A sentence's text, and the aspect name and polarity indices of each of its opinions.
_Sentence = tuple[str, list[tuple[str, list[int]]]]


@dataclass(frozen=True)
class OpinionLabels:
    """Labelled sentences.

    Attributes:
        texts: The sentences.
        mask: (sentences, aspects, 3) whether a sentence has each polarity of `POLARITY_NAMES` for an aspect.
        unknown_aspects: The number of labels of each aspect that `mask` lacks, in descending order.
        aspect_names: The aspects of `mask`, in order. May be empty if they are a given rater's.
        denied_aspects: The indices of the aspects that some label names with the polarity "none".
    """

    texts: list[str]
    mask: np.ndarray
    unknown_aspects: dict[str, int]
    aspect_names: tuple[str, ...] = ()
    denied_aspects: tuple[int, ...] = ()


def read_opinion_labels(source: Source, aspect_names: Sequence[str] | None = None) -> OpinionLabels:
    """Read opinion labels. Names and polarities are matched ignoring case.

    The polarity "conflict" is negative and positive. "none" names an aspect that the sentence does not mention. An
    aspect such as "food, service" stands for each of its parts, if all of them are in `aspect_names`.

    Args:
        source: A table with the column `text`, and one of:
            `opinions`, a list of objects with an `aspect` and a `polarity`;
            `sentences`, a list of objects with `start` and `end` offsets in the text, and their `opinions`;
            `aspect` and `polarity`, both empty for a sentence without opinions. Rows with one text are one sentence.
        aspect_names: The aspects of the result, in order. By default those of `source`, as it first spells them.

    Returns:
        The labels.

    Raises:
        AspectraError: A column is missing, a row is invalid, or there are labels but none has one of `aspect_names`.
    """
    table = open_table(source)
    sentences = _read_sentences(table)
    if aspect_names is None:
        spellings: dict[str, str] = {}
        for name in (name for _, opinions in sentences for name, _ in opinions):
            spellings.setdefault(normalize_name(name), name)
        aspect_names = list(spellings.values())
    index_by_name = {normalize_name(name): index for index, name in enumerate(aspect_names)}
    mask = np.zeros((len(sentences), len(aspect_names), len(POLARITY_NAMES)), bool)
    unknown_counts: Counter[str] = Counter()
    denied_aspects = set()
    for sentence_index, (_, opinions) in enumerate(sentences):
        for name, polarity_indices in opinions:
            if not (aspect_indices := _match_aspects(name, index_by_name)):
                unknown_counts[normalize_name(name)] += 1
            elif polarity_indices:
                mask[sentence_index][np.ix_(aspect_indices, polarity_indices)] = True
            else:
                denied_aspects.update(aspect_indices)
    if unknown_counts and not (mask.any() or denied_aspects):
        raise AspectraError(
            f"{table.name} has no label for any of the aspects {format_names(aspect_names)}. Its aspects are "
            f"{format_names(list(unknown_counts))}. Label opinions under the model's aspect names."
        )
    texts, unknown_aspects = [text for text, _ in sentences], dict(unknown_counts.most_common())
    return OpinionLabels(texts, mask, unknown_aspects, tuple(aspect_names), tuple(sorted(denied_aspects)))


def _match_aspects(name: str, index_by_name: dict[str, int]) -> list[int]:
    """Return the index of the aspect `name`, or of each aspect that it lists; none if one of them is unknown."""
    for parts in ([name], _ASPECT_SEPARATOR.split(name)):
        if all(normalize_name(part) in index_by_name for part in parts):
            return [index_by_name[normalize_name(part)] for part in parts]
    return []


def _read_sentences(table: Table) -> list[_Sentence]:
    if table.has_column("text"):
        if table.has_column("opinions"):
            return list(_parse_rows(table, ["opinions"], _parse_sentence))
        if table.has_column("aspect") and table.has_column("polarity"):
            sentences: dict[str, _Sentence] = {}
            for text, opinions in _parse_rows(table, ["aspect", "polarity"], _parse_single_opinion):
                # A spreadsheet may change the spaces and quotes of a row that is edited or copied.
                key = " ".join(normalize_name(text).translate(_STRAIGHT_QUOTES).split())
                sentences.setdefault(key, (text, []))[1].extend(opinions)
            return list(sentences.values())
        if table.has_column("sentences"):
            return [sentence for review in _parse_rows(table, ["sentences"], _parse_review) for sentence in review]
    raise AspectraError(
        f"{table.name} has the columns {format_names(table.columns)}. Opinion labels need 'text' and 'opinions', "
        "or 'text', 'aspect' and 'polarity'."
    )


def _parse_rows(table: Table, columns: Sequence[str], parse_row: Callable[..., Any]) -> Iterator[Any]:
    """Yield the result of `parse_row` for each row's text and its cells in `columns`. An error names its row.

    A row in which all of these are blank is skipped.
    """
    batch = table.read(["text", *columns])
    texts = batch.get_texts(["text"], keep_placeholders=True).to_series()
    for row_index, (text, *cells) in enumerate(
        zip(texts, *(batch.get_column(name).to_list() for name in columns), strict=True)
    ):
        if _is_blank(text) and all(map(_is_blank, cells)):
            continue
        try:
            if _is_blank(text):
                raise AspectraError("'text' is empty. Copy the sentence into the row of each of its opinions.")
            yield parse_row(text, *cells)
        except AspectraError as error:
            raise error.with_context(f"{batch.describe_row(row_index)}: ") from None


def _parse_single_opinion(text: str, aspect: Any, polarity: Any) -> _Sentence:
    is_empty = all(cell is None or normalize_name(str(cell)) in _PLACEHOLDERS for cell in (aspect, polarity))
    return text, [] if is_empty else [_parse_opinion(aspect, polarity)]


def _parse_sentence(text: str, opinions: Any) -> _Sentence:
    objects = _parse_objects(opinions, "opinions")
    return text, [_parse_opinion(opinion.get("aspect"), opinion.get("polarity")) for opinion in objects]


def _parse_review(text: str, sentences: Any) -> list[_Sentence]:
    parsed_sentences = []
    for sentence in _parse_objects(sentences, "sentences"):
        start, end = sentence.get("start"), sentence.get("end")
        if not (isinstance(start, int) and isinstance(end, int) and 0 <= start <= end <= len(text)):
            raise AspectraError(
                f"a sentence has 'start' {quote_value(start)} and 'end' {quote_value(end)}. Give character offsets "
                f"from 0 to {len(text)}, the length of 'text'."
            )
        parsed_sentences.append(_parse_sentence(text[start:end], sentence.get("opinions")))
    return parsed_sentences


def _parse_objects(cell: Any, field_name: str) -> list[dict[str, Any]]:
    """Return the objects in `cell`, which is a list, a list as JSON text, or blank."""
    if _is_blank(cell):
        return []
    try:
        objects = json.loads(cell) if isinstance(cell, str) else cell
    except (ValueError, RecursionError):
        objects = None
    if not isinstance(objects, list) or not all(isinstance(element, dict) for element in objects):
        raise AspectraError(f"{field_name!r} is {quote_value(cell)}. Give a JSON array of objects.")
    return objects


def _parse_opinion(aspect: Any, polarity: Any) -> tuple[str, list[int]]:
    if _is_blank(aspect):
        raise AspectraError("an opinion has no 'aspect'. Give the aspect's name, or remove the polarity too.")
    polarity_name = normalize_name(str(polarity))
    polarity_name = _POLARITY_ALIASES.get(polarity_name, polarity_name)
    if _is_blank(polarity) or polarity_name not in _INDICES_BY_POLARITY:
        fault = "has no 'polarity'" if _is_blank(polarity) else f"has the unknown polarity {quote_value(polarity)}"
        raise AspectraError(f"an opinion {fault}. Give one of {format_names(list(_INDICES_BY_POLARITY))}.")
    return str(aspect).strip(), _INDICES_BY_POLARITY[polarity_name]


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
