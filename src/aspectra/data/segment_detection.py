"""Heuristic ranking of the columns that a report could use as its dates and its segments."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from aspectra.data.parsing.cells import cast_to_text
from aspectra.data.parsing.dates import detect_dates
from aspectra.data.role_detection import Role, split_column_name

# Patterns for a column's name, after `split_column_name`.
_OTHER_EVENT_NAME = re.compile(
    r"\b(repl(y|ied)|respon(se|ded)|answer(ed)?|scraped?|crawl(ed)?|export(ed)?|fetched|birth|joined|since)\b"
)
_PERSON_NAME = re.compile(
    r"\b(e ?mail|phone (no|number)|ip|url|image|avatar|(first|last|full|nick|sur|user|display) ?name)\b|^name$"
    r"|\b(author|user|reviewer|customer|guest|profile|respondent|employee|patient)( ?(name|id))?$"
)
_NUMERIC_SEGMENT_NAME = re.compile(r"\b(version|build|release|id|sku|code)$")
_VERDICT_NAME = re.compile(r"\b(recommend(s|ed)?|sentiment|polarity)\b")  # these restate the stars

_MIN_SEGMENT_ROWS = 20
_MIN_COVERAGE = 0.5  # the share of rows that are in segments of that size
_MAX_SEGMENT_SHARE = 0.95  # of those rows, in the largest segment
_MAX_ENTROPY = 1.0  # in nats, about that of three equal segments; more segments do not raise a column's rank


def rank_date_columns(frame: pl.DataFrame, roles: Mapping[str, Role]) -> list[str]:
    """Return the date columns of `frame`, with the likeliest date of the review first.

    That is the fullest column, and then the one with the most distinct days, unless its name is another event's.
    """

    def compute_rank(name: str) -> tuple[bool, float, int]:
        dates = detect_dates(frame.get_column(name).drop_nulls())
        count, distinct_count = (0, 0) if dates is None else (dates.count(), dates.n_unique())
        is_other_event = bool(_OTHER_EVENT_NAME.search(split_column_name(name)))
        return is_other_event, -round(count / frame.height, 1), -distinct_count

    return sorted((name for name, role in roles.items() if role == "date"), key=compute_rank)


def rank_segment_columns(frame: pl.DataFrame, roles: Mapping[str, Role]) -> list[str]:
    """Return the columns that divide most rows of `frame` into large groups, the most informative first.

    A column that identifies people, or that restates the stars, is never returned.
    """
    scores = {}
    for column, role in roles.items():
        name = split_column_name(column)
        is_categorical = role in ("group", "id") or (role == "other" and _NUMERIC_SEGMENT_NAME.search(name))
        if not is_categorical or _PERSON_NAME.search(name) or _VERDICT_NAME.search(name):
            continue
        values = cast_to_text(frame.get_column(column)).str.strip_chars().str.to_lowercase().alias("value")
        counts = values.filter(values != "").value_counts()["count"].to_numpy()
        counts = counts[counts >= _MIN_SEGMENT_ROWS]
        if counts.size and (coverage := counts.sum() / frame.height) >= _MIN_COVERAGE:
            shares = counts / counts.sum()
            if shares.max() <= _MAX_SEGMENT_SHARE:
                scores[column] = coverage * min(-shares @ np.log(shares), _MAX_ENTROPY)
    return sorted(scores, key=lambda column: -scores[column])
