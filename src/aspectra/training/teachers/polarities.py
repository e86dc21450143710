"""Each clause's polarity, from an entailment model, its review's rating and the rest of its sentence."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from aspectra.arrays import compute_softmax
from aspectra.schema.opinions import NEGATIVE, NEUTRAL, POSITIVE
from aspectra.text.phrases import count_words
from aspectra.training.pretrained.models import PretrainedModels
from aspectra.training.teachers.clause_sample import ClauseSample
from aspectra.training.teachers.smoothing import average_neighbors, compute_clause_vectors, smooth_labels

# These convert two log-odds, for a complaint and for praise, to the logits of negative and positive, against neutral
# at 0. They were chosen on the dev sentences of restaurant, laptop, MAMS and hotel reviews, and of Spanish ones.
_ENGLISH_WEIGHTS, _ENGLISH_BIASES = ((0.9, -0.3), (-0.3, 1.0)), (0.96, 0.95)
_MULTILINGUAL_WEIGHTS, _MULTILINGUAL_BIASES = ((0.7, 0.0), (0.0, 0.9)), (2.8, 1.8)
_IMPLIED_COMPLAINT_SCORE = -7.0  # for a text that entails praise, which spares its second test
_RATING_WEIGHT = 0.5  # of the review's centered rating, in both logits
_USUAL_RATING_WEIGHT = 3  # of the rating that the clause's words predict
_CONTEXT_WEIGHT = 4  # of the neighbors' balance of praise and complaints that they predict
_LENGTH_WEIGHTS, _TYPICAL_LOG_LENGTH = (0.3, -0.5), 2  # praise tends to be short, and a complaint to tell a story
_PRIOR_BIASES = (0, 0.4)
_BALANCE_PENALTY, _CONTEXT_PENALTY = 1, 10  # of the ridge regressions
_MAX_FRAGMENT_WORDS = 3  # a neutral clause this short is taken for an item of a list
_MIXED_PROBABILITY = 0.97  # a clause on several aspects is tested for each, unless its own polarity is this certain
_MIXED_ASPECT_COUNTS = (2, 3)  # a clause on more is a list
_STAGE = "Finding opinions"


def predict_polarities(
    sample: ClauseSample,
    is_selected: np.ndarray,
    is_mentioned: np.ndarray,
    names: Sequence[str],
    models: PretrainedModels,
) -> np.ndarray:
    """Label the polarities of clauses.

    Args:
        sample: The clauses.
        is_selected: (clauses,) which of them to label.
        is_mentioned: (clauses, aspects) the aspects that each mentions.
        names: Each aspect's name, in plain words.
        models: The pretrained models.

    Returns:
        (clauses, aspects + 1, 3) probabilities, as in `ClauseLabels.polarities`.
    """
    logits = np.zeros((len(sample), 2), np.float32)
    logits[is_selected] = _score_texts(sample.texts[is_selected], models)
    priors = _compute_priors(sample, _to_probabilities(logits), is_selected, models)
    clause_polarities = _to_probabilities(logits + priors) * is_selected[:, None]
    _complete_fragments(sample, clause_polarities)

    polarities = np.repeat(clause_polarities[:, None], len(names) + 1, 1)
    may_be_mixed = (
        is_selected
        & np.isin(is_mentioned.sum(1), _MIXED_ASPECT_COUNTS)
        & (clause_polarities.max(1) < _MIXED_PROBABILITY)
    )
    clause_indices, aspect_indices = np.nonzero(is_mentioned & may_be_mixed[:, None])
    aspect_logits = _score_texts(sample.texts[clause_indices], models, np.array(names, object)[aspect_indices])
    polarities[clause_indices, aspect_indices] = _to_probabilities(aspect_logits + priors[clause_indices])
    return polarities


def classify_texts(texts: np.ndarray, models: PretrainedModels) -> np.ndarray:
    """Return the (texts, 3) probabilities of negative, neutral and positive, for Python strings without context."""
    return _to_probabilities(_score_texts(texts, models))


def _score_texts(texts: np.ndarray, models: PretrainedModels, names: np.ndarray | None = None) -> np.ndarray:
    """Return the (texts, 2) logits of negative and positive, about each text's aspect in `names` or as a whole."""
    score_texts = _score_english if models.name == "english" else _score_multilingual
    return score_texts(texts, np.full(len(texts), "", object) if names is None else names, models)


def _to_probabilities(logits: np.ndarray) -> np.ndarray:
    return compute_softmax(np.insert(logits, NEUTRAL, 0, axis=1)).astype(np.float32)


def _compute_priors(
    sample: ClauseSample, probabilities: np.ndarray, is_scored: np.ndarray, models: PretrainedModels
) -> np.ndarray:
    """Return what the (clauses, 2) logits gain from the reviews in which clauses like each one occur.

    The entailment model takes "It is light" for a plain fact. That it is praise for a laptop shows in the stars and in
    the neighboring clauses of the reviews that say so.
    """
    vectors = compute_clause_vectors(sample.texts, models)
    balances = probabilities[:, POSITIVE] - probabilities[:, NEGATIVE]
    balances = np.where(is_scored, balances, smooth_labels(vectors, balances, _BALANCE_PENALTY, is_scored))
    neighbor_means, has_neighbors = average_neighbors(balances[:, None], sample.review_indices)
    context = smooth_labels(vectors, neighbor_means[:, 0], _CONTEXT_PENALTY, has_neighbors)
    is_rated = ~np.isnan(sample.normalized_ratings)
    ratings = np.nan_to_num(sample.normalized_ratings).astype(np.float32)
    ratings -= is_rated * ratings.sum() / max(is_rated.sum(), 1)
    usual_ratings = smooth_labels(vectors, ratings, _CONTEXT_PENALTY, is_rated)
    shifts = _CONTEXT_WEIGHT * (context - context.mean()) + _USUAL_RATING_WEIGHT * usual_ratings
    log_lengths = np.log1p(count_words(sample.texts)) - _TYPICAL_LOG_LENGTH
    return np.outer(shifts + _RATING_WEIGHT * ratings, (-1, 1)) + np.outer(log_lengths, _LENGTH_WEIGHTS) + _PRIOR_BIASES


def _score_english(texts: np.ndarray, names: np.ndarray, models: PretrainedModels) -> np.ndarray:
    """This model cannot tell a contradiction from silence, so it tests a hypothesis for each polarity."""
    subjects = np.array([f"The sentiment about the {name}" if name else "The sentiment" for name in names], object)
    praise = models.score_entailment(texts.tolist(), (subjects + " is positive.").tolist(), _STAGE)
    complaint, is_open = np.full(len(texts), _IMPLIED_COMPLAINT_SCORE, np.float32), praise < 0
    hypotheses = (subjects[is_open] + " is negative.").tolist()
    complaint[is_open] = models.score_entailment(texts[is_open].tolist(), hypotheses, _STAGE)
    return np.column_stack([complaint, praise]) @ np.array(_ENGLISH_WEIGHTS) + _ENGLISH_BIASES


def _score_multilingual(texts: np.ndarray, names: np.ndarray, models: PretrainedModels) -> np.ndarray:
    """This model finds a complaint better as a contradiction of praise than as an entailment, so one test suffices."""
    hypotheses = [f"The {name} was good." if name else "It was good." for name in names]
    logits = models.predict_entailment_logits(texts.tolist(), hypotheses, _STAGE)
    complaint, praise = logits[:, -1] - logsumexp(logits[:, :-1], 1), logits[:, 0] - logsumexp(logits[:, 1:], 1)
    return np.column_stack([complaint, praise]) @ np.array(_MULTILINGUAL_WEIGHTS) + _MULTILINGUAL_BIASES


def _complete_fragments(sample: ClauseSample, polarities: np.ndarray) -> None:
    """Give a list's items, in place, the polarity of the clause that follows them in their sentence."""
    is_short = count_words(sample.texts) <= _MAX_FRAGMENT_WORDS
    is_fragment = is_short & (polarities[:, NEUTRAL] > 0.5) & ~np.append(sample.starts_sentence[1:], True)
    for index in np.flatnonzero(is_fragment)[::-1]:
        if polarities[index + 1].any():
            polarities[index] = polarities[index + 1]
