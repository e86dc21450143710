"""The reviews from which aspects are proposed. Needs the `train` extra."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from aspectra.data import Table
from aspectra.schema.aspects import OVERALL, Aspect, AspectsConfig
from aspectra.schema.scale import normalize_level_indices
from aspectra.text.corpus import Corpus
from aspectra.text.keyword_index import find_phrase
from aspectra.text.vocabulary import Vocabulary
from aspectra.training.context import TrainingContext
from aspectra.training.pretrained.models import PretrainedModels
from aspectra.training.seeds import SeedKey
from aspectra.training.teachers.clause_sample import ClauseSample
from aspectra.training.teachers.pretrained import compute_token_budget
from aspectra.workflows.training_tables import read_training_table

_MAX_TOKEN_BUDGET = 200_000  # about 12,000 clauses
_MAX_COUNTED_REVIEWS = 20_000


@dataclass(frozen=True)
class ProposalData:
    """The reviews that have words, as training reads them.

    Attributes:
        texts: Their text columns.
        normalized_ratings: (reviews,) their overall ratings from -1 to 1, or NaN.
        vocabulary: The vocabulary of `corpus`.
        corpus: A uniform sample of them, in which keywords are counted.
    """

    texts: pl.DataFrame
    normalized_ratings: np.ndarray
    vocabulary: Vocabulary
    corpus: Corpus

    @classmethod
    def from_table(
        cls, table: Table, text_columns: Sequence[str], overall: str | None, context: TrainingContext
    ) -> Self:
        """Read the `text_columns` of `table`, and its stars from the column `overall` if that is given.

        Raises:
            AspectraError: A column is missing, the stars are invalid, or no row has text.
        """
        stars = Aspect(name=OVERALL, column=table.find_column(overall)) if overall else None
        config = AspectsConfig(aspects=(Aspect(name="unrated", column=None),), overall=stars)
        reviews, config = read_training_table(table, text_columns, config, None)
        level_count = config.overall.scale.level_count if config.overall and config.overall.scale else 0
        rows = context.create_rng(SeedKey.PROPOSAL_SAMPLE).permutation(len(reviews))[:_MAX_COUNTED_REVIEWS]
        vocabulary = Vocabulary.from_texts(reviews.texts[rows])
        ratings = normalize_level_indices(reviews.overall_indices, level_count)
        return cls(reviews.texts, ratings, vocabulary, vocabulary.encode(reviews.texts[rows]))

    def draw_clauses(self, models: PretrainedModels, context: TrainingContext) -> ClauseSample:
        """Return the start of the sample that training draws, so that its sentence vectors are computed once."""
        token_budget = min(compute_token_budget(models, len(self.texts), 1), _MAX_TOKEN_BUDGET)
        rng = context.create_rng(SeedKey.CLAUSE_SAMPLE)
        return ClauseSample.draw(self.texts, self.normalized_ratings, self.vocabulary, token_budget, rng)

    def compute_share(self, keywords: Sequence[str]) -> float:
        """Return the share of the reviews that have one of `keywords`, with or without a final s."""
        has_keyword = np.zeros(len(self.corpus), bool)
        forms = {form for keyword in keywords for form in (keyword, f"{keyword}s", keyword.removesuffix("s"))}
        for phrase in filter(None, map(self.vocabulary.encode_phrase, forms)):
            has_keyword[self.corpus.find_review_indices(find_phrase(self.corpus, phrase))] = True
        return float(has_keyword.mean())
