import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectra.schema.opinions import NEGATIVE, NEUTRAL, POSITIVE
from aspectra.training.augmentation import augment_clauses, pad_opinions, substitute_opinion_words
from aspectra.training.clause_labels import ClauseLabels

KEYWORDS = [["room", "bed"], ["coffee"], ["porter"]]  # no clause uses the last
CLAUSES = [("The room was awful.", 0, NEGATIVE), ("The coffee was superb.", 1, POSITIVE)]


def build_labels(clauses, aspect_count=3, confidence=1.0):
    """Return labels for `clauses`, each of which is a text, an aspect index and a polarity."""
    texts, aspect_indices, polarity_indices = map(list, zip(*clauses, strict=True))
    polarities = np.where(np.eye(3)[polarity_indices], confidence, (1 - confidence) / 2).astype(np.float32)
    return ClauseLabels(
        np.array(texts, object),
        np.zeros(len(texts), np.uint8),
        np.ones(len(texts), bool),
        np.eye(aspect_count, dtype=np.float32)[aspect_indices],
        np.repeat(polarities[:, None], aspect_count + 1, 1),
    )


def derive_clauses(labels, keywords=KEYWORDS, is_english=True, seed=0):
    augmented = augment_clauses(labels, keywords, is_english, np.random.default_rng(seed))
    assert augmented.texts[: len(labels)].tolist() == labels.texts.tolist()
    np.testing.assert_array_equal(augmented.polarities[: len(labels)], labels.polarities)
    return augmented[np.arange(len(labels), len(augmented))]


@pytest.fixture(scope="module")
def derived():
    return derive_clauses(build_labels(CLAUSES))


def test_derived_labels_follow_from_the_derived_text(derived):
    forms = set()
    for text, mentions, polarities in zip(derived.texts, derived.mentions, derived.polarities, strict=True):
        opinions = re.findall(r"(room|bed|coffee|porter) was (.*?)(awful|superb)", text)
        for keyword, modifier, adjective in opinions:
            aspect_index = next(index for index, keywords in enumerate(KEYWORDS) if keyword in keywords)
            is_negated = bool(re.search(r"not|never|far from|hardly", modifier))
            assert mentions[aspect_index] == 1, text
            is_praise = (adjective == "superb") != is_negated
            assert polarities[aspect_index].argmax() == (POSITIVE if is_praise else NEGATIVE), text
            forms.add((len(opinions), keyword, adjective, is_negated))
    assert {(1, "porter", "awful", False), (1, "room", "awful", True), (2, "coffee", "superb", False)} <= forms


def test_list_items_share_the_polarity_of_their_predicate(derived):
    item_indices = [index for index, text in enumerate(derived.texts) if " was " not in text]
    assert item_indices
    for index in item_indices:
        assert not derived.starts_sentence[index + 1]
        assert derived.mentions[index].tolist() == [
            any(keyword in derived.texts[index] for keyword in keywords) for keywords in KEYWORDS
        ]
        np.testing.assert_array_equal(derived.polarities[index], derived.polarities[index + 1])


def test_result_depends_only_on_the_seed(derived):
    repeated, reseeded = (derive_clauses(build_labels(CLAUSES), seed=seed).texts.tolist() for seed in (0, 1))
    assert derived.texts.tolist() == repeated != reseeded


def test_no_english_word_enters_another_language():
    labels = build_labels([("Das Bett was?", 0, NEGATIVE), ("Der Kaffee schmeckt.", 1, POSITIVE)], aspect_count=2)
    texts = derive_clauses(labels, [["bett"], ["kaffee"]], is_english=False).texts
    assert set(re.findall(r"\w+", " ".join(texts).lower())) == {"das", "bett", "was", "der", "kaffee", "schmeckt"}


def test_unconfident_clauses_yield_nothing():
    assert len(derive_clauses(build_labels(CLAUSES, confidence=0.4))) == 0


def test_keyword_is_inserted_literally():
    texts = derive_clauses(build_labels(CLAUSES), [["room"], ["coffee"], [r"c++ (\1"]]).texts
    assert r"The c++ (\1 was awful." in texts


@settings(max_examples=15)
@given(
    texts=st.lists(st.sampled_from(["The room was awful.", "coffee", "😀", "...", "and", "房间很好。"]), min_size=1),
    keywords=st.lists(st.lists(st.sampled_from(["room", "coffee", "房间", "[("]), max_size=2), min_size=1, max_size=3),
    polarity=st.sampled_from([NEGATIVE, NEUTRAL, POSITIVE]),
    is_english=st.booleans(),
)
def test_derived_labels_are_valid_for_any_clauses(texts, keywords, polarity, is_english):
    labels = build_labels([(text, index % len(keywords), polarity) for index, text in enumerate(texts)], len(keywords))
    derived = derive_clauses(labels, keywords, is_english)
    assert derived.starts_sentence[:1].all()
    assert all(text.strip() for text in derived.texts)
    assert derived.mentions.shape == (len(derived), len(keywords))
    assert (np.nan_to_num(derived.mentions).max(1) == 1).all()
    np.testing.assert_allclose(derived.polarities.sum(2), 1, atol=1e-5)


def test_substituted_word_sets_the_polarity_and_the_aspect_stays():
    labels = build_labels([*CLAUSES, ("The bed was not awful.", 0, NEGATIVE), ("awful but superb", 1, POSITIVE)])
    words = {"awful": NEGATIVE, "dreary": NEGATIVE, "superb": POSITIVE, "wooden": NEUTRAL}
    lexicon = build_labels([(word, 0, polarity) for word, polarity in words.items()])
    derived = substitute_opinion_words(labels, lexicon, np.random.default_rng(0))
    opinions = zip(derived.texts, np.nanargmax(derived.mentions, 1), derived.polarities[:, -1].argmax(1), strict=True)
    assert set(opinions) == {
        (f"The {subject} was {word}.", aspect_index, words[word])
        for aspect_index, subject in enumerate(["room", "coffee"])
        for word in ["awful", "dreary", "superb"]
    }
    assert len(substitute_opinion_words(labels, lexicon[np.array([3])], np.random.default_rng(0))) == 0


def test_padded_opinion_keeps_its_labels():
    labels = build_labels([CLAUSES[1], ("We came by train on Monday.", 0, NEUTRAL)])
    assert len(pad_opinions(labels, np.random.default_rng(0))) == 0  # the neutral clause mentions an aspect
    labels.mentions[1] = 0
    derived = pad_opinions(labels, np.random.default_rng(0))
    assert set(derived.texts) == {
        "The coffee was superb We came by train on Monday.",
        "We came by train on Monday The coffee was superb.",
    }
    assert (derived.mentions == labels.mentions[0]).all()
    assert (derived.polarities == labels.polarities[0]).all()
