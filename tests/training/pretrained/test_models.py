import json
import shutil

import numpy as np
import pytest

from aspectra.training.pretrained.catalog import ENGLISH
from aspectra.training.pretrained.symbols import describe_word, replace_emoji

POSITIVE, NEGATIVE = "The sentiment is positive.", "The sentiment is negative."


@pytest.mark.parametrize(("language", "name"), [("en", "english"), ("es", "multilingual")])
def test_stand_ins_answer_hypotheses(load_models, language, name):
    cases = [
        ("Our bed was really noisy", NEGATIVE, 3),
        ("Our bed was really noisy", POSITIVE, -7),
        ("The food wasn't good", NEGATIVE, 3),
        ("The bill was average", POSITIVE, -7),
        ("The bill was average", "This is about price, bill, rate or cost.", 3),
        ("The bill was average", "This is about rooms, bed, shower or balcony.", -7),
        ("We stayed for 3 nights", "This is about service, staff or porter.", -7),
        ("Rude staff, the dinner was superb", "The sentiment about the food is positive.", 3),
        ("Rude staff, the dinner was superb", "The sentiment about the food is negative.", -7),
        ("Rude staff, the dinner was superb", "The sentiment about the service is negative.", 3),
        ("Rude staff", "The sentiment about the parking is negative.", -7),
        ("", POSITIVE, -7),
        ("Lovely " + "word " * 1000, POSITIVE, 3),
    ]
    premises, hypotheses, expected = zip(*cases, strict=True)
    models = load_models(language)
    scores = models.score_entailment(premises, hypotheses, "Labeling")
    assert (models.name, language in models.languages, scores.dtype) == (name, True, np.float32)
    assert scores == pytest.approx(expected, abs=0.5)


def test_stand_in_vectors_group_aspects(load_models):
    models = load_models()
    texts = models.embed_texts(["The breakfast was cold", "Such a superb dinner", "The porter was rude"], "Embedding")
    words = models.embed_words(["breakfast", "dinner", "porter"])
    assert np.linalg.norm(texts, axis=1) == pytest.approx(1, abs=1e-5)
    for vectors in (texts, words):
        assert vectors[0] @ vectors[1] > 0.5 > vectors[0] @ vectors[2]


def test_empty_inputs_keep_their_dimensions(load_models):
    models = load_models()
    assert models.score_entailment([], [], "Labeling").shape == (0,)
    assert models.embed_texts([], "Embedding").shape == (0, 48)
    assert models.embed_words([]).shape == (0, 45)


def test_classes_are_ordered_by_label(load_models, pretrained_directory, tmp_path, monkeypatch):
    expected = load_models().predict_entailment_logits(["Good"], [POSITIVE], "Labeling")[:, ::-1]
    directory = shutil.copytree(pretrained_directory, tmp_path / "models")
    path = directory / ENGLISH.entailment.name / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"id2label": {0: "CONTRADICTION", 1: "ENTAILMENT"}}))
    monkeypatch.setenv("ASPECTRA_PRETRAINED_DIR", str(directory))
    assert np.array_equal(load_models().predict_entailment_logits(["Good"], [POSITIVE], "Labeling"), expected)


def test_word_vector_is_the_sum_of_known_subwords(load_models):
    bed, bill, bedx, billx, unknown, heart, love = load_models().embed_words(
        ["bed", "bill", "bedx", "billx", "猫", "<3", "love"]
    )
    assert bedx - bed == pytest.approx(billx - bill, abs=1e-6)
    assert (bedx != bed).all()
    assert not unknown.any()
    assert np.array_equal(heart, love)


@pytest.mark.parametrize(
    ("word", "expected"),
    [("👍🏽", "thumbs up"), ("❤️", "love it"), ("💔", "broken heart"), (":-(", "sad unhappy"), ("café", "café")],
)
def test_describe_word(word, expected):
    assert describe_word(word) == expected


def test_replace_emoji_separates_names_from_words():
    assert replace_emoji("Food👎but view👍") == "Food thumbs down but view thumbs up"


def test_real_english_models(load_models, monkeypatch):
    monkeypatch.delenv("ASPECTRA_PRETRAINED_DIR")
    models = load_models()
    premises = ["The waiter was charming", "The soup tasted awful", "👎"]
    assert (models.score_entailment(premises, [POSITIVE, NEGATIVE, NEGATIVE], "Labeling") > 1).all()
    assert (models.score_entailment(premises, [NEGATIVE, POSITIVE, POSITIVE], "Labeling") < -3).all()
    soup, stew, parking = models.embed_texts(["The soup was cold", "Lukewarm stew", "No parking nearby"], "Embedding")
    assert soup @ stew > soup @ parking + 0.2
    soup, stew, parking = models.embed_words(["soup", "stew", "parking"])
    assert soup @ stew > soup @ parking
    words = models.list_words()
    assert words[:3] == ["the", "of", "and"]
    assert all(word.isalpha() for word in words)
