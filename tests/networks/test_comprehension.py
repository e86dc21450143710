"""Compares the network with an unbatched reference implementation of the paper's equations."""

import numpy as np
import polars as pl
import pytest
import torch
from scipy.special import softmax

from aspectra.networks.comprehension import ComprehensionNetwork, ComprehensionSettings
from aspectra.networks.rating import DataSpec
from aspectra.text.corpus import SENTENCE
from aspectra.text.packing import pack_corpus
from aspectra.text.vocabulary import Vocabulary
from aspectra.training.batches import to_model_inputs
from aspectra.training.datasets import encode_one_hot
from aspectra.training.losses import compute_rating_loss

TEXTS = pl.DataFrame(
    {"text": ["The bed was soft. Rude staff. Clean", "Bed", "The staff was kind and the bed clean. " * 25]}
)
VOCABULARY = Vocabulary.from_texts(TEXTS, keywords=TEXTS["text"].to_list())
CORPUS = VOCABULARY.encode(TEXTS)
KEYWORD_IDS = np.array([[21, 22, 23], [24, 22, 0], [0, 0, 0]])


def to_array(tensor):
    return tensor.detach().numpy().astype(float)


def run_bi_lstm(module, vectors):
    return to_array(module.lstm(torch.tensor(np.array(vectors), dtype=torch.float32))[0])


def compute_attention(scorer, query, memory):
    """Equation 3. Returns the pooled vector and the weights."""
    keys = memory @ to_array(scorer.key_projection.weight).T
    weights = softmax(np.tanh(keys * query) @ to_array(scorer.score_vector))
    return weights @ memory, weights


def compute_iterative_attention(module, memory, keyword_vectors):
    """Equations 1 or 2, then 4 and 5. Returns the vector, and the last hop's memory and keyword weights."""
    question = np.tanh(keyword_vectors @ to_array(module.question_projection.weight).T)
    query, hop_vectors = np.zeros(memory.shape[1]), []
    for _ in range(module.hop_count):
        query, keyword_weights = compute_attention(module.question_scorer, query, question)
        query, weights = compute_attention(module.document_scorer, query, memory)
        hop_vectors.append(query)
    return np.concatenate(hop_vectors), weights, keyword_weights


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    settings = ComprehensionSettings(width=8, word_hops=3, dropout=0)
    network = ComprehensionNetwork(settings, DataSpec(len(VOCABULARY), 1, (5, 5, 5), 0, KEYWORD_IDS))
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.8)
    network.question_embedding.weight.data[0] = 0
    return network


@pytest.fixture(scope="module")
def inputs():
    return to_model_inputs(pack_corpus(CORPUS, ComprehensionNetwork.packing), torch.device("cpu"))


@pytest.mark.parametrize("is_training", [False, True])
def test_forward_matches_equations_1_to_6(network, inputs, is_training):
    output = network.train(is_training)(inputs)
    word_weights, sentence_weights, _, keyword_weights = map(to_array, output.attention)
    word_embeddings = to_array(network.word_embedding.weight)
    for review_index in range(len(CORPUS)):
        review = CORPUS.take(np.array([review_index]))
        sentences = np.split(review.ids, review.find_starts(SENTENCE)[1:])
        unit_indices = np.flatnonzero(inputs.unit_to_review.numpy() == review_index)
        for aspect_index, ids in enumerate(KEYWORD_IDS):
            keyword_vectors = (
                to_array(network.question_embedding.weight)[ids[ids > 0]]
                if ids.any()
                else to_array(network.fallback_question[aspect_index])
            )
            word_memories = [run_bi_lstm(network.word_encoder, word_embeddings[sentence]) for sentence in sentences]
            sentence_vectors, expected_word_weights, _ = zip(
                *(
                    compute_iterative_attention(network.word_attention, memory, keyword_vectors)
                    for memory in word_memories
                ),
                strict=True,
            )
            review_vector, expected_sentence_weights, expected_keyword_weights = compute_iterative_attention(
                network.sentence_attention, run_bi_lstm(network.sentence_encoder, sentence_vectors), keyword_vectors
            )
            expected_probabilities = softmax(review_vector @ to_array(network.classifier_weights[aspect_index]))

            probabilities = softmax(to_array(output.logits[review_index, aspect_index]))
            np.testing.assert_allclose(probabilities, expected_probabilities, atol=1e-4)
            np.testing.assert_allclose(
                sentence_weights[unit_indices, aspect_index, -1], expected_sentence_weights, atol=1e-4
            )
            is_first_sentence = inputs.block_to_unit.numpy() == unit_indices[0]
            first_sentence_weights = word_weights[is_first_sentence, :, aspect_index, -1].ravel()
            np.testing.assert_allclose(first_sentence_weights[: len(sentences[0])], expected_word_weights[0], atol=1e-4)
            if ids.any():
                np.testing.assert_allclose(
                    keyword_weights[review_index, ids > 0, aspect_index, -1], expected_keyword_weights, atol=1e-4
                )


def test_gradients_of_paper_parameters_match_equation_7(network, inputs):
    level_indices = np.array([[0, 4, -1], [2, -1, -1], [1, 1, 3]])
    rated_pairs = np.nonzero(level_indices >= 0)
    paper_parameters = [
        parameter
        for name, parameter in network.named_parameters()
        if name.split(".")[0] not in ("polarity_head", "column_embeddings", "overall_embeddings")
    ]
    output = network.eval()(inputs)
    actual_loss = compute_rating_loss(network, output, torch.tensor(encode_one_hot(level_indices, 5)).float())
    expected_loss = -output.logits.softmax(2)[(*rated_pairs, level_indices[rated_pairs])].log().mean()
    actual, expected = (
        torch.autograd.grad(loss, paper_parameters, retain_graph=True) for loss in (actual_loss, expected_loss)
    )
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-4)
    assert all(gradient.any() for gradient in actual)


def test_default_settings_match_paper():
    assert ComprehensionSettings().model_dump() == {
        "width": 200,
        "keywords": 20,
        "word_hops": 4,
        "sentence_hops": 2,
        "dropout": 0.3,
        "optimiser": "adadelta",
    }
