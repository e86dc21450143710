import numpy as np
import pytest

from aspectra import AspectraError, Embedder, Rater
from aspectra.inference.loading import load_model


@pytest.fixture(scope="module")
def embedder(model):
    return Embedder.load(model)


def test_vector_is_null_without_known_words(embedder):
    vectors = embedder.embed(["Rude staff", "qqq zzz!", None])["vector"]
    assert vectors.is_null().to_list() == [False, True, True]
    assert np.linalg.norm(vectors[0]) == pytest.approx(1)


def test_embed_sentences_returns_offsets_and_a_vector_for_each_sentence(embedder):
    sentences = embedder.embed_sentences(["", "Rude staff.  Tiny room"])
    assert sentences.drop("vector").rows() == [(1, "text", 0, 11, "Rude staff."), (1, "text", 13, 22, "Tiny room")]
    np.testing.assert_allclose(sentences["vector"][1], embedder.embed(["Tiny room"])["vector"][0], atol=1e-6)


def test_similar_sorts_by_descending_similarity(embedder, unseen):
    nearest = embedder.similar(unseen, f"{unseen['title'][17]}\n{unseen['review'][17]}", 5)
    assert (nearest.height, nearest["row"][0], nearest["id"][0]) == (5, 17, "00018")
    assert nearest["similarity"].is_sorted(descending=True)


def test_similar_rejects_query_without_known_words(embedder, unseen):
    with pytest.raises(AspectraError, match="knows no word"):
        embedder.similar(unseen, "qqq")


def test_vector_model_does_not_load_as_rater(model):
    with pytest.raises(AspectraError, match="not a rater"):
        Rater.load(model / "vectors")


def test_load_model_returns_the_class_of_the_saved_model(model):
    assert isinstance(load_model(model), Rater)
    assert isinstance(load_model(model / "vectors"), Embedder)
