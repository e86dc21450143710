import gzip
import io
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from aspectra import analyse


def upload_file(server, path, content, name="reviews.csv", **fields):
    return server.client.post(f"files/{path}", files={"file": (name, content)}, data=fields)


def test_uploaded_workbook_is_rated(server, rater, unseen):
    unseen.head(20).write_excel(workbook := io.BytesIO())
    response = upload_file(server, "rate", workbook.getvalue(), "reviews.xlsx", output="parquet", evidence=True)
    assert response.headers["Content-Disposition"] == 'attachment; filename="rated.parquet"'
    expected = rater.rate(unseen.head(20), evidence=True)
    assert_frame_equal(pl.read_parquet(response.content), expected, check_dtypes=False, abs_tol=1e-5)


def test_report_tables_match_python_api(server, rater, unseen):
    response = upload_file(server, "report", unseen.write_csv(), by=["trip"], output="xlsx", quotes=False)
    sheets = pl.read_excel(response.content, sheet_id=0)
    assert "themes" not in sheets
    expected = analyse(rater, unseen, by="trip", quotes=False).tables["segments"]
    assert_frame_equal(sheets["segments"], expected, check_dtypes=False)


def test_report_accepts_period_compare_and_deduplicate(server, unseen):
    repeated_review = unseen.sort(pl.col("review").str.len_chars()).tail(1)
    content = pl.concat([unseen, repeated_review]).write_csv()
    fields = {"date": "date", "period": "year", "compare": "last", "deduplicate": True, "output": "xlsx"}
    sheets = pl.read_excel(upload_file(server, "report", content, **fields).content, sheet_id=0, raise_if_empty=False)
    assert sheets["comparison_sides"]["label"].to_list() == ["2024", "2025"]
    assert sheets["overview"]["n"][0] == unseen.height


def test_invalid_comparison_error_names_form_field(server, unseen):
    response = upload_file(server, "report", unseen.write_csv(), compare="trip")
    assert response.status_code == 422
    assert "the form field compare takes 'last'" in response.json()["detail"]
    assert "compare=brand=A,B" in response.json()["detail"]


@pytest.mark.parametrize(
    ("content", "fields", "expected_detail"),
    [
        ("", {}, "mine.csv"),
        ("body\nRude staff.\n", {}, "mine.csv has no column 'title'"),
        ("title,review,stars\na,b,9\n", {}, "mine.csv, row 2"),
        (b"PK\x03\x04broken", {}, "mine.csv"),
        ("title,review\na,b\n", {"output": "../x"}, "output"),
    ],
)
def test_invalid_upload_error_uses_client_file_name(server, content, fields, expected_detail):
    response = upload_file(server, "rate", content, "mine.csv", **fields)
    assert response.status_code == 422
    assert expected_detail in response.json()["detail"]
    assert str(server.temporary_directory) not in response.text


def test_file_above_decompressed_size_limit_is_rejected(server):
    compressed = gzip.compress(b"title,review\n" + (b"a," + b"b " * 500 + b"\n") * 30_000, 1)
    assert upload_file(server, "rate", compressed, "reviews.csv.gz").status_code == 413


def test_large_upload_does_not_block_other_requests(server, unseen):
    reviews = pl.concat([unseen.select("title", "review")] * 30)
    concurrent_response_count = 0
    with ThreadPoolExecutor(1) as pool:
        upload_future = pool.submit(upload_file, server, "rate", reviews.write_csv())
        while not upload_future.done():
            # The upload's directory exists only while it is being processed.
            was_processing = any(server.temporary_directory.glob("aspectra-*"))
            server.client.get("health").raise_for_status()
            server.client.post("rate", json={"reviews": ["Rude staff."]}).raise_for_status()
            concurrent_response_count += was_processing and any(server.temporary_directory.glob("aspectra-*"))
    assert concurrent_response_count > 0
    assert pl.read_csv(upload_future.result().content).height == reviews.height


def test_upload_escapes_formulas_unless_raw_and_returns_text_roles(server):
    files, data = {"file": ("a.csv", "body,headline\n-Rude staff,Bad\n")}, {"text": ["body", "headline"]}
    response = server.client.post("files/rate", files=files, data=data)
    assert response.headers["Aspectra-Text"] == '["title=headline", "review=body"]'
    assert "\n'-Rude staff," in response.text
    assert "\n-Rude staff," in server.client.post("files/rate", files=files, data=data | {"raw": "true"}).text
