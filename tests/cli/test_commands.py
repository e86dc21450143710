import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from aspectra.data.synthetic import sample_reviews

SAVED_MODELS = Path(__file__).parents[1] / "saved" / "format-1"


@pytest.fixture
def file(unseen, tmp_path):
    unseen.write_csv(tmp_path / "reviews.csv")
    return tmp_path / "reviews.csv"


def test_train_prints_keywords_scores_and_aspects_below_baseline(cli, tmp_path):
    sample_reviews(300).with_columns(parking=pl.when(pl.int_range(300) % 20 == 0).then(1).otherwise(5)).write_csv(
        tmp_path / "in.csv"
    )
    (tmp_path / "aspects.toml").write_text('[aspects.service]\nkeywords = ["staff", "butler"]\n[aspects.parking]\n')
    result = cli(
        "train",
        tmp_path / "in.csv",
        "-o",
        tmp_path / "m",
        "--text",
        "Title,review",
        "--config",
        tmp_path / "aspects.toml",
    )
    assert result.returncode == 0
    for expected in ("staff ", "not used in the text: butler", "(majority)", "MSE: parking."):
        assert expected in result.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["aspects.toml", "in.csv", "m"]


def test_rate_preserves_cells_and_writes_evidence_as_json(cli, model, file, tmp_path):
    result = cli("rate", model, file, "-o", tmp_path / "out.csv", "--evidence")
    assert (result.returncode, result.stdout) == (0, "")
    original, rated = (pl.read_csv(path, infer_schema=False) for path in (file, tmp_path / "out.csv"))
    assert rated[original.columns].equals(original)
    row = rated.filter(food_mentioned="true").row(0, named=True)
    span = json.loads(row["food_evidence"])[0]
    assert row[span["column"]][span["start"] : span["end"]] == span["text"]


def test_evaluate_matches_python_scores(cli, rater, model, unseen, file):
    scores, expected = (
        json.loads(cli("evaluate", model, file, "--json", "--no-overall").stdout),
        rater.evaluate(unseen, overall=False),
    )
    assert [scores[key] for key in ("accuracy", "mse", "n")] == pytest.approx(
        [expected.accuracy, expected.mse, expected.n]
    )
    assert scores["aspects"]["food"]["n"] == unseen["food"].count()
    output = cli("evaluate", model, file).stdout
    assert all(heading in output for heading in ("Left out 0", "MAE", "Contrast", "food, predicted:"))


def test_explain_prints_evidence_and_writes_heat_map(cli, model, tmp_path):
    output = cli("explain", model, "Lovely staff, tiny room.").stdout
    assert all(part in output for part in ("+ Lovely staff", "− tiny room.", "not mentioned"))
    assert (
        cli("explain", SAVED_MODELS / "comprehension", "Tiny room.", "--heat-map", tmp_path / "map.html").returncode
        == 0
    )
    assert "Words, hop 4" in (tmp_path / "map.html").read_text()


def test_vectors_commands_train_embed_search_and_probe(cli, reviews, file, tmp_path):
    model, train_file = tmp_path / "vectors", tmp_path / "train.parquet"
    reviews.write_parquet(train_file)
    assert (
        cli("vectors", "train", train_file, "-o", model, "--text", "title,review", "--set", "dimensions=32").returncode
        == 0
    )
    cli("vectors", "embed", model, file, "-o", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["vector"].to_numpy().shape == (400, 32)
    assert "balcony" in cli("vectors", "similar", model, file, "noisy balcony", "-n", 1).stdout
    probe_result = json.loads(cli("vectors", "probe", model, train_file, file, "--label", "stars", "--json").stdout)
    assert probe_result["accuracy"] > probe_result["majority"] + 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rate {model} {file} -o {file}", "would replace the input"),
        ("rate {model} {file} -o {out} --text reveiw", "'review'"),
        ("rate {file} {file} -o {out}", "is not a model"),
        ("evaluate {model} {out}", "out.csv"),
        ("train {file} -o {out} --aspects food", "--text"),
        ("train {file} -o {out} --text review --aspects food --scale 1:3", "row"),
        ("train {file} -o {out} --text review --aspects food --set width", "NAME=VALUE"),
        ("vectors probe {model} {file} {file} --label id", "2 to 200"),
    ],
)
def test_user_error_prints_one_message_and_exits_with_code_2(cli, model, file, tmp_path, arguments, message):
    original_bytes = file.read_bytes()
    result = cli(*(argument.format(model=model, file=file, out=tmp_path / "out.csv") for argument in arguments.split()))
    assert (result.returncode, result.stdout, result.stderr.count("Error: ")) == (2, "", 1)
    assert message in result.stderr
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (original_bytes, [file])


def test_version_and_shell_completion(cli, monkeypatch):
    assert cli("--version").stdout.startswith("aspectra 0.")
    for name, value in {"_ASPECTRA_COMPLETE": "complete_bash", "COMP_WORDS": "aspectra ev", "COMP_CWORD": "1"}.items():
        monkeypatch.setenv(name, value)
    assert cli().stdout.split() == ["evaluate"]


def test_cli_import_loads_no_heavy_library():
    code = "import sys, aspectra.cli; assert not {'numpy', 'polars', 'pydantic'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
