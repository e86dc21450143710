"""Which aspects each clause mentions, from sentence vectors, word vectors, entailment and the neighboring clauses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from aspectra.arrays import compute_offsets, l2_normalize
from aspectra.text.phrases import match_phrases
from aspectra.training.pretrained.models import PretrainedModels
from aspectra.training.teachers.clause_sample import ClauseSample
from aspectra.training.teachers.rating_relevance import find_rating_word_clauses
from aspectra.training.teachers.smoothing import average_neighbors, index_words, score_best_words, smooth_labels

_SYNONYM_COSINE = 0.8  # a word this near to a keyword counts as that keyword
_TRANSLATION_COSINE = 0.5
_MIN_SEED_CLAUSES = 15  # an aspect whose keywords are rarer is seeded with its most similar clauses
_MAX_HYPOTHESIS_KEYWORDS = 4
_MIN_ASPECT_PAIRS = 100  # entailment tests for each aspect, whatever the budget
_CANDIDATE_LOGIT = -1.7  # entailment is tested only above this similarity logit
_ENTAILMENT_RANGE = (-5, 3)  # log-odds beyond it add no information
# Ridge penalties of the regressions on sentence vectors.
_ENTAILMENT_PENALTY = 1
_CONTEXT_PENALTY = 30
_KEYWORD_PENALTY = 100

# Logistic regressions on the dev sentences of restaurant, laptop, MAMS and hotel reviews, one fit for all four.
_SIMILARITY_WEIGHTS = {"sentence": 7.5, "word": 2.1, "centroid": 3.3, "frequency": 0.48, "rating": 0.4, "bias": -0.6}
_MENTION_WEIGHTS = {
    "entailment": 0.56,
    "context": 11.0,
    "keyword": 3.3,
    "centroid": 0.5,
    "sentence": 2.0,
    "neighbors": 1.2,
    "seed": 0.3,
    "rating": 0.5,
    "bias": 0.25,
}
_WORD_WEIGHT, _DOUBTFUL_LOGIT = 3, 1
_RATING_ALONE_SCORE, _RATING_ALONE_SLOPE = 1.4, 1.5
_KEYWORD_BONUS = 0.7  # for a clause with one of the user's keywords
_MIN_KEYWORD_LOGIT = 1.0  # for the median clause with that keyword


@dataclass(frozen=True)
class AspectQuery:
    """What the pretrained teachers are told about one aspect.

    Attributes:
        name: Its name as plain words; empty if it has none, as with "Q3".
        keywords: The phrases that the user gave for it.
        description: The user's description, or "".
        exclude: Phrases whose clauses never mention it.
        inferred_keywords: If the user gave none, the phrases that its name or its ratings suggest.
    """

    name: str
    keywords: tuple[str, ...]
    description: str = ""
    exclude: tuple[str, ...] = ()
    inferred_keywords: tuple[str, ...] = ()

    @property
    def phrases(self) -> list[str]:
        """The distinct phrases that stand for the aspect, its name first. Empty if nothing identifies it."""
        return list(dict.fromkeys(filter(None, (self.name, *self.keywords, self.description, *self.inferred_keywords))))

    @property
    def topic(self) -> str:
        """The description, or else a list of the first phrases. A plural does not repeat its singular."""
        phrases = [phrase for phrase in self.phrases if phrase == self.name or phrase[:-1] not in self.phrases]
        *others, last = phrases[:_MAX_HYPOTHESIS_KEYWORDS]
        return self.description.rstrip(".") or (f"{', '.join(others)} or {last}" if others else last)


def predict_mention_logits(
    sample: ClauseSample,
    queries: Sequence[AspectQuery],
    models: PretrainedModels,
    pair_budget: int,
    rating_relevance: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Return the (clauses, aspects) log-odds that each clause of `sample` mentions each aspect of `queries`.

    Args:
        sample: The clauses.
        queries: The aspects. Each has at least one phrase.
        models: The pretrained models.
        pair_budget: The most pairs of clause and aspect to test for entailment. The others are estimated from those.
        rating_relevance: (clauses, aspects) what the aspect ratings suggest; see `RatingRelevance`.
    """
    features = compute_mention_features(sample, queries, models, pair_budget, rating_relevance)
    logits = _sum_weighted(features, _MENTION_WEIGHTS)
    keyword_masks = [
        _match_keywords(sample, query, features["seed"][:, index] > 0) for index, query in enumerate(queries)
    ]
    logits = _follow_keywords(logits, keyword_masks, min_bonus=_KEYWORD_BONUS)
    word_scores = score_best_words(sample.texts, expit(2 * logits), models)
    # Centered on the doubtful pairs, the scores reorder those and leave their number about the same.
    doubtful_scores = word_scores[np.abs(logits) < _DOUBTFUL_LOGIT]
    logits += _WORD_WEIGHT * (word_scores - doubtful_scores.sum() / max(len(doubtful_scores), 1))
    logits = _follow_keywords(logits, keyword_masks, min_bonus=0)
    # Reviewers may rate an aspect by things that its keywords do not suggest, so strong evidence from ratings suffices.
    rating_logits = _RATING_ALONE_SLOPE * (features["rating"] - _RATING_ALONE_SCORE)
    logits = np.where(features["rating"] > 0, np.maximum(logits, rating_logits), logits)
    # A name alone, such as "service", says too little, so the ratings supply the keywords that the user did not give.
    is_implied = find_rating_word_clauses(sample.texts, features["rating"]) & [not query.keywords for query in queries]
    logits = np.where(is_implied, np.maximum(logits, _MIN_KEYWORD_LOGIT), logits)
    return np.where(match_phrases(sample.texts, [query.exclude for query in queries]), -np.inf, logits)


def _match_keywords(sample: ClauseSample, query: AspectQuery, is_seed: np.ndarray) -> np.ndarray:
    """Return a (clauses, keywords) mask or, if no keyword occurs, the (clauses,) mask `is_seed` as its one column."""
    has_keyword = match_phrases(sample.texts, [[keyword] for keyword in query.keywords])
    return has_keyword if has_keyword.any() else is_seed[:, None]


def _follow_keywords(logits: np.ndarray, keyword_masks: Sequence[np.ndarray], min_bonus: float) -> np.ndarray:
    """Return `logits` with a bonus for the clauses in each aspect's mask from `_match_keywords`."""
    logits = logits.copy()
    for index, has_keyword in enumerate(keyword_masks):
        # The teachers may not know a keyword, such as a product's name. Its bonus then grows until they follow it.
        bonuses = [
            max(min_bonus, _MIN_KEYWORD_LOGIT - np.median(logits[mask, index])) if mask.any() else 0
            for mask in has_keyword.T
        ]
        logits[:, index] += (has_keyword * bonuses).max(1, initial=0)
    return logits


def compute_mention_features(
    sample: ClauseSample,
    queries: Sequence[AspectQuery],
    models: PretrainedModels,
    pair_budget: int,
    rating_relevance: np.ndarray | float = 0.0,
) -> dict[str, np.ndarray]:
    """Return the (clauses, aspects) features of `predict_mention_logits`, which has the same parameters."""
    vectors = models.embed_texts(sample.texts.tolist(), "Embedding clauses")
    features = _compute_similarities(sample, vectors, queries, models)
    features["rating"] = features["bias"] * rating_relevance
    similarity_logits = _sum_weighted(features, _SIMILARITY_WEIGHTS)
    features["entailment"] = _estimate_entailment(sample, vectors, queries, models, similarity_logits, pair_budget)
    features["keyword"] = smooth_labels(vectors, features["seed"], _KEYWORD_PENALTY)
    # People stay on a topic for several clauses. So what a clause's neighbors are usually about finds the aspects that
    # it only implies, as an event implies the service.
    neighbor_means, has_neighbors = average_neighbors(expit(2 * similarity_logits), sample.review_indices)
    context = smooth_labels(vectors, neighbor_means, _CONTEXT_PENALTY, has_neighbors)
    features["context"] = context - context.mean(0)
    features["neighbors"] = (neighbor_means - neighbor_means.mean(0)) * has_neighbors[:, None]
    return features


def _compute_similarities(
    sample: ClauseSample, vectors: np.ndarray, queries: Sequence[AspectQuery], models: PretrainedModels
) -> dict[str, np.ndarray]:
    phrases = [phrase for query in queries for phrase in query.phrases]
    phrase_starts = compute_offsets(np.array([len(query.phrases) for query in queries]))[:-1]
    aspect_vectors = l2_normalize(np.add.reduceat(models.embed_texts(phrases, "Embedding aspects"), phrase_starts))
    sentence_cosines = vectors @ aspect_vectors.T
    # Rivals cancel what all aspects share: the subject of the reviews.
    rival_cosines = sentence_cosines.mean(1, keepdims=True) if len(queries) > 2 else sentence_cosines.mean(0)

    words, word_indices, word_offsets = index_words(sample.texts)
    word_vectors = l2_normalize(models.embed_words([*phrases, *words]))
    word_cosines = word_vectors[len(phrases) :] @ word_vectors[: len(phrases)].T  # (words, phrases)
    # The text's nearest word stands in for a keyword that it lacks, as when the two differ in language.
    recurring_cosines = word_cosines * (np.bincount(word_indices) > 1)[:, None]
    is_nearest = (recurring_cosines == recurring_cosines.max(0)) & (word_cosines > _TRANSLATION_COSINE)
    word_cosines[is_nearest & [" " not in phrase for phrase in phrases]] = 1
    word_cosines = np.maximum.reduceat(word_cosines, phrase_starts, 1)
    word_cosines = np.maximum.reduceat(word_cosines[word_indices], word_offsets[:-1])  # (clauses, aspects)

    is_seed = (word_cosines > _SYNONYM_COSINE) | match_phrases(sample.texts, [query.phrases for query in queries])
    is_seed &= ~match_phrases(sample.texts, [query.exclude for query in queries])
    frequencies = is_seed.mean(0)
    cosines = sentence_cosines - rival_cosines + word_cosines
    seed_count = min(_MIN_SEED_CLAUSES, 1 + len(sample) // 100)
    is_centroid_member = is_seed | (cosines >= np.sort(cosines, 0)[-seed_count])
    centered_vectors = l2_normalize(vectors - vectors.mean(0))
    centroid_cosines = centered_vectors @ l2_normalize(is_centroid_member.T.astype(np.float32) @ centered_vectors).T
    return {
        "sentence": sentence_cosines - rival_cosines,
        "word": word_cosines,
        "centroid": _subtract_best_rival(centroid_cosines),
        "seed": is_seed.astype(np.float32),
        "frequency": np.broadcast_to(np.log(frequencies + 1e-3), cosines.shape),
        "bias": np.ones_like(cosines),
    }


def _estimate_entailment(
    sample: ClauseSample,
    vectors: np.ndarray,
    queries: Sequence[AspectQuery],
    models: PretrainedModels,
    similarity_logits: np.ndarray,
    pair_budget: int,
) -> np.ndarray:
    """Test the first candidates of each aspect, and regress the results on the sentence vectors for the rest."""
    is_candidate = similarity_logits > _CANDIDATE_LOGIT
    is_tested = is_candidate & (is_candidate.cumsum(0) <= max(pair_budget // len(queries), _MIN_ASPECT_PAIRS))
    clause_indices, aspect_indices = np.nonzero(is_tested)
    hypotheses = [f"This is about {queries[index].topic}." for index in aspect_indices.tolist()]
    scores = np.full(is_tested.shape, _ENTAILMENT_RANGE[0], np.float32)
    scores[is_tested] = models.score_entailment(sample.texts[clause_indices].tolist(), hypotheses, "Finding aspects")
    for index in np.flatnonzero(is_tested.any(0)):
        inputs = np.column_stack([vectors, similarity_logits[:, index]])
        estimates = smooth_labels(inputs, scores[:, index], _ENTAILMENT_PENALTY, is_tested[:, index])
        # The regression averages out the noise of single tests, so a tested clause gets the mean of both.
        estimates = np.where(is_tested[:, index], (scores[:, index] + estimates) / 2, estimates)
        scores[:, index] = np.where(is_candidate[:, index], estimates, scores[:, index])
    return scores.clip(*_ENTAILMENT_RANGE)


def _sum_weighted(features: dict[str, np.ndarray], weights: dict[str, float]) -> np.ndarray:
    return np.add.reduce([weight * features[name] for name, weight in weights.items()], dtype=np.float32)


def _subtract_best_rival(scores: np.ndarray) -> np.ndarray:
    """Subtract from each of the (clauses, aspects) `scores` the highest of the other aspects', or 0 if that is more."""
    second, first = np.sort(np.pad(scores, ((0, 0), (2, 0))), 1)[:, -2:].T[..., None]
    return scores - np.where(scores >= first, second, first)
