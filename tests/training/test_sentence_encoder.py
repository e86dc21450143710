import numpy as np
import polars as pl
import pytest
import torch
from scipy import sparse

from aspectra.arrays import l2_normalize
from aspectra.text.bags import count_tokens
from aspectra.text.vocabulary import Vocabulary
from aspectra.training.pretrained.models import load_pretrained_models
from aspectra.training.sentence_encoder import find_foreign_words, fit_word_vectors, reuse_sentence_encoder


@pytest.fixture
def regression_problem():
    """Counts, targets and static vectors, where the teacher reads words 0 and 1 differently from the static model."""
    rng = np.random.default_rng(0)
    static_vectors = rng.normal(size=(60, 8)).astype(np.float32)
    teacher_vectors = static_vectors @ rng.normal(size=(8, 12))
    teacher_vectors[:2] = 3 * rng.normal(size=(2, 12))
    counts = sparse.csr_array(rng.random((2000, 60)) < 0.05, dtype=np.float32)
    return counts, l2_normalize(counts @ teacher_vectors).astype(np.float32), static_vectors


def test_fitted_sums_reproduce_the_teachers_similarities(regression_problem):
    counts, targets, static_vectors = regression_problem
    table = fit_word_vectors(counts[200:], targets[200:], static_vectors, np.ones(60, bool))
    vectors = l2_normalize(counts[:200] @ table)
    assert np.abs(vectors @ vectors.T - targets[:200] @ targets[:200].T).mean() < 0.03


def test_word_that_is_not_fitted_is_only_a_map_of_its_static_vector(regression_problem):
    counts, targets, static_vectors = regression_problem
    static_vectors[[1, 2]] = static_vectors[0]
    table = fit_word_vectors(counts, targets, static_vectors, np.arange(60) > 1)
    assert (table[0] == table[1]).all()
    assert not np.allclose(table[0], table[2], atol=1e-3)


def test_foreign_words_are_told_from_technical_terms():
    texts = pl.Series(["paisa nahi mila", "login nahi hua"] * 20 + ["the otp login failed"] * 60)
    vocabulary = Vocabulary.from_texts(texts.to_frame(), keywords=texts.unique().to_list())
    mask = find_foreign_words(count_tokens(texts, vocabulary), vocabulary, ["the", "login", "failed"])
    foreign_words = set(vocabulary.tokens.filter(mask))
    assert {"paisa", "nahi", "mila", "hua"} <= foreign_words
    assert "otp" not in foreign_words


def test_stored_encoder_imitates_the_teacher_on_unseen_text(rater, unseen):
    texts = unseen["review"].drop_nulls().str.split(".").list.first().unique(maintain_order=True).head(100)
    encoder = rater.sentence_encoder
    vectors = l2_normalize(count_tokens(texts, encoder.vocabulary) @ encoder.word_vectors)
    targets = load_pretrained_models("en", torch.device("cpu")).embed_texts(texts.to_list(), "Embedding")
    assert np.corrcoef((vectors @ vectors.T).ravel(), (targets @ targets.T).ravel())[0, 1] > 0.9


def test_further_training_without_teachers_keeps_the_encoder(rater):
    arrays = reuse_sentence_encoder(rater.artifacts, rater.artifacts.vocabulary.with_tokens(["zorp"]))
    assert (arrays["sentence_table"][:-1] == rater.artifacts.arrays["sentence_table"]).all()
    assert arrays["sentence_scales"][-1] == 0
    assert len(arrays["sentence_scales"]) == len(arrays["sentence_table"])
