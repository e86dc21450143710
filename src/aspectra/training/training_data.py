"""A rater's reviews, encoded and divided into the subsets that its stages use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from aspectra.text.corpus import Corpus
from aspectra.text.vocabulary import Vocabulary
from aspectra.training.config import TrainingConfig
from aspectra.training.context import TrainingContext
from aspectra.training.datasets import Examples, LabeledReviews, encode_one_hot
from aspectra.training.seeds import SeedKey

_MAX_SAMPLE_SIZE = 100_000  # reviews that a teacher labels


@dataclass(frozen=True)
class TrainingData:
    """The data of one training run. Reviews without tokens are in none of the example sets.

    Attributes:
        reviews: All training reviews, rated or not.
        vocabulary: The vocabulary of `reviews`.
        corpus: `reviews` as word ids.
        rated: The reviews with aspect ratings, shuffled.
        sample: A shuffled sample of all reviews, for teachers to label.
        dev: The rated dev reviews, every second one with its overall stars hidden. May be empty.
    """

    reviews: LabeledReviews
    vocabulary: Vocabulary
    corpus: Corpus
    rated: Examples
    sample: Examples
    dev: Examples

    @classmethod
    def from_reviews(
        cls,
        config: TrainingConfig,
        train_reviews: LabeledReviews,
        dev_reviews: LabeledReviews,
        context: TrainingContext,
        pretrained_words: Sequence[str] = (),
    ) -> "TrainingData":
        """Build the vocabulary from `train_reviews`, and encode them and `dev_reviews` for the network of `config`.

        The vocabulary also gets `pretrained_words`, whether or not the reviews use them.
        """
        keywords = [keyword for aspect in config.aspects for keyword in (*aspect.keywords, *aspect.exclude)]
        vocabulary = Vocabulary.from_texts(
            train_reviews.texts, base=config.init.vocabulary if config.init else None, keywords=keywords
        )
        if pretrained_words:
            vocabulary = vocabulary.with_tokens(pretrained_words)
        train = _encode_reviews(train_reviews, vocabulary, config)
        dev = _encode_reviews(dev_reviews, vocabulary, config)
        dev = replace(dev, overall=dev.overall * (dev.row_indices % 2))
        shuffled_indices = context.create_rng(SeedKey.EXAMPLE_ORDER).permutation(np.flatnonzero(train.corpus.lengths))
        return cls(
            train_reviews,
            vocabulary,
            train.corpus,
            rated=train.take(shuffled_indices[train_reviews.is_rated[shuffled_indices]]),
            sample=train.take(shuffled_indices[:_MAX_SAMPLE_SIZE]),
            dev=dev.take(np.flatnonzero(dev_reviews.is_rated & (dev.corpus.lengths > 0))),
        )

    def find_unrated_aspects(self) -> np.ndarray:
        """Return an (aspects,) mask of the aspects that no training review rates."""
        return self.rated.targets.sum((0, 2), dtype=float) == 0


def _encode_reviews(reviews: LabeledReviews, vocabulary: Vocabulary, config: TrainingConfig) -> Examples:
    subword_corpus = config.encoder.encode_texts(reviews.texts, vocabulary) if config.encoder else None
    return Examples(
        corpus=vocabulary.encode(reviews.texts),
        row_indices=np.arange(len(reviews)),
        targets=encode_one_hot(reviews.level_indices, config.level_counts.max()),
        overall=(reviews.overall_indices.astype(np.int64) + 1) * config.uses_overall_input,
        subword_corpus=subword_corpus,
    )
