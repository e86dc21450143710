"""Fine-tuning a student on corrected clause labels, while it keeps its ratings."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from aspectra.arrays import compute_softmax
from aspectra.inference.column_matching import TextColumns
from aspectra.networks.base import StageConfig
from aspectra.training.augmentation import augment_clauses
from aspectra.training.clause_labels import ClauseExamples, ClauseLabels
from aspectra.training.corrections.student import Student
from aspectra.training.datasets import Examples, LabeledReviews
from aspectra.training.loop import Objective, train_network
from aspectra.training.losses import create_rating_objective
from aspectra.training.opinion_losses import compute_opinion_loss
from aspectra.training.prediction import predict_logits
from aspectra.training.seeds import SeedKey, Stage

# Chosen on the dev sentences of restaurant and laptop.
_STEP_COUNT = 400  # of a stage, within the maximum of epochs
_MAX_EPOCHS = 10
_LEARNING_RATE_FACTORS = (0.6, 0.6)  # on the rates of the layers and of the embeddings in the network's opinion stage
_LABELLED_SHARE = 0.25  # of the training sentences, unless that repeats each labelled one more than the maximum
_MAX_REPEATS = 60
_MIN_SAMPLING_WEIGHT = 0.2  # of a sentence without any error
_MAX_REPLAY_ROUNDS = 5
_REPLAY_STEP_COUNT = 40  # of a round
_REPLAY_RATE_FACTORS = (0.12, 1.5)
_REPLAY_SHARE = 0.25  # of a round's sentences, for those with errors, and again for all labelled ones
_MAX_ERROR = 0.35  # in a probability; below it, a sentence is decoded as labelled
_MAX_RETAINED_REVIEWS = 10_000
_MAX_RETAINED_TOKENS = 1_000_000
_RATING_BATCH_SIZE = 12
_RATING_STEP_SHARE = 0.25  # of the steps, if no aspect has ratings; otherwise all steps have the rating loss


def label_reviews(student: Student, reviews: LabeledReviews, text_columns: TextColumns) -> Examples:
    """Return a sample of `reviews`, with the student's current rating probabilities as the targets."""
    network, context = student.network, student.context
    reviews = reviews[context.create_rng(SeedKey.EXAMPLE_ORDER).permutation(len(reviews))[:_MAX_RETAINED_REVIEWS]]
    corpus = student.encode_texts(reviews.texts)
    corpus = replace(corpus, column_indices=text_columns.model_indices[corpus.column_indices])
    token_limit = _MAX_RETAINED_TOKENS // (20 if student.encoder else 1)
    rows = np.flatnonzero((corpus.lengths > 0) & (corpus.offsets[:-1] < token_limit))
    # Every second review shows its stars, so that the ratings with and without them are both kept.
    overall = (reviews.overall_indices[rows].astype(np.int64) + 1) * (rows % 2) * student.rating.reads_overall
    examples = Examples(corpus, rows, np.zeros((len(rows), *network.level_mask.shape), np.float32), overall)
    return replace(examples, targets=compute_softmax(predict_logits(network, examples, context)))


@dataclass(frozen=True)
class FineTuner:
    """Trains the network of `student` in place.

    Attributes:
        student: The model.
        retained_reviews: From `label_reviews`.
        word_features: (vocabulary, dimensions) pretrained vectors.
        is_english: Whether the text is English.
    """

    student: Student
    retained_reviews: Examples
    word_features: np.ndarray
    is_english: bool

    def train_stage(self, unlabelled: ClauseLabels, labelled: ClauseLabels, stage: Stage) -> None:
        """Train on the `unlabelled` clauses, and far more often on each of the `labelled`."""
        student, network = self.student, self.student.network
        rng = student.context.create_rng(stage.seed_key)
        keywords = [aspect.keywords for aspect in student.rating.aspects]
        clauses, labelled_count = ClauseLabels.concatenate([labelled, unlabelled]), int(labelled.starts_sentence.sum())
        examples = augment_clauses(clauses, keywords, self.is_english, rng).encode(student.encode_texts)
        # A sentence whose targets differ from the network's outputs is drawn more often. Derived ones come last.
        weights = _MIN_SAMPLING_WEIGHT + _compute_errors(student.predict_clause_labels(clauses), clauses)
        weights = np.pad(weights.astype(np.float64), (0, len(examples) - len(weights)), "mean")

        config = _scale_learning_rates(network.get_opinion_config(len(examples)), *_LEARNING_RATE_FACTORS)
        max_count = min(network.max_opinion_sentences or np.inf, _MAX_EPOCHS * len(examples))
        total_count = int(min(_STEP_COUNT * config.batch_size, max_count))
        repeated_count = int(min(_LABELLED_SHARE * total_count, _MAX_REPEATS * labelled_count))
        indices = np.append(
            np.resize(np.arange(labelled_count), max(repeated_count, labelled_count)),
            # Systematic sampling gives each sentence its expected count, rounded.
            np.searchsorted(weights.cumsum(), np.linspace(0, weights.sum(), total_count - repeated_count, False)),
        )
        student.attach_word_features(self.word_features)
        self._train_network(examples, indices, config, stage, has_dropout=True)
        network.merge_pretrained_vectors()

    def replay_errors(self, unlabelled: ClauseLabels, labelled: ClauseLabels, stage: Stage) -> None:
        """Train in short rounds, mainly on the `labelled` sentences with errors, until there are none.

        Without dropout and pretrained vectors, the network fits these sentences through their own words. It changes
        little elsewhere, since the other labelled and the `unlabelled` clauses fill most of each batch.
        """
        student, rng = self.student, self.student.context.create_rng(stage.seed_key)
        examples = ClauseLabels.concatenate([labelled, unlabelled]).encode(student.encode_texts)
        config = _scale_learning_rates(student.network.get_opinion_config(len(examples)), *_REPLAY_RATE_FACTORS)
        total_count = _REPLAY_STEP_COUNT * config.batch_size
        max_part_size = round(_REPLAY_SHARE * total_count)
        for round_number in range(1, _MAX_REPLAY_ROUNDS + 1):
            errors = _compute_errors(student.predict_clause_labels(labelled), labelled)
            if not len(error_indices := np.flatnonzero(errors > _MAX_ERROR)):
                return
            parts = [
                np.resize(rng.permutation(indices), min(max_part_size, _MAX_REPEATS * len(indices)))
                for indices in (error_indices, np.arange(len(errors)))
            ]
            parts.append(rng.integers(len(examples), size=total_count - sum(map(len, parts))))
            round_stage = Stage(f"{stage.seed_key} {round_number}", f"{stage.name}, round {round_number}")
            self._train_network(examples, np.concatenate(parts), config, round_stage, has_dropout=False)

    def _train_network(
        self, examples: ClauseExamples, indices: np.ndarray, config: StageConfig, stage: Stage, has_dropout: bool
    ) -> None:
        """Train for one pass over the `examples` at `indices`, with the rating loss on the retained reviews."""
        network, context, reviews = self.student.network, self.student.context, self.retained_reviews
        is_unrated = np.array([aspect.supervision != "ratings" for aspect in self.student.rating.aspects])
        rating_objective = create_rating_objective(network, reviews, None, context, is_unrated)

        def compute_loss(batch_indices: np.ndarray) -> Tensor:
            if not has_dropout:
                network.eval()
            loss = compute_opinion_loss(network, examples.take(batch_indices), context)
            if not is_unrated.all() or torch.rand(()) < _RATING_STEP_SHARE:
                loss = loss + rating_objective.compute_loss(torch.randint(len(reviews), (_RATING_BATCH_SIZE,)).numpy())
            return loss

        train_network(network, Objective(indices, compute_loss), replace(config, epochs=1), context, stage)


def _scale_learning_rates(config: StageConfig, layer_factor: float, embedding_factor: float) -> StageConfig:
    return replace(
        config,
        learning_rate=layer_factor * config.learning_rate,
        embedding_learning_rate=embedding_factor * config.embedding_learning_rate,
    )


def _compute_errors(predicted: ClauseLabels, targets: ClauseLabels) -> np.ndarray:
    """Return each sentence's largest difference in the probability of a mention, or of one with a given polarity."""

    def pool_sentences(clauses: ClauseLabels) -> np.ndarray:
        mentions = clauses.mentions[..., None]
        probabilities = np.concatenate([mentions, mentions * clauses.polarities[:, :-1]], 2)  # (clauses, aspects, 4)
        return np.maximum.reduceat(probabilities, np.flatnonzero(clauses.starts_sentence))

    return np.abs(pool_sentences(predicted) - pool_sentences(targets)).max((1, 2))
