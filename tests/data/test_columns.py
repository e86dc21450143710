import pytest

from aspectra.data.columns import make_unique_name, match_aspect_columns
from aspectra.errors import AspectraError
from aspectra.schema.aspects import Aspect

FOOD = Aspect(name="food", column="F&B", missing=(0,))
WIFI = Aspect(name="wifi", column=None)


def match_columns(columns, **options):
    return [aspect.column for aspect in match_aspect_columns([FOOD, WIFI], columns, "reviews.csv", **options)]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (["food", "F&B"], ["F&B", None]),
        ([" f&b ", "WiFi"], [" f&b ", "WiFi"]),
        (["scores.food", "scores.wifi"], ["scores.food", "scores.wifi"]),
        (["review"], [None, None]),
    ],
)
def test_aspects_match_by_stored_column_then_by_name(columns, expected):
    assert match_columns(columns) == expected


def test_matching_by_name_can_be_disabled():
    assert match_columns(["f&b", "wifi"], by_name=False) == ["f&b", None]
    assert match_columns(["food", "wifi"], by_name=False) == [None, None]


def test_reserved_columns_match_only_as_stored_column():
    assert match_columns(["F&B", "WiFi"], reserved_columns=["f&b", "wifi"]) == ["F&B", None]


def test_matching_keeps_other_fields():
    matched = match_aspect_columns([FOOD], ["Food"], "reviews.csv")
    assert matched == (Aspect(name="food", column="Food", missing=(0,)),)


def test_ambiguous_aspect_name_is_rejected():
    with pytest.raises(AspectraError, match=r"reviews\.csv has several columns like 'wifi'"):
        match_columns(["room.wifi", "lobby.wifi"])


def test_unique_name_avoids_all_matching_columns():
    assert make_unique_name("row", ["Row", "meta.row_"]) == "row__"
