"""`train` with labelled opinions."""

import json

import numpy as np
import polars as pl
import pytest

from aspectra import AspectraError, Rater, evaluate_opinions, train
from aspectra.data.synthetic import ASPECTS
from aspectra.schema.aspects import Aspect, AspectsConfig
from aspectra.workflows.labelled_aspects import derive_aspects
from aspectra.workflows.training_labels import LabelSet

ADJECTIVES = {"lovely": "positive", "superb": "positive", "rude": "negative", "stale": "negative"}
LABELS = [
    {"text": f"The {noun} was {adjective}.", "aspect": aspect, "polarity": polarity}
    for aspect, nouns in {"Q1": ["porter", "manager"], "Q2": ["coffee", "buffet"], "Q3": ["bed", "shower"]}.items()
    for noun in nouns
    for base_adjective, polarity in ADJECTIVES.items()
    for adjective in (base_adjective, f"really {base_adjective}")
]
SAUNA = {"text": "The sauna was cold.", "aspect": "ROOMS", "polarity": "negative"}


def test_aspects_and_keywords_come_from_labels():
    labels = LabelSet.from_source([*LABELS, SAUNA | {"aspect": "other"}, SAUNA | {"polarity": "none"}])
    assert {aspect.name: set(aspect.keywords) for aspect in derive_aspects(labels).aspects} == {
        "Q1": {"porter", "manager"},
        "Q2": {"coffee", "buffet"},
        "Q3": {"bed", "shower"},
    }


def test_saved_labels_are_read_back_unchanged(tmp_path):
    texts = ["=1+1", "N/A", " two\nlines \u2028 ", 'a "quote"', "007", "好吃"]
    records = [SAUNA | {"text": text, "polarity": "conflict"} for text in texts]
    labels = LabelSet.from_source([*records, SAUNA | {"aspect": "food", "polarity": "none"}])
    labels.save(tmp_path / "labels.jsonl")
    saved_labels = LabelSet.from_source(tmp_path / "labels.jsonl")
    assert saved_labels.opinions == labels.opinions
    selected = saved_labels.select_aspects([Aspect(name=name, column=None) for name in ("food", "rooms")])
    assert (selected.texts[:6], selected.denied_aspects, selected.mask.sum()) == (texts, (0,), 12)


def test_model_is_trained_from_labels_alone(reviews):
    rater = train(reviews["review"][:100].to_list(), opinions=LABELS, preset="quick")
    assert [aspect.name for aspect in rater.aspects] == ["Q1", "Q2", "Q3"]
    assert evaluate_opinions(rater, LABELS).opinion_f1 > 90


def test_init_without_ratings_is_only_corrected(cli, reviews, model, tmp_path, monkeypatch):
    def correct_opinions(rater, table, labels, *_, **__):
        assert np.argwhere(labels.mask).tolist() == [[0, ASPECTS.index("rooms"), 0]]
        return Rater(rater.artifacts.with_manifest(rater.manifest.model_copy(update={"seed": 7})))

    monkeypatch.setattr("aspectra.training.rater.train_rater", None)
    monkeypatch.setattr("aspectra.workflows.training_corrections.correct_opinions", correct_opinions)
    reviews.head(200).drop(ASPECTS).write_csv(tmp_path / "reviews.csv")
    pl.DataFrame([SAUNA, SAUNA | {"aspect": "spa"}]).write_csv(tmp_path / "labels.csv")
    flags = ["--init", model, "--opinions", tmp_path / "labels.csv", "--epochs", 3]
    result = cli("train", tmp_path / "reviews.csv", "-o", tmp_path / "model", *flags)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("the model lacks their aspects: 'spa'") == 1
    assert "--epochs is not used" in result.stderr
    assert Rater.load(tmp_path / "model").manifest.seed == 7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"aspects": "food"}, "no label for any of the aspects 'food'. Its aspects are 'rooms'"),
        ({"pretrained": False}, "opinion head"),
        ({"network": "comprehension"}, "opinion head"),
        ({"opinions": [{"text": "Hello.", "opinions": json.dumps([])}]}, "names no aspect"),
    ],
)
def test_unusable_labels_fail_before_training(reviews, monkeypatch, options, message):
    monkeypatch.setattr("aspectra.training.rater.train_rater", None)
    with pytest.raises(AspectraError, match=message):
        train(reviews, "review", **{"opinions": [SAUNA]} | options)


def test_init_without_ratings_rejects_new_keywords(reviews, rater):
    config = AspectsConfig(aspects=(Aspect(name="rooms", column=None, keywords=("sauna",)),))
    with pytest.raises(AspectraError, match="`config` redefines rooms"):
        train(reviews.drop(ASPECTS), config=config, init=rater, opinions=[SAUNA])
