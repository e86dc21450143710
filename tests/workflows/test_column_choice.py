import polars as pl
import pytest

from aspectra import AspectraError
from aspectra.data import open_table
from aspectra.data.synthetic import ASPECTS, sample_reviews
from aspectra.workflows.column_choice import ColumnOptions, choose_columns
from aspectra.workflows.inspect import inspect_table

REVIEWS = sample_reviews(200).drop(ASPECTS)
ROW_INDEX = pl.int_range(pl.len())


def choose_for_frame(frame, previous=None, **requested):
    table = open_table(frame)
    return choose_columns(table, inspect_table(table), ColumnOptions(**requested), previous or ColumnOptions(), ())


def test_only_rating_column_is_stars_in_any_language():
    assert choose_for_frame(REVIEWS.rename({"stars": "Bewertung"})).overall == "Bewertung"


def test_segments_omit_people_verdicts_and_sparse_or_constant_columns():
    frame = REVIEWS.with_columns(
        userName=pl.format("guest {}", ROW_INDEX % 4),
        Recommended=pl.when(pl.col("stars") > 3).then(pl.lit("yes")).otherwise(pl.lit("no")),
        route=pl.format("route {}", ROW_INDEX % 50),
        country=pl.lit("UK"),
        app_version=10.5 + ROW_INDEX % 2,
    )
    assert choose_for_frame(frame).by == ("trip", "app_version")


def test_repeated_product_title_is_segment_and_not_text():
    titles = pl.format("Model {} portable speaker with bass boost, lights and a twenty hour battery", ROW_INDEX % 3)
    columns = choose_for_frame(REVIEWS.with_columns(item=titles))
    assert columns.text == ("title", "review")
    assert "item" in columns.by


def test_review_date_is_preferred_to_reply_date_and_to_month():
    frame = REVIEWS.select(pl.col("date").alias("repliedAt"), pl.col("date").dt.month_start().alias("flown"), pl.all())
    assert choose_for_frame(frame).date == "date"


def test_ambiguous_dates_are_left_out_with_warning_until_order_is_given(caplog):
    frame = REVIEWS.with_columns(date=pl.format("0{}/02/2024", 1 + ROW_INDEX % 9))
    assert choose_for_frame(frame).date is None
    assert "date_order" in caplog.text
    assert choose_for_frame(frame, date_order="dmy").date == "date"


def test_request_precedes_last_run_which_precedes_detection():
    previous = ColumnOptions(text=("review",), overall="old_stars", date=False, by=("trip",))
    expected = ColumnOptions(text=("review",), overall="stars", date=False, by=("title",))
    assert choose_for_frame(REVIEWS, previous, by=("TITLE",)) == expected


def test_table_without_text_is_rejected():
    with pytest.raises(AspectraError, match="Name one with `text`"):
        choose_for_frame(REVIEWS.select("id", "stars"))
