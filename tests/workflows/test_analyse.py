"""`aspectra analyse`. Unless a test says otherwise, a saved model replaces training, which is tested separately."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from aspectra import AspectraError, CancelledError, Rater, analyse_file
from aspectra.data.aspects_file import read_aspects_file
from aspectra.data.synthetic import ASPECTS, sample_reviews
from aspectra.workflows import analysis_directory

SAVED_MODEL = Path(__file__).parents[1] / "saved" / "format-1" / "fast"
OUTPUTS = {"aspects.toml", "model", "rated.csv", "report.html", "report.xlsx", "themes.json", "analysis-state.json"}


@pytest.fixture
def train_calls(monkeypatch):
    """The arguments of each call of `train`."""
    calls = []

    def load_saved_model(table, text, **options):
        calls.append(options | {"text": text})
        return Rater.load(SAVED_MODEL)

    monkeypatch.setattr("aspectra.workflows.analysis_model.train", load_saved_model)
    return calls


@pytest.fixture
def file(tmp_path):
    sample_reviews(150).write_csv(tmp_path / "reviews.csv")
    return tmp_path / "reviews.csv"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out"


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def edit_file(path, old_text, new_text):
    text = path.read_text()
    assert old_text in text
    path.write_text(text.replace(old_text, new_text, 1))


def test_command_prints_choices_and_writes_all_outputs(cli, file, output, train_calls):
    result = cli("analyse", file, "-o", output)
    assert result.returncode == 0, result.stderr
    lines = [" ".join(line.split()) for line in result.stderr.splitlines()]
    assert lines[1:5] == [
        "Text: title, review (--text)",
        "Stars: stars (--overall)",
        "Date: date (--date)",
        "Segments: trip (--by)",
    ]
    assert lines[5].startswith("Aspects: rooms, service, food, price.")
    assert result.stdout.splitlines()[-1] == f"Report:  {output / 'report.html'}"
    assert {path.name for path in output.iterdir()} == OUTPUTS
    assert [aspect.column for aspect in read_aspects_file(output / "aspects.toml").aspects] == list(ASPECTS)
    assert (train_calls[0]["text"], train_calls[0]["overall"]) == (("title", "review"), "stars")


def test_text_and_stars_alone_are_trained_on_and_edits_are_used(output, caplog):
    """With real training."""
    reviews = sample_reviews(300).select("review", "stars")
    first = analyse_file(reviews, output, preset="quick")
    assert len(first.rater.aspects) == len(ASPECTS)
    assert first.rater.rate(["The porter was rude."], evidence=True).write_json().count('"negative"') == 1

    edit_file(output / "aspects.toml", f"[aspects.{first.rater.aspects[0].name}]", "[aspects.renamed]")
    edit_file(output / "aspects.toml", "keywords = [", 'keywords = ["stayed", ')
    edited_text = (output / "aspects.toml").read_text()
    caplog.set_level("INFO", "aspectra")
    caplog.clear()
    second = analyse_file(reviews, output, preset="quick")
    assert (second.rater.aspects[0].name, second.rater.aspects[0].keywords[0]) == ("renamed", "stayed")
    assert "renamed_pred" in pl.read_csv(output / "rated.csv").columns
    assert (output / "aspects.toml").read_text() == edited_text
    assert not any(message.startswith("Vectors:") for message in caplog.messages)


def test_comment_or_report_option_keeps_model(file, output, train_calls):
    analyse_file(file, output)
    edit_file(output / "aspects.toml", "[aspects.food]", "# my note\n[aspects.food]")
    analysis = analyse_file(file, output, period="year", title="Second run")
    assert (len(train_calls), analysis.was_trained) == (1, False)
    assert "Second run" in (output / "report.html").read_text()
    assert "# my note" in (output / "aspects.toml").read_text()


def test_newer_export_keeps_aspects_and_model_unless_retrain(cli, file, output, train_calls):
    analyse_file(file, output)
    model_files = read_files(output / "model")
    sample_reviews(170, seed=1).drop("price").rename({"review": "body"}).write_csv(file)
    assert "--retrain" in cli("analyse", file, "-o", output).stderr
    assert (len(train_calls), read_files(output / "model")) == (1, model_files)
    assert len(pl.read_csv(output / "rated.csv")) == 170

    assert cli("analyse", file, "-o", output, "--retrain").returncode == 0
    assert train_calls[1]["config"] == train_calls[0]["config"]
    assert (train_calls[1]["text"], train_calls[1]["vectors"]) == (("title", "body"), None)


def test_edit_with_newer_export_does_not_reuse_vectors(file, output, train_calls):
    analyse_file(file, output)
    edit_file(output / "aspects.toml", "keywords = []", 'keywords = ["bed"]')
    analyse_file(sample_reviews(150, seed=1), output)
    assert train_calls[1]["config"].aspects[0].keywords == ("bed",)
    assert train_calls[1]["vectors"] is None


@pytest.mark.parametrize("flags", [("--text", "review"), ("--overall", "none"), ("--seed", "3"), ("--no-pretrained",)])
def test_changed_training_choice_trains_once_and_is_remembered(cli, file, output, train_calls, flags):
    for run_flags, expected_call_count in (((), 1), (flags, 2), ((), 2)):
        assert cli("analyse", file, "-o", output, "--no-quotes", *run_flags).returncode == 0
        assert len(train_calls) == expected_call_count
    assert train_calls[1] != train_calls[0]


def test_aspects_option_replaces_only_unedited_file(file, output, train_calls):
    analyse_file(file, output)
    analyse_file(file, output, aspects=["rooms", "food"])
    assert [aspect.name for aspect in train_calls[1]["config"].aspects] == ["rooms", "food"]
    edit_file(output / "aspects.toml", "keywords = []", 'keywords = ["bed"]')
    analyse_file(file, output, aspects=["rooms", "food"])  # the same command
    assert train_calls[2]["config"].aspects[0].keywords == ("bed",)
    with pytest.raises(AspectraError, match="holds your edits, which `aspects` would replace"):
        analyse_file(file, output, aspects=["service"])
    assert "bed" in read_aspects_file(output / "aspects.toml").aspects[0].keywords


def test_own_aspects_file_is_used_without_pretrained_models(file, output, train_calls):
    reviews = pl.read_csv(file).drop(ASPECTS)
    with pytest.raises(AspectraError, match=r"write aspects\.toml"):
        analyse_file(reviews, output, pretrained=False)
    output.mkdir()
    (output / "aspects.toml").write_text('[aspects.noise]\ncolumn = false\nkeywords = ["noisy"]\n')
    analyse_file(reviews, output, pretrained=False)
    assert (train_calls[0]["config"].aspects[0].name, train_calls[0]["pretrained"]) == ("noise", False)


@pytest.mark.parametrize("name", [*sorted(OUTPUTS - {"model"}), "model/model.json"])
def test_foreign_file_stops_run_before_training(file, output, train_calls, name):
    (output / name).parent.mkdir(parents=True)
    (output / name).write_text("user data")
    with pytest.raises(AspectraError, match=name.split("/")[0]):
        analyse_file(file, output)
    assert (read_files(output), train_calls) == ({output / name: b"user data"}, [])


def test_edited_result_is_kept_and_unrelated_file_is_ignored(file, output, train_calls):
    analyse_file(file, output)
    (output / "notes.txt").write_text("user data")
    edit_file(output / "rated.csv", "00001", "checked")
    expected_files = read_files(output)
    with pytest.raises(AspectraError, match=r"rated\.csv was changed after the last run"):
        analyse_file(file, output)
    assert read_files(output) == expected_files
    (output / "rated.csv").unlink()
    analyse_file(file, output)
    assert (output / "notes.txt").read_text() == "user data"


def test_file_created_during_training_is_kept(file, output, monkeypatch):
    def create_file(*_, **__):
        (output / "report.html").write_text("user data")
        return Rater.load(SAVED_MODEL)

    monkeypatch.setattr("aspectra.workflows.analysis_model.train", create_file)
    with pytest.raises(AspectraError, match=r"report\.html is not from"):
        analyse_file(file, output)
    assert (output / "report.html").read_text() == "user data"


def test_replaced_model_is_used_and_never_overwritten(file, output, train_calls):
    analyse_file(file, output)
    shutil.rmtree(output / "model")
    shutil.copytree(SAVED_MODEL.with_name("comprehension"), output / "model")
    assert analyse_file(file, output).rater.manifest.network == "comprehension"
    with pytest.raises(AspectraError, match="model was changed"):
        analyse_file(file, output, retrain=True)
    assert len(train_calls) == 1


def test_run_interrupted_while_writing_can_be_repeated(file, output, train_calls, monkeypatch):
    analyse_file(file, output)
    copy_atomically = analysis_directory._copy_atomically

    def stop_at_workbook(source, target):
        if target.name == "report.xlsx":
            raise CancelledError
        copy_atomically(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(analysis_directory, "_copy_atomically", stop_at_workbook)
        with pytest.raises(CancelledError):
            analyse_file(file, output, title="Interrupted")
    analyse_file(file, output, title="Repeated")
    assert "Repeated" in (output / "report.html").read_text()
    assert {path.name for path in output.iterdir()} == OUTPUTS


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "tirp"}, "Did you mean 'trip'"),
        ({"compare": {"trip": ["Family", "Solo"]}}, "Solo"),
        ({"period": "decade"}, "`period`"),
        ({"date": False, "since": "2024"}, "`date`"),
        ({"preset": "slow"}, "`preset`"),
    ],
)
def test_invalid_option_fails_before_anything_is_written(file, output, train_calls, options, message):
    with pytest.raises(AspectraError, match=message):
        analyse_file(file, output, **options)
    assert not output.exists()


def test_output_within_input_directory_is_rejected(file, output):
    with pytest.raises(AspectraError, match="would read the results as reviews"):
        analyse_file(file.parent, output)


def test_rated_table_lists_themes_of_reported_rows(file, output, train_calls):
    analysis = analyse_file(sample_reviews(400), output, where={"trip": "Family"})
    rated = pl.read_csv(output / "rated.csv")
    assert rated["themes"].is_not_null().equals(rated["trip"] == "Family")
    names = [name for cell in rated["themes"].drop_nulls() for name in json.loads(cell)]
    theme = analysis.report.tables["themes"].row(0, named=True)
    assert names.count(theme["name"]) == theme["reviews"] > 0


def test_theme_keeps_id_and_edited_name_in_newer_export(output, train_calls):
    theme = analyse_file(sample_reviews(400), output).report.tables["themes"].row(0, named=True)
    edit_file(output / "themes.json", f'"name": "{theme["name"]}"', '"name": "My own name"')
    themes = analyse_file(sample_reviews(500), output).report.tables["themes"]
    assert themes.filter(theme=theme["theme"])["name"].to_list() == ["My own name"]


def test_no_quotes_writes_no_theme_and_no_sample(cli, file, output, train_calls):
    pl.read_csv(file).drop(ASPECTS).write_csv(file)
    assert cli("analyse", file, "-o", output, "--no-quotes").returncode == 0
    assert not (output / "themes.json").exists()
    assert "themes" not in pl.read_csv(output / "rated.csv").columns
    assert "For example" not in (output / "aspects.toml").read_text()
