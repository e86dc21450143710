from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectra.data import open_table, write_table
from aspectra.data.parsing.dates import detect_dates, parse_date_range, parse_dates
from aspectra.errors import AspectraError

DAY = date(2023, 11, 19)


def parse_cells(cells, date_order=None):
    return parse_dates(open_table(pl.DataFrame({"when": cells})).read(), "when", date_order).to_list()


@pytest.mark.parametrize(
    "cell",
    [
        *["19th November 2023", "Nov 19, 2023", "Sunday, the 19th of November 2023", "19-Nov-23", "19NOV2023"],
        *["2023-11-19", " 2023/11/19 ", "2023-11-19T23:59:00+05:00", "2023-11-19 08:00", "2023年11月19日", "20231119"],
        *["19/11/2023", "11/19/23", "19.11.2023", "11/19/2023 3:05 PM", "Sun Nov 19 08:01:02 +0000 2023"],
        *[45249, 45249.75, "45249", 1700395200, 1700395200000, 20231119, DAY, datetime(2023, 11, 19, 23)],
    ],
)
def test_date_formats_parse_to_same_day(cell):
    assert parse_cells([cell]) == [DAY]


def test_months_and_years_parse_to_first_day():
    cells = ["Aug-15", "Sept 2015", "2015-08", "08/2015", "August '15", "08.2015", "2015.08", "2015"]
    assert parse_cells(cells) == [date(2015, month, 1) for month in (8, 9, 8, 8, 8, 8, 8, 1)]


def test_missing_and_placeholder_dates_are_null():
    placeholders = [None, "", " ", "NA", "N/A", "1970-01-01", "01/01/1970 00:00", "0000-00-00", "0", "1900-01-01"]
    assert parse_cells([*placeholders, "2023-11-19"]) == [None] * len(placeholders) + [DAY]
    assert parse_cells(pl.Series([None, None], dtype=pl.String)) == [None, None]


def test_ambiguous_dates_require_date_order():
    with pytest.raises(AspectraError, match=r"row 1 .*'01/02/2024'.*`date_order='dmy'`") as raised:
        parse_cells(["03/03/2024", "01/02/2024"])
    assert raised.value.parameters == {"date_order": None}


@pytest.mark.parametrize(
    ("date_order", "expected"), [("dmy", date(2003, 2, 1)), ("mdy", date(2003, 1, 2)), ("ymd", date(2001, 2, 3))]
)
def test_date_order_resolves_ambiguity(date_order, expected):
    assert parse_cells(["01/02/03"], date_order) == [expected]


def test_date_order_is_inferred_from_other_cells():
    assert parse_cells(["01/02/2024", "01/13/2024"]) == [date(2024, 1, 2), date(2024, 1, 13)]


def test_unknown_date_order_is_rejected():
    with pytest.raises(AspectraError, match="Choose from"):
        parse_cells(["01/02/2024"], "day")


@pytest.mark.parametrize("cells", [["soon"], ["15-Aug"], ["31/02/2024"], ["13/01/2024", "01/13/2024"], [4], [True]])
def test_invalid_dates_are_rejected(cells):
    with pytest.raises(AspectraError, match="is not a date"):
        parse_cells(cells)


def test_rare_invalid_date_warns_and_is_null(caplog):
    assert parse_cells(["2023-11-19"] * 200 + ["last week"]) == [DAY] * 200 + [None]
    assert "'last week' is not a date" in caplog.text


def test_workbook_dates_are_parsed(tmp_path):
    path = tmp_path / "dates.xlsx"
    write_table(path, [pl.DataFrame({"when": [DAY, None], "text": ["a", "b"]})])
    assert parse_dates(open_table(path).read(), "when").to_list() == [DAY, None]


def test_date_range_covers_year_month_or_day():
    assert parse_date_range("2024") == (date(2024, 1, 1), date(2024, 12, 31))
    assert parse_date_range("Feb 2024") == (date(2024, 2, 1), date(2024, 2, 29))
    assert parse_date_range(DAY) == (DAY, DAY)
    with pytest.raises(AspectraError, match="ambiguous"):
        parse_date_range("01/02/2024")


def test_detect_dates_rejects_other_columns():
    assert detect_dates(pl.Series(["19th November 2023", "NA", None])).to_list() == [DAY, None, None]
    for cells in (["45249", "45250"], ["Room 12", "Room 13"], ["4/5", "10/10"], ["a fine stay"], [2023]):
        assert detect_dates(pl.Series(cells)) is None


@given(
    st.lists(st.dates(date(1971, 1, 1), date(2068, 12, 31)), min_size=1, max_size=5),
    st.sampled_from([("%d/%m/%y", "dmy"), ("%m-%d-%Y", "mdy"), ("%Y.%m.%d", None), ("%A %d %B %Y", None)]),
)
def test_formatted_dates_round_trip(days, format_and_order):
    date_format, date_order = format_and_order
    assert parse_cells([day.strftime(date_format) for day in days], date_order) == days


@given(st.text("0123456789/-.: TMay²٣", max_size=14))
def test_arbitrary_cell_parses_or_raises_aspectra_error(cell):
    try:
        (parsed,) = parse_cells([cell])
    except AspectraError:
        return
    assert parsed is None or 1902 <= parsed.year <= 2200
