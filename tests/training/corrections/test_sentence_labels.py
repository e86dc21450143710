import numpy as np
import pytest

from aspectra.data.opinion_labels import read_opinion_labels
from aspectra.training.corrections.labels import SentenceLabels


def read_sentences(count, *extra_rows):
    """Return `count` sentences that praise the food, and `extra_rows` of text, aspect and polarity."""
    rows = [*((f"Dish {number}", "food", "positive") for number in range(count)), *extra_rows]
    records = [dict(zip(("text", "aspect", "polarity"), row, strict=True)) for row in rows]
    return SentenceLabels.from_opinion_labels(read_opinion_labels(records, ["food", "service"]))


def test_sentences_that_differ_in_case_or_spaces_are_merged():
    labels = read_sentences(1, (" DISH  0", "service", "negative"))
    assert labels.mask.tolist() == [[[0, 0, 1], [1, 0, 0]]]


@pytest.mark.parametrize(
    ("count", "extra_rows", "is_covered"), [(49, [], True), (50, [], False), (50, [("Hi", "service", "none")], True)]
)
def test_many_sentences_cover_only_the_aspects_that_they_name(count, extra_rows, is_covered):
    assert read_sentences(count, *extra_rows).is_covered.tolist() == [True, is_covered]


@pytest.mark.parametrize(("learned_count", "expected_count"), [(0, 30), (50, 20), (51, 0)])
def test_a_fifth_of_at_least_100_new_sentences_is_held_out(learned_count, expected_count):
    labels = read_sentences(150)
    is_held_out = labels.select_held_out(labels.hashes[:learned_count])
    assert np.count_nonzero(is_held_out) == expected_count
    assert not is_held_out[:learned_count].any()
