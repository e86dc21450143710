import datetime
from collections import Counter
from functools import reduce
from operator import or_

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectra import AspectraError
from aspectra.webapp.merging import append_new_rows
from aspectra.webapp.records import Columns
from aspectra.webapp.stored_rows import StoredRows


def merge_frames(*frames, id_column=None):
    merged = None
    for index, frame in enumerate(map(pl.DataFrame, frames)):
        rows = StoredRows(frame, pl.DataFrame({"file_id": [str(index)] * frame.height}), {})
        merged = append_new_rows(merged, rows, f"{index}.csv", Columns(text=("text",), id=id_column))
    assert merged.locations.height == merged.frame.height
    return merged.frame


ROWS = st.tuples(st.sampled_from(["good", "bad", None]), st.sampled_from(["a", "b", None]))


@given(st.lists(st.lists(ROWS, min_size=1, max_size=8), min_size=1, max_size=4))
def test_each_row_occurs_as_often_as_in_the_file_that_has_it_most(files):
    frames = [pl.DataFrame(rows, {"text": pl.String, "shop": pl.String}, orient="row") for rows in files]
    assert Counter(merge_frames(*frames).rows()) == reduce(or_, map(Counter, files))


def test_id_matches_edited_review_and_rows_without_id_match_whole():
    first = {"id": ["a", "b", None], "text": ["good", "good", "slow"]}
    second = {"id": ["b", "c", None, None], "text": ["edited", "good", "slow", "rude"]}
    expected = [("a", "good"), ("b", "good"), (None, "slow"), ("c", "good"), (None, "rude")]
    assert merge_frames(first, second, id_column="id").rows() == expected


@pytest.mark.parametrize("id_column", ["id", None])
def test_row_numbers_are_not_taken_for_ids(id_column, caplog):
    first, second = ({"id": [1, 2, 3], "text": list(texts)} for texts in ("abc", "cde"))
    assert merge_frames(first, second, id_column=id_column)["text"].to_list() == list("abcde")
    assert ("matched by whole rows" in caplog.text) == bool(id_column)


def test_row_from_workbook_matches_row_from_csv():
    csv_rows = {"text": ["one\r\ntwo "], "stars": ["4"], "day": ["2024-03-01"], "time": ["2024-03-01T10:30:00"]}
    time = datetime.datetime(2024, 3, 1, 10, 30)
    day = time.replace(hour=0, minute=0)
    workbook_rows = {"Text ": ["one\ntwo"] * 2, "STARS": [4.0, 4.5], "day": [day] * 2, "time": [time] * 2}
    assert merge_frames(csv_rows, workbook_rows)["stars"].to_list() == ["4", "4.5"]


def test_added_and_dropped_columns_are_kept_and_not_compared(caplog):
    merged = merge_frames({"text": ["a"], "^old$": ["x"]}, {"*": ["y", "z"], "text": ["a", "b"]})
    assert merged.rows(named=True) == [{"text": "a", "^old$": "x", "*": None}, {"text": "b", "^old$": None, "*": "z"}]
    assert "1.csv lacks '^old$'" in caplog.text


def test_file_without_text_column_is_rejected():
    with pytest.raises(AspectraError, match=r"1\.csv lacks the review text, which is in 'text'\. It has 'price'"):
        merge_frames({"text": ["a"]}, {"price": [1]})


@pytest.mark.parametrize(
    ("day", "score"), [("13/03/2024", "4,5"), ("3/13/2024 10:30", "4.50"), ("13 March 2024", "4.5")]
)
def test_row_matches_in_another_format_of_dates_numbers_and_text(day, score):
    first = {"text": ["It's a café"], "day": ["2024-03-13 10:30:15"], "score": [4.5]}
    second = {"text": ["It’s a\u00a0cafe\u0301"] * 2, "day": [day.replace("13", "14"), day], "score": [score] * 2}
    assert merge_frames(first, second)["day"].to_list() == ["2024-03-13 10:30:15", day.replace("13", "14")]


@pytest.mark.parametrize(
    "values", [("2024-03-13 10:30:15", "2024-03-13 11:00:00"), ("12345678901234567890", "12345678901234567891")]
)
def test_time_of_day_and_long_number_tell_rows_apart(values):
    assert merge_frames(*({"text": ["good"], "value": [value]} for value in values)).height == 2


@pytest.mark.parametrize(("likes", "expected_count"), [(0, 5), (1, 10)])
def test_same_texts_with_another_value_give_warning(likes, expected_count, caplog):
    texts = [f"The room on floor {floor} was small, and the shower was cold." for floor in range(5)]
    merged = merge_frames({"text": texts, "likes": [0] * 5}, {"text": texts, "likes": [likes] * 5})
    assert merged.height == expected_count
    assert ("5 rows of 1.csv have the text of an earlier review" in caplog.text) == (expected_count == 10)


def test_column_named_like_a_pattern_is_compared():
    first, second = ({"text": ["a"], "^x$": [value], "*": ["13/03/2024"]} for value in ("1", "1,0"))
    assert merge_frames(first, second).height == 1
