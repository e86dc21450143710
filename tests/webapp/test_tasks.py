import polars as pl
import pytest

from aspectra.webapp.records import Columns, ReportOptions
from aspectra.webapp.stored_rows import StoredRows
from aspectra.webapp.tasks import _add_comparison

TRIP_COMPARISON = {"trip": ["Family", "Couple"]}


@pytest.mark.parametrize(
    ("date", "new_count", "compare", "expected"),
    [
        ("date", 100, None, "last"),
        (None, 100, None, {"Upload": ["Earlier", "New"]}),
        (None, 1, None, None),
        ("date", 0, None, None),
        ("date", 100, TRIP_COMPARISON, TRIP_COMPARISON),
    ],
)
def test_new_reviews_are_compared_unless_too_few_or_user_has_chosen(unseen, date, new_count, compare, expected):
    locations = pl.DataFrame({"row_number": range(unseen.height), "name": "a.csv", "row_label": "row"})
    is_new = locations["row_number"] < new_count
    columns = Columns(text=("review",), date=date)
    table, options = _add_comparison(StoredRows(unseen, locations, {}), is_new, columns, ReportOptions(compare=compare))
    assert options.compare == expected
    if "Upload" in (expected or ()):
        assert table.read(["Upload"]).frame["Upload"].to_list() == ["New"] * 100 + ["Earlier"] * 300
    else:
        assert table.columns == unseen.columns
