import shlex

import numpy as np
import polars as pl
import pytest

from aspectra.cli.inspect import run_inspect
from aspectra.data import ReadOptions
from aspectra.errors import Message
from aspectra.workflows.inspect import inspect_table
from aspectra.workflows.recommendation import recommend_network

ROW_COUNT = 60


def sample_values(*levels):
    return np.random.default_rng(len(levels)).choice(levels, ROW_COUNT)


def build_reviews(**columns):
    body = [f"[/bold] We stayed for {i} nights and found the staff kind but the room small." for i in range(ROW_COUNT)]
    return pl.DataFrame({"Body": body, **columns})


def test_inspect_detects_roles_and_scales_and_builds_command(tmp_path):
    path = tmp_path / "my reviews.csv"
    build_reviews(
        row=range(ROW_COUNT),
        ReviewTitle=[f"Stay {i}" for i in range(ROW_COUNT)],
        posted=[f"{i % 17 + 4}th March 2023" for i in range(ROW_COUNT)],
        route=[f"London to Gate{i}" for i in range(ROW_COUNT)],
        cabin=sample_values("Economy Class", "First Class"),
        verified=sample_values(0, 1),
        helpful_votes=sample_values(1, 2, 3),
        Stars=sample_values(2, 5, 9, 10),
        seat=sample_values("1", "3", "5", "N/A"),
        **{"Food&Drink": sample_values(1.5, 3, 4.5)},
    ).write_csv(path, separator=";")
    inspection = inspect_table(path, ReadOptions(separator=";"))
    assert (inspection.row_count, inspection.dates, inspection.problems) == (ROW_COUNT, ("posted",), ())
    scales = {column.name: str(column.scale) for column in inspection.columns if column.scale}
    assert scales == {"Stars": "1-10", "seat": "1-5", "Food&Drink": "1-5 in steps of 0.5"}
    assert inspection.commands == (
        f"aspectra train {shlex.quote(str(path))} -o model --text Body,ReviewTitle --aspects 'seat,Food&Drink' "
        "--overall Stars --separator ';'",
    )


@pytest.mark.parametrize(
    ("levels", "options"),
    [
        ((0, 1, 3, 5), "--missing 0"),
        ((-1, 1, 3, 5), "--missing -1"),
        ((-2, -1, 0, 1), "--missing -2 --scale -1:1"),
        ((-2, -1, 0, 1, 2), "--scale -2:2"),
        ((0, 3, 7, 10), "--scale 0:10"),
    ],
)
def test_nonpositive_ratings_are_interpreted_and_reported(levels, options):
    inspection = inspect_table(build_reviews(seat=sample_values(*levels)))
    assert inspection.commands == (f"aspectra train FILE -o model --text Body --aspects seat {options}",)
    assert "zero or negative" in inspection.problems[0].text


def test_invalid_rating_columns_are_excluded():
    inspection = inspect_table(
        build_reviews(
            seat=sample_values(1, 3, 5), food=[55, *sample_values(1, 3, 5)[1:]], wifi=[2, 4] + [None] * (ROW_COUNT - 2)
        )
    )
    assert inspection.aspects == ("seat",)
    assert "'55' is not on the scale" in inspection.problems[0].text
    assert "'wifi' has 2 rating(s)" in inspection.problems[1].text


def test_table_without_aspect_ratings_gets_aspects_command():
    assert inspect_table(build_reviews(rating=sample_values(1, 3, 5))).commands == (
        "aspectra aspects FILE -o aspects.toml --text Body --overall rating",
        "aspectra train FILE -o model --text Body --config aspects.toml --overall rating",
    )


def test_empty_and_duplicate_texts_are_reported():
    empty, duplicate = inspect_table(["Lovely staff", None, "N/A", "Lovely staff"]).problems
    assert empty.text.startswith("2 row(s) have no text, first the table, row 1")
    assert duplicate.text.startswith("1 row(s) repeat the text of an earlier row, first the table, row 3")


def test_table_without_text_gets_no_command():
    inspection = inspect_table(pl.DataFrame({"n": [101, 102]}))
    assert (inspection.commands, inspection.problems) == ((), (Message("No column looks like review text."),))


def test_command_prints_cells_without_markup_or_control_characters(tmp_path, capsys):
    build_reviews(seat=sample_values(1, 3, 5), note=["\x1b[2J"] * ROW_COUNT).write_csv(tmp_path / "in.csv")
    run_inspect(str(tmp_path / "in.csv"))
    output = capsys.readouterr().out
    assert "[/bold] We" in output
    assert "\x1b[2J" not in output
    assert inspect_table(tmp_path / "in.csv").commands[0] in output.splitlines()


@pytest.mark.parametrize(
    ("texts", "row_count", "expected"),
    [
        (["The room was fine."], 300, ("transformer", "default")),
        (["The room was fine."], 400_000, ("fast", "best")),
        (["The room was fine.", "Номер был очень хороший.", "房间很好。"], 400_000, ("transformer", "default")),
        (["The room was fine."], 20_000_000, ("fast", "default")),
    ],
)
def test_recommendation_depends_on_token_count_and_scripts(texts, row_count, expected):
    recommendation = recommend_network(pl.DataFrame({"text": texts}), row_count)
    assert (recommendation.network, recommendation.preset) == expected
    assert ("Cyrillic" in recommendation.reason) == (len(texts) > 1)
