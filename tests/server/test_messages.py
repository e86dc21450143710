"""Error messages name only what the client can set: its request fields, or the page's controls."""

import io

import polars as pl
import pytest
from xlsxwriter import Workbook

from aspectra import AspectraError
from aspectra.server.messages import format_error, format_form_field, format_json_field, format_page_control

AMBIGUOUS_DATES = "title,review,day\na,b,01/02/2024\na,b,03/04/2024\n"
OFF_SCALE_REMEDY = "Correct the value, or leave it empty if it means 'not rated'."


def get_detail(response):
    assert response.status_code == 422
    detail = response.json()["detail"]
    assert "--" not in detail
    assert "`" not in detail
    return detail


def post_file(server, route, content, headers=None, **fields):
    return server.client.post(f"files/{route}", files={"file": ("mine.csv", content)}, data=fields, headers=headers)


@pytest.mark.parametrize(
    ("format_parameter", "expected"),
    [
        (format_json_field, 'Ambiguous. Set the field "date", or "date_order": "dmy".'),
        (format_form_field, "Ambiguous. Set the form field date, or date_order=dmy."),
        (format_page_control, "Ambiguous. Set “Date”, or “Day first” under “Dates such as 01/02/2024”."),
    ],
)
def test_parameters_are_worded_for_each_client(format_parameter, expected):
    error = AspectraError("Ambiguous. Set `date`, or `date_order='dmy'`.", date=None, date_order=None)
    assert format_error(error, ["date", "date_order"], format_parameter) == expected


def test_boolean_values_use_json_spelling():
    assert format_json_field("overall", "False") == '"overall": false'
    assert format_form_field("overall", "False") == "overall=false"


def test_remedy_with_unsettable_parameter_is_omitted():
    error = AspectraError("The cell is a formula. Give `raw=True`. Check row 3.", raw=False)
    assert format_error(error, ["text"], format_json_field) == "The cell is a formula. Check row 3."


def test_cell_that_resembles_parameter_reference_is_tolerated():
    error = AspectraError("There is no column '`text=(`'. Name one with `text`.", text=None)
    assert format_error(error, ["text"], format_form_field).endswith("Name one with the form field text.")


@pytest.mark.parametrize("route", ["rate", "embed"])
def test_json_error_names_request_field(server, route):
    assert 'field "text"' in get_detail(server.client.post(route, json={"reviews": [{"body": "a"}]}))


def test_json_error_omits_training_options(server):
    detail = get_detail(server.client.post("rate", json={"reviews": [{"title": "a", "review": "b", "stars": 7}]}))
    assert "is not on the scale" in detail
    assert detail.endswith(OFF_SCALE_REMEDY)
    assert "config" not in detail


@pytest.mark.parametrize(
    ("content", "fields", "form_wording", "page_wording"),
    [
        ("body\nRude staff.\n", {}, "form field text", "“Review text”"),
        (AMBIGUOUS_DATES, {"date": "day"}, "date_order=dmy", "“Day first”"),
        (AMBIGUOUS_DATES, {"by": "review"}, "form field by", "“Compare segments by”"),
    ],
    ids=["text", "date_order", "by"],
)
def test_upload_error_names_form_field_or_page_control(server, content, fields, form_wording, page_wording):
    assert form_wording in get_detail(post_file(server, "report", content, **fields))
    assert page_wording in get_detail(post_file(server, "report", content, {"Aspectra-Client": "page"}, **fields))


@pytest.mark.parametrize(
    ("content", "fields", "expected_remedy"),
    [
        ("title,review\n" + "a,b\n" * 20 + "a,b,c\n", {}, "form field separator"),
        (("title,review\n" + "é,b\n" * 300_000).encode() + b"\xff,b\n", {}, "encoding=cp1252"),
        ("title,review,score\na,b,-1\n" + "a,b,4\n" * 12, {"overall": "score"}, OFF_SCALE_REMEDY),
    ],
    ids=["separator", "encoding", "missing"],
)
def test_upload_error_suggests_read_option_or_data_change(server, content, fields, expected_remedy):
    assert expected_remedy in get_detail(post_file(server, "report", content, **fields))


def test_ambiguous_workbook_error_lists_sheets_to_choose_from(server):
    with Workbook(content := io.BytesIO()) as workbook:
        for sheet in ("north", "south"):
            pl.DataFrame({"title": [sheet] * 5, "review": ["b"] * 5}).write_excel(workbook, sheet)
    response = post_file(server, "columns", content.getvalue())
    assert get_detail(response).endswith("Choose one with the form field sheet.")
    assert response.json()["sheets"] == ["north", "south"]
    description = post_file(server, "columns", content.getvalue(), sheet="south").json()
    assert (description["sheet"], description["columns"][0]["cells"]) == ("south", ["south"] * 5)


def test_remedy_in_aspects_file_is_reworded_or_omitted():
    error = AspectraError(
        "'wifi' has no ratings. List them under `labels` in aspects.toml. "
        "Leave it out, or give it `column = false` in aspects.toml."
    )
    assert format_error(error, [], format_page_control) == (
        "'wifi' has no ratings. Leave it out, or add an aspect with keywords instead."
    )
