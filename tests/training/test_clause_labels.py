import numpy as np
import polars as pl
import pytest

from aspectra.text.corpus import CLAUSE, SENTENCE
from aspectra.text.vocabulary import Vocabulary
from aspectra.training.clause_labels import ClauseLabels


@pytest.fixture(scope="module")
def examples():
    """Three sentences, whose clauses are labelled with their index. The second starts with an empty clause."""
    texts = ["tiny room", "good. bed", "", "rude staff", "coffee"]
    indices = np.arange(len(texts))
    labels = ClauseLabels(np.array(texts, object), indices // 4, np.array([1, 0, 1, 0, 1], bool), indices, indices)
    return labels.encode(Vocabulary.from_texts(pl.DataFrame({"text": texts})).encode)


def test_encoding_keeps_labelled_boundaries_and_drops_empty_clauses(examples):
    assert examples.corpus.boundaries.tolist() == [SENTENCE, 0, CLAUSE, 0, 0, SENTENCE, 0, SENTENCE]
    assert examples.corpus.lengths.tolist() == [5, 2, 1]
    assert examples.corpus.column_indices.tolist() == [0] * 7 + [1]
    assert examples.mentions.tolist() == examples.polarities.tolist() == [0, 1, 3, 4]


def test_taken_sentences_keep_their_labels(examples):
    batch = examples.take(np.array([2, 0, 2]))
    assert batch.corpus.lengths.tolist() == [1, 5, 1]
    assert batch.clause_offsets.tolist() == [0, 1, 3, 4]
    assert batch.mentions.tolist() == batch.polarities.tolist() == [4, 0, 1, 4]


def test_sentences_are_grouped_into_reviews(examples):
    assert examples.group_sentences(np.array([False, False, True])).lengths.tolist() == [7, 1]
