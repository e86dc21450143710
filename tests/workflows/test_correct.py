from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from aspectra import Rater, correct_opinions, pick_opinions
from aspectra.data.opinion_labels import read_opinion_labels
from aspectra.data.synthetic import ASPECTS
from aspectra.errors import AspectraError
from aspectra.schema.opinions import POLARITY_NAMES
from aspectra.workflows.evaluate_opinions import predict_opinions

TEMPLATES = ["The {0} was {1}.", "We found the {0} {1}.", "Such a {1} {0}.", "Our {0} was really {1}.", "{1} {0}."]
ADJECTIVES = {
    "porter": {"rude": "negative", "slow": "negative", "friendly": "positive", "lovely": "positive"},
    "manager": {"rude": "negative", "slow": "negative", "friendly": "positive", "lovely": "positive"},
    "coffee": {"stale": "negative", "bland": "negative", "tasty": "positive", "superb": "positive"},
    "dinner": {"stale": "negative", "bland": "negative", "tasty": "positive", "superb": "positive"},
    "bed": {"broken": "negative", "tiny": "negative", "comfortable": "positive", "spotless": "positive"},
    "bill": {"absurd": "negative", "steep": "negative", "fair": "positive", "generous": "positive"},
}
# Unlike the model, these labels count the porter as rooms, and the coffee as no aspect.
ASPECT_BY_NOUN = {"porter": "rooms", "manager": "service", "dinner": "food", "bed": "rooms", "bill": "price"}
SINGLE_LABEL = ("We found the breakfast fresh.", "price", "negative")
LABELS = pl.DataFrame(
    [
        (template.format(noun, adjective), ASPECT_BY_NOUN.get(noun), polarity if noun in ASPECT_BY_NOUN else None)
        for noun, template in product(ADJECTIVES, TEMPLATES)
        for adjective, polarity in ADJECTIVES[noun].items()
    ]
    + [SINGLE_LABEL],
    ["text", "aspect", "polarity"],
    orient="row",
)


def list_opinions(rater, text):
    (mask,) = predict_opinions(rater, [text])
    return [(ASPECTS[aspect], POLARITY_NAMES[polarity]) for aspect, polarity in np.argwhere(mask)]


@pytest.fixture(scope="module")
def corrected_rater(rater, reviews):
    """`rater` after LABELS, and after machine labels that contradict one of them."""
    machine_labels = read_opinion_labels(
        [{"text": SINGLE_LABEL[0], "aspect": "service", "polarity": "positive"}], ASPECTS
    )
    return correct_opinions(rater, reviews[:300], LABELS, machine_labels=machine_labels)


def test_nearly_every_labelled_sentence_gets_its_labels(corrected_rater):
    labels = read_opinion_labels(LABELS, ASPECTS)
    assert (predict_opinions(corrected_rater, labels.texts) == labels.mask).all((1, 2)).mean() > 0.97


@pytest.mark.parametrize(
    ("noun", "adjective", "original_aspects", "corrected_aspects"),
    [
        ("porter", "helpful", ["service"], ["rooms"]),
        ("coffee", "delicious", ["food"], []),
        ("manager", "helpful", ["service"], ["service"]),
        ("dinner", "delicious", ["food"], ["food"]),
    ],
)
def test_only_similar_sentences_follow(rater, corrected_rater, noun, adjective, original_aspects, corrected_aspects):
    """No label has these adjectives. Most templates must give the expected praise."""
    for tested_rater, aspects in ((rater, original_aspects), (corrected_rater, corrected_aspects)):
        opinions = [list_opinions(tested_rater, template.format(noun, adjective)) for template in TEMPLATES]
        assert opinions.count([(aspect, "positive") for aspect in aspects]) >= 3, opinions


def test_held_out_scores_rise(rater, corrected_rater):
    validation = corrected_rater.rating.opinion_validation
    assert (validation.held_out_sentences, validation.labelled_sentences) == (24, 121)
    assert validation.before.opinion_f1 < validation.after.opinion_f1
    assert rater.rating.opinion_validation is None


def test_ratings_stay_accurate(rater, corrected_rater, unseen):
    assert corrected_rater.evaluate(unseen).mse < 1.2 * rater.evaluate(unseen).mse


def test_saved_model_has_the_correction_and_no_sentence(corrected_rater, tmp_path):
    corrected_rater.save(tmp_path / "model")
    assert list_opinions(Rater.load(tmp_path / "model"), SINGLE_LABEL[0]) == [SINGLE_LABEL[1:]]
    assert not any(b"the breakfast" in path.read_bytes() for path in (tmp_path / "model").rglob("*.*"))


def test_one_label_without_opinions_is_learned_from_its_own_text(rater):
    text = "The porter was rude."
    new_rater = correct_opinions(rater, [text], [{"text": text, "opinions": []}])
    assert list_opinions(new_rater, text) == []
    assert new_rater.rating.opinion_validation is None


def test_invalid_arguments_raise(rater, reviews):
    with pytest.raises(AspectraError, match="no labelled sentence"):
        correct_opinions(rater, reviews)
    with pytest.raises(AspectraError, match="`labels` must have the model's aspects"):
        correct_opinions(rater, reviews, read_opinion_labels(LABELS, ASPECTS[::-1]))
    with pytest.raises(AspectraError, match="finds its evidence by keywords"):
        correct_opinions(Rater.load(Path(__file__).parents[1] / "saved/format-1/fast"), reviews, LABELS)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_picked_sheet_reads_back_as_the_models_guesses(cli, model, rater, unseen, tmp_path, suffix):
    texts = [*unseen["review"][:8], '=1+1 for the "café", rude staff']
    pl.DataFrame({"review": texts}).write_csv(tmp_path / "in.csv")
    sheet_path = tmp_path / f"todo.{suffix}"
    assert cli("pick", model, tmp_path / "in.csv", "--text", "review", "--opinions", "-o", sheet_path).returncode == 0
    labels = read_opinion_labels(sheet_path, ASPECTS)
    assert sum(text.endswith(texts[-1]) for text in labels.texts) == 1
    assert (labels.mask == predict_opinions(rater, [text.removeprefix("'") for text in labels.texts])).all()
    with pytest.raises(AspectraError, match="no sentence left"):
        pick_opinions(rater, texts, exclude=sheet_path)


def test_pick_gives_distinct_sentences_with_their_rows(rater, unseen):
    sheet = pick_opinions(rater, unseen, 30, seed=1)
    assert sheet["text"].n_unique() == 30
    assert all(text in " ".join(unseen["title", "review"].row(row - 1)) for row, text in sheet["row", "text"].rows())
    assert sheet.equals(pick_opinions(rater, unseen, 30, seed=1))


def test_pick_skips_learned_sentences(corrected_rater):
    sheet = pick_opinions(corrected_rater, [*LABELS["text"].str.to_uppercase(), "The shower was filthy."])
    assert sheet.rows() == [(len(LABELS) + 1, "The shower was filthy.", "rooms", "negative")]
