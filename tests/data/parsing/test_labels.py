import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectra.data import infer_scale, open_table
from aspectra.data.aspects_file import read_aspects_file
from aspectra.data.parsing.label_scales import get_label_scales
from aspectra.errors import AspectraError
from aspectra.schema.aspects import Aspect
from aspectra.schema.scale import Scale


def read_column(cells, **fields):
    batch = open_table(pl.DataFrame({"rooms": cells})).read()
    aspect = infer_scale(batch, Aspect(**{"name": "rooms", "column": "rooms"} | fields))
    return np.nan_to_num(batch.parse_ratings(aspect), nan=99).tolist(), str(aspect.scale)


@pytest.mark.parametrize(
    "labels",
    [
        "Very dissatisfied,Dissatisfied,Neutral,Satisfied,Very satisfied",
        "VERY_UNSATISFIED,unsatisfied, Neither satisfied nor unsatisfied ,satisfied,Very-Satisfied",
        "Extremely dissatisfied,Somewhat dissatisfied,Neutral,Somewhat satisfied,Extremely satisfied",
        "Not at all satisfied,Slightly satisfied,Moderately satisfied,Very satisfied,Extremely satisfied",
        "Strongly disagree,Disagree,Neither agree nor disagree,Agree,Strongly agree",
        "Strongly disagree,Disagree,Somewhat disagree,Neutral,Somewhat agree,Agree,Strongly agree",
        "Strongly disagree,2,3,4,5,6,Strongly agree",
        "Very poor,Poor,Fair,Good,Excellent",
        "Very poor,Poor,Average,Good,Very good",
        "Terrible,Poor,Average,Very good,Excellent",
        "Poor,Fair,Good,Very good,Excellent",
        "Poor,Fair,Average,Good,Excellent",
        "Very poor,Poor,Fair,Good,Very good,Excellent",
        "ONE,TWO,THREE,FOUR,FIVE",
        "one,two,three,four,five,six,seven,eight,nine,ten",
        "1 - Poor,2 - Fair,3 - Good,4 - Very good,5 - Excellent",
        "Awful (1),2,3,4,Excellent (5)",
    ],
)
def test_labels_count_from_worst_to_best(labels):
    cells = labels.split(",")
    assert read_column([*cells, "Don’t know", None]) == ([*range(1, len(cells) + 1), 99, 99], f"1-{len(cells)}")


def test_unused_labels_keep_their_levels():
    assert read_column(["Satisfied", "Neutral"]) == ([4, 3], "1-5")
    assert read_column(["Strongly disagree", "Disagree", "Agree", "Strongly agree"]) == ([1, 2, 4, 5], "1-5")


def test_labels_map_to_configured_scale():
    assert read_column(["Disagree", "Strongly agree"], scale=Scale.parse("-2:2")) == ([-1, 2], "-2 to 2")


@given(st.data())
def test_detected_values_never_reverse_the_order_of_labels(data):
    levels = data.draw(st.sampled_from(get_label_scales())).levels
    cells = data.draw(st.lists(st.sampled_from(sorted(levels)), min_size=2, max_size=8, unique_by=levels.get))
    values, _ = read_column(sorted(cells, key=levels.get))
    assert values == sorted(set(values))


@pytest.mark.parametrize(
    ("cells", "invalid_cell"),
    [
        (["Satisfied", "Neutral", "Meh"], "Meh"),
        (["Gut", "Schlecht"], "Gut"),
        (["1 - Excellent", "2 - Good", "5 - Very poor"], "1 - Excellent"),
        (["Strongly agree", "9", "Strongly disagree"], "Strongly agree"),
    ],
)
def test_unknown_or_contradictory_labels_are_rejected(cells, invalid_cell):
    with pytest.raises(AspectraError, match=f"'{invalid_cell}' is not a rating.*`labels`"):
        read_column(cells)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ('["None", "Good", "Sehr gut"]', ([1, 2, 3], "1-3")),
        ('{ None = 0, good = false, "sehr_gut" = 4 }', ([0, 99, 4], "0-4")),
    ],
)
def test_configured_labels_replace_built_in_ones(write_file, labels, expected):
    (aspect,) = read_aspects_file(write_file(f"[aspects.rooms]\nlabels = {labels}", "aspects.toml")).aspects
    assert read_column(["None", "Good", "Sehr gut"], **dict(aspect)) == expected


@pytest.mark.parametrize("labels", ['"Good"', "{ Good = true }", "{ Good = nan }", '["Good", "GOOD"]', '["1", "2"]'])
def test_invalid_labels_name_file_and_aspect(write_file, labels):
    with pytest.raises(AspectraError, match=r"aspects\.toml: \[aspects\.rooms\].*label"):
        read_aspects_file(write_file(f"[aspects.rooms]\nlabels = {labels}", "aspects.toml"))
