from datetime import date

import polars as pl
import pytest

from aspectra.analysis.duplicates import Duplicates

LONG_TEXT = "The app crashed twice while I paid, and support never answered my three messages."


def test_long_repeats_are_grouped_and_the_earliest_is_the_original():
    variant = "the app crashed twice  while I paid and SUPPORT never answered my three messages"
    texts = pl.DataFrame({"text": [LONG_TEXT, "good", variant, "good", f"{LONG_TEXT} Bad.", LONG_TEXT, None, None]})
    dates = pl.Series([date(2024, 1, day) for day in (5, 1, 2, 1, 1, 9, 1, 1)])
    duplicates = Duplicates.from_texts(texts, dates)
    assert duplicates.group_indices.tolist() == [0, -1, 0, -1, -1, 0, -1, -1]
    assert duplicates.is_repeat.nonzero()[0].tolist() == [0, 5]
    expected_dates = date(2024, 1, 2), date(2024, 1, 9)
    assert duplicates.to_frame(texts).rows() == [(0, 3, 2, False, *expected_dates, variant)]
    assert duplicates.drop_repeats().to_frame(None).rows() == [(0, 1, 2, True, *expected_dates, None)]


@pytest.mark.parametrize(
    ("text", "is_long"),
    [
        ("It's a good app for online payment", False),
        ("good " * 30, False),
        ("👍❤️" * 40, False),
        ("बहुत अच्छा ऐप है मुझे पसंद है", False),
        ("很好吃，服务也很好", False),
        ("这家店的菜很好吃，但是等位等了两个小时，服务员态度也不太好", True),
    ],
)
def test_only_texts_with_many_distinct_words_are_duplicates(text, is_long):
    assert Duplicates.from_texts(pl.DataFrame({"text": [text] * 2}), None).is_repeat.tolist() == [False, is_long]


def test_every_text_column_must_match():
    texts = pl.DataFrame({"title": ["Bad", "Awful", "Bad"], "body": [LONG_TEXT] * 3})
    assert Duplicates.from_texts(texts, None).is_repeat.tolist() == [False, False, True]
