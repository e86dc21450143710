from pathlib import Path

import numpy as np
import polars as pl
import pytest

from aspectra import AspectraError, Rater
from aspectra.data import open_table
from aspectra.data.synthetic import sample_reviews
from aspectra.inference.column_matching import match_text_columns

SAVED_MODEL = Path(__file__).parents[1] / "saved" / "format-1" / "fast"
SHORT, LONG = ["Fine"] * 6, ["The room was tiny, but the staff were lovely."] * 6


@pytest.fixture(scope="module")
def saved_rater():
    return Rater.load(SAVED_MODEL)


@pytest.fixture
def match_columns(saved_rater):
    """A function that matches a table's `columns` to a model with `model_columns`, of which the last is longest."""

    def get_assignments(model_columns, columns, text=None):
        names = tuple(model_columns.split())
        manifest = saved_rater.manifest.model_copy(update={"text": names, "main_text": len(names) - 1})
        table = open_table(pl.DataFrame(columns))
        return " ".join(match_text_columns(table, text or list(columns), manifest).assignments)

    return get_assignments


@pytest.mark.parametrize(
    ("model_columns", "columns", "expected"),
    [
        ("title review", {"Review": SHORT, "q": LONG}, "title=q review=Review"),
        ("title review", {"reviewText": ["a"], "summary": ["b"]}, "title=summary review=reviewText"),
        ("title review", {"q": ["a"], "review_headline": ["b"]}, "title=review_headline review=q"),
        ("title review", {"q1": LONG, "q2": SHORT}, "title=q2 review=q1"),
        ("title review", {"summary": LONG, "comment": SHORT}, "title=comment review=summary"),
        ("a b", {"q1": [*LONG, "x"], "q2": [*SHORT, None]}, "a=q2 b=q1"),
        ("pros cons", {"Negative_Review": SHORT, "liked": LONG}, "pros=liked cons=Negative_Review"),
        ("title pros cons", {"disliked": LONG, "liked": LONG}, "pros=liked cons=disliked"),
    ],
)
def test_roles_do_not_depend_on_order(match_columns, model_columns, columns, expected):
    assert match_columns(model_columns, columns) == expected
    assert match_columns(model_columns, columns, list(columns)[::-1]) == expected


@pytest.mark.parametrize(
    ("model_columns", "columns"),
    [
        ("title review", {"pros": LONG, "cons": SHORT}),
        ("pros cons", {"q1": LONG, "q2": SHORT}),
        ("title review", {"q1": LONG[:2], "q2": SHORT[:2]}),
        ("title review", {"q1": LONG + SHORT[:2], "q2": SHORT + LONG[:2]}),
    ],
)
def test_undetermined_roles_keep_order_with_warning(match_columns, caplog, model_columns, columns):
    for names in (list(columns), list(columns)[::-1]):
        expected = " ".join(map("=".join, zip(model_columns.split(), names, strict=True)))
        assert match_columns(model_columns, columns, names) == expected
    assert caplog.text.count("in the order given") == 2


def test_columns_of_independent_lengths_keep_order(match_columns):
    rng = np.random.default_rng(0)
    for _ in range(20):  # the first column is typically twice as long
        columns = {
            name: ["x" * int(n + 1) for n in rng.lognormal(mean, 1, 100)] for name, mean in (("p", 4.7), ("q", 4))
        }
        assert match_columns("a b", columns) == "a=p b=q"


def test_assignments_override_inference(match_columns):
    columns = {"title": SHORT, "x=y": LONG, "q": LONG}
    assert match_columns("title review", columns, ["review=title", "title=x=y"]) == "title=x=y review=title"
    assert (
        match_columns("title review", columns, ["review=q", "title", "review=x=y"]) == "title=title review=q review=x=y"
    )
    with pytest.raises(AspectraError, match="cannot be matched"):
        match_columns("title review", columns)
    with pytest.raises(AspectraError, match="named twice"):
        match_columns("title review", columns, ["title=q", "review=q"])


def test_command_gives_same_ratings_in_either_order_and_reports_roles_once(cli, saved_rater, tmp_path):
    reviews = sample_reviews(40, seed=5)
    reviews.rename({"title": "q2", "review": "q1"}).write_csv(tmp_path / "in.csv")
    expected = saved_rater.rate(reviews)["rooms_expected"].to_list()
    for text in ("q1,q2", "q2,q1"):
        result = cli("rate", SAVED_MODEL, tmp_path / "in.csv", "--text", text, "-o", "-")
        assert pl.read_csv(result.stdout.encode())["rooms_expected"].to_list() == pytest.approx(expected)
        assert result.stderr.count("Reading 'q2' as 'title', 'q1' as 'review'") == 1
    assert cli("evaluate", SAVED_MODEL, tmp_path / "in.csv", "--text", "q1,q2").stderr.count("Reading 'q2'") == 1
