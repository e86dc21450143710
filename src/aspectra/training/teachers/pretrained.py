"""The pretrained teachers, which label the user's own clauses with mentions and polarities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from aspectra.arrays import l2_normalize
from aspectra.schema.opinions import NEUTRAL
from aspectra.training.augmentation import NEGATION
from aspectra.training.clause_labels import ClauseLabels
from aspectra.training.pretrained.models import PretrainedModels
from aspectra.training.teachers.base import ClauseTeacher
from aspectra.training.teachers.clause_sample import ClauseSample
from aspectra.training.teachers.mentions import AspectQuery, predict_mention_logits
from aspectra.training.teachers.polarities import classify_texts, predict_polarities
from aspectra.training.teachers.rating_relevance import RatingRelevance

# The budget is in tokens, so that it does not depend on the machine. These take about five minutes on two cores.
_MAX_TOKEN_BUDGETS = {"english": 440_000, "multilingual": 240_000}
_TOKENS_PER_REVIEW = 200  # keeps a small file quick
_MIN_TOKEN_BUDGET = 60_000
_PAIRS_PER_CLAUSE = 0.35  # entailment tests of mentions
_MENTION_SHARPNESS = 2  # scales the teacher's logits
_NEUTRAL_PENALTY = 1.5  # a clause without any opinion, such as a route or a stock title, needs a clearer mention
_POLARITY_MENTION_LOGIT = -0.5  # a clause with a mention above this gets a polarity label
_UNMENTIONED_STRIDE = 3  # so does every clause of one sentence in this many

# The words nearest to these are labelled on their own, so that the student knows opinions that the sample lacks.
_EVALUATIVE_WORDS = (
    "excellent terrible wonderful awful rude friendly delicious disgusting useless reliable broken beautiful dirty "
    "comfortable annoying disappointing impressive slow"
)
_LEXICON_SIZE = 2000
# A sample has too few negations to learn them from, so short ones are also taken from further reviews.
_MAX_NEGATION_WORDS = 9


def compute_token_budget(models: PretrainedModels, review_count: int, effort: float) -> int:
    """Return how many tokens of `review_count` reviews the `models` label. `effort` is 1 by default."""
    budget = max(_TOKENS_PER_REVIEW * review_count, _MIN_TOKEN_BUDGET)
    return round(effort * min(budget, _MAX_TOKEN_BUDGETS[models.name]))


@dataclass(frozen=True)
class PretrainedTeacher(ClauseTeacher):
    """Labels clauses from the aspects' names, keywords and descriptions.

    Attributes:
        models: The pretrained models.
        queries: One for each aspect. An aspect without a phrase is never mentioned.
        rating_relevance: What the aspect ratings add, if there are any.
    """

    models: PretrainedModels
    queries: Sequence[AspectQuery]
    rating_relevance: RatingRelevance | None = None

    def predict_clause_labels(self, sample: ClauseSample) -> ClauseLabels:
        logits = np.full((len(sample), len(self.queries)), -np.inf, np.float32)
        if indices := [index for index, query in enumerate(self.queries) if query.phrases]:
            queries, pair_budget = [self.queries[index] for index in indices], round(_PAIRS_PER_CLAUSE * len(sample))
            relevance = self.rating_relevance.score_clauses(sample.texts)[:, indices] if self.rating_relevance else 0.0
            logits[:, indices] = predict_mention_logits(sample, queries, self.models, pair_budget, relevance)
        is_selected = logits.max(1) > _POLARITY_MENTION_LOGIT
        is_selected |= np.cumsum(sample.starts_sentence) % _UNMENTIONED_STRIDE == 1
        names = [next(iter(query.phrases), "") for query in self.queries]
        polarities = predict_polarities(sample, is_selected, logits > 0, names, self.models)
        logits -= _NEUTRAL_PENALTY * polarities[:, -1:, NEUTRAL] ** 3
        mentions = expit(_MENTION_SHARPNESS * logits)
        return ClauseLabels(sample.texts, sample.column_indices, sample.starts_sentence, mentions, polarities)

    def label_words(self, words: Sequence[str]) -> ClauseLabels:
        """Return polarity labels for the most evaluative of `words`, and for the emoji among them."""
        vectors = l2_normalize(self.models.embed_words([*words, *_EVALUATIVE_WORDS.split()]))
        cosines = vectors[: len(words)] @ vectors[len(words) :].T
        scores = np.sort(cosines, 1)[:, -2:].mean(1) + [not any(map(str.isalnum, word)) for word in words]
        texts = np.array(words, object)[np.argsort(-scores, kind="stable")[:_LEXICON_SIZE]]
        return self._label_polarities(texts)

    def label_negations(self, texts: np.ndarray, max_count: int) -> ClauseLabels:
        """Return polarity labels for up to `max_count` short English clauses among `texts` that hold a negation."""
        negations = [
            text for text in dict.fromkeys(texts) if text.count(" ") < _MAX_NEGATION_WORDS and NEGATION.search(text)
        ]
        return self._label_polarities(np.array(negations[:max_count], object))

    def _label_polarities(self, texts: np.ndarray) -> ClauseLabels:
        polarities = np.repeat(classify_texts(texts, self.models)[:, None], len(self.queries) + 1, 1)
        mentions = np.full((len(texts), len(self.queries)), np.nan, np.float32)
        return ClauseLabels(texts, np.zeros(len(texts), np.uint8), np.ones(len(texts), bool), mentions, polarities)
