"""Labelled opinions in `aspectra analyse`. Saved models replace training and correction, which are tested elsewhere."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from aspectra import AspectraError, CancelledError, Rater, analyse_file
from aspectra.data.aspects_file import read_aspects_file
from aspectra.data.synthetic import ASPECTS, sample_reviews
from aspectra.workflows import analysis_directory

SAVED_MODEL = Path(__file__).parents[1] / "saved" / "format-2" / "fast-opinions"
REVIEWS = sample_reviews(60)
SOUP = {"text": "Cold soup.", "aspect": "food", "polarity": "negative"}
BED = {"text": "A fine bed.", "aspect": "rooms", "polarity": "positive"}


def copy_with_seed(rater, seed):
    """Return `rater` with `seed` in its manifest, which tells the tests' models apart."""
    return Rater(rater.artifacts.with_manifest(rater.manifest.model_copy(update={"seed": seed})))


@pytest.fixture
def calls(monkeypatch):
    """`train` has each trained config, and `correct` each corrected model's seed with its opinions by sentence."""
    calls = SimpleNamespace(train=[], correct=[])

    def train(table, text, config, **options):
        calls.train.append(config)
        return copy_with_seed(Rater.load(SAVED_MODEL), len(calls.train))

    def correct_opinions(rater, table, labels, text, **options):
        opinions = {
            text: [(labels.aspect_names[aspect], polarity) for aspect, polarity in zip(*mask.nonzero(), strict=True)]
            for text, mask in zip(labels.texts, labels.mask, strict=True)
        }
        calls.correct.append((rater.manifest.seed, opinions))
        return copy_with_seed(rater, 100 + len(calls.correct))

    monkeypatch.setattr("aspectra.workflows.analysis_model.train", train)
    monkeypatch.setattr("aspectra.workflows.training_corrections.correct_opinions", correct_opinions)
    return calls


@pytest.fixture
def run_analysis(tmp_path, calls):
    return lambda reviews=REVIEWS, **options: analyse_file(reviews, tmp_path, quotes=False, date=False, **options)


def edit_aspects(directory, old_text, new_text):
    path = directory / "aspects.toml"
    assert old_text in path.read_text()
    path.write_text(path.read_text().replace(old_text, new_text, 1))


def test_labels_accumulate_and_each_change_corrects_the_uncorrected_model(run_analysis, calls, tmp_path):
    run_analysis()
    first = run_analysis(opinions=[SOUP, BED])
    second = run_analysis(opinions=[SOUP | {"polarity": "neutral"}, {"text": "Hi.", "aspect": "", "polarity": ""}])
    third = run_analysis(sample_reviews(70, seed=1), opinions=[BED])
    assert [(run.was_trained, run.was_corrected) for run in (first, second, third)] == [
        (False, True),
        (False, True),
        (False, False),
    ]
    assert calls.correct == [
        (1, {"Cold soup.": [("food", 0)], "A fine bed.": [("rooms", 2)]}),
        (1, {"Cold soup.": [("food", 1)], "A fine bed.": [("rooms", 2)], "Hi.": []}),
    ]
    assert third.rater.manifest.seed == Rater.load(tmp_path / "model").manifest.seed == 102


def test_labels_survive_retraining_and_renames(run_analysis, calls, tmp_path):
    run_analysis(opinions=[SOUP])
    run_analysis(retrain=True)
    edit_aspects(tmp_path, "[aspects.food]", "[aspects.meals]")
    run_analysis()
    edit_aspects(tmp_path, "[aspects.meals]", "[aspects.dining]")
    run_analysis(opinions=[SOUP])  # the first command again, with the first name
    names = ["food", "food", "meals", "dining"]
    assert calls.correct == [(seed, {"Cold soup.": [(name, 0)]}) for seed, name in enumerate(names, 1)]


def test_merged_aspect_takes_labels_and_deleted_aspect_keeps_them_in_file(run_analysis, calls, tmp_path, caplog):
    def write_aspects(**keywords):
        sections = (f"[aspects.{name}]\ncolumn = false\nkeywords = {words}\n" for name, words in keywords.items())
        (tmp_path / "aspects.toml").write_text("".join(sections))

    write_aspects(food=["soup", "bread"], rooms=["bed"], drinks=["wine", "beer"])
    run_analysis(opinions=[SOUP, BED, {"text": "Sour wine.", "aspect": "drinks", "polarity": "negative"}])
    write_aspects(food=["soup", "bread", "wine"], noise=["loud"])
    run_analysis()
    assert calls.correct[1][1] == {"Cold soup.": [("food", 0)], "A fine bed.": [], "Sour wine.": [("food", 0)]}
    assert "the model lacks their aspects: 'rooms'" in caplog.text
    write_aspects(noise=["loud"])
    assert run_analysis().rater.manifest.seed == 3  # uncorrected
    assert "opinions.jsonl is not used" in caplog.text
    write_aspects(food=["soup"], rooms=["bed"], drinks=["wine"])
    run_analysis()
    assert calls.correct[2][1] == calls.correct[0][1]


def test_file_of_labels_can_be_edited_and_emptied(run_analysis, calls, tmp_path):
    run_analysis(opinions=[SOUP, BED])
    path = tmp_path / "opinions.jsonl"
    first_line = path.read_text().splitlines()[0]
    assert json.loads(first_line) == {"text": "Cold soup.", "opinions": [{"aspect": "food", "polarity": "negative"}]}
    path.write_text(first_line)
    run_analysis()
    assert calls.correct[1] == (1, {"Cold soup.": [("food", 0)]})
    path.write_text("\n")
    assert run_analysis().rater.manifest.seed == Rater.load(tmp_path / "model").manifest.seed == 1
    assert not (tmp_path / "uncorrected-model").exists()
    assert not run_analysis().was_corrected


def test_missing_uncorrected_model_is_trained_only_when_labels_change(run_analysis, calls, tmp_path):
    run_analysis(opinions=[SOUP])
    shutil.rmtree(tmp_path / "uncorrected-model")
    assert not run_analysis().was_trained
    assert run_analysis(opinions=[BED]).was_trained
    assert [seed for seed, _ in calls.correct] == [1, 2]


@pytest.mark.parametrize("name", ["uncorrected-model", "model"])
def test_interrupted_correction_is_repeated_from_uncorrected_model(run_analysis, calls, monkeypatch, name):
    run_analysis()
    copy_atomically = analysis_directory._copy_atomically

    def stop_after_copy(source, target):
        copy_atomically(source, target)
        if target.name == name:
            raise CancelledError

    with monkeypatch.context() as patch:
        patch.setattr(analysis_directory, "_copy_atomically", stop_after_copy)
        with pytest.raises(CancelledError):
            run_analysis(opinions=[SOUP])
    assert run_analysis().rater.manifest.seed == 102
    assert calls.correct == [(1, {"Cold soup.": [("food", 0)]})] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"opinions": [SOUP | {"aspect": "parking"}]}, "no label for any of the aspects"),
        ({"opinions": [SOUP | {"polarity": "awful"}]}, "unknown polarity"),
        ({"opinions": [SOUP], "pretrained": False}, "opinion head"),
        ({"pretrained": False}, r"Or move opinions\.jsonl"),
    ],
)
def test_invalid_labels_change_nothing(run_analysis, calls, tmp_path, options, message):
    run_analysis(opinions=[BED])
    expected_files = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(AspectraError, match=message):
        run_analysis(**options)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == expected_files


@pytest.mark.parametrize(("dropped_columns", "expected_names"), [(ASPECTS, ["food"]), ((), ASPECTS)])
def test_labels_supply_aspects_in_place_of_proposals(cli, calls, tmp_path, dropped_columns, expected_names):
    REVIEWS.drop(dropped_columns).write_csv(tmp_path / "reviews.csv")
    (tmp_path / "labels.csv").write_text("text,aspect,polarity\nCold soup.,food,negative\nNo lift.,Lift,negative\n")
    output = tmp_path / "out"
    result = cli("analyse", tmp_path / "reviews.csv", "-o", output, "--opinions", tmp_path / "labels.csv")
    assert result.returncode == 0, result.stderr
    assert [aspect.name for aspect in read_aspects_file(output / "aspects.toml").aspects] == [*expected_names, "Lift"]
    assert calls.correct[0][1]["No lift."] == [("Lift", 0)]
