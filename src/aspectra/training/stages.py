"""The stages that train a rating network: opinions, distillation from teachers, then the ratings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from aspectra.arrays import compute_softmax
from aspectra.networks.base import StageConfig
from aspectra.networks.rating import RatingNetwork
from aspectra.training.config import TrainingConfig
from aspectra.training.context import TrainingContext
from aspectra.training.datasets import Examples
from aspectra.training.loop import Objective, train_network
from aspectra.training.losses import create_rating_objective
from aspectra.training.opinion_losses import add_opinion_loss, create_opinion_objective
from aspectra.training.opinions import OpinionData
from aspectra.training.prediction import predict_logits
from aspectra.training.seeds import (
    ENSEMBLE_DISTILLATION_STAGE,
    OPINIONS_STAGE,
    RATINGS_STAGE,
    TEACHER_DISTILLATION_STAGE,
    EnsembleMember,
    SeedKey,
    Stage,
    get_member_seed_key,
)
from aspectra.training.teachers.base import Teacher
from aspectra.training.teachers.ensemble import EnsembleTeacher
from aspectra.training.training_data import TrainingData

_SUFFICIENT_RATED_REVIEWS = 15_000  # from this many, a teacher's soft labels add nothing
_OPINION_WEIGHT = 0.25  # beside real ratings; at 1, accuracy on hotel dev falls by a point
_MIN_SAMPLE_RATIO = 2  # with `init`, a teacher must label more than this multiple of the rated reviews
# An ensemble's student distills for longer than a member does, then fine-tunes briefly at lower learning rates.
_ENSEMBLE_EPOCH_FACTOR = 2
_FINE_TUNING_EPOCHS = 2
_FINE_TUNING_RATE_FACTOR = 0.25
_FINE_TUNING_EMBEDDING_RATE_FACTOR = 0.5


def should_use_teacher(config: TrainingConfig, data: TrainingData) -> bool:
    """Return whether the network of `config` should train on a teacher's soft labels before the ratings in `data`."""
    init_rating = config.init.manifest.rating if config.init else None
    is_init_supervised = bool(init_rating and init_rating.dev)
    has_unrated_aspects = bool(data.find_unrated_aspects().any())
    needs_more_labels = (
        config.use_teacher
        and config.network_class.uses_distillation
        and not is_init_supervised
        and len(data.rated) < _SUFFICIENT_RATED_REVIEWS
    )
    if not config.init:
        return needs_more_labels or has_unrated_aspects
    # The teacher would overwrite what `init` has learned, unless it has ratings of every aspect and more text to label.
    return needs_more_labels and not has_unrated_aspects and len(data.sample) > _MIN_SAMPLE_RATIO * len(data.rated)


@dataclass(frozen=True)
class StageTrainer:
    """Runs the stages of one training run.

    Attributes:
        config: What to train.
        data: What to train on.
        context: The training run.
        create_network: Returns an untrained network, initialized from the given seed key.
        opinions: The clause labels, if the network has an opinion head. Every stage learns from them.
    """

    config: TrainingConfig
    data: TrainingData
    context: TrainingContext
    create_network: Callable[[str], RatingNetwork]
    opinions: OpinionData | None = None

    def train_stages(self, teacher: Teacher | None) -> RatingNetwork:
        """Return a network trained on the soft labels of `teacher`, if any, and then on the ratings.

        With an ensemble, each member is trained in that way, and the result is the ensemble's student.
        """
        soft_examples = self._label_examples(teacher, self.data.sample.mask_overall()) if teacher else None
        del teacher  # releases its feature tables before the networks train
        ensemble_size = self.config.ensemble_size
        if not (ensemble_size and len(self.data.rated)):
            return self._train_single_network(soft_examples)
        member_factories = [
            partial(self._train_single_network, soft_examples, EnsembleMember(index, ensemble_size))
            for index in range(ensemble_size)
        ]
        return self._train_ensemble_student(EnsembleTeacher(member_factories, self.context))

    def _train_single_network(
        self, soft_examples: Examples | None, member: EnsembleMember | None = None
    ) -> RatingNetwork:
        network = self.create_network(get_member_seed_key(SeedKey.NETWORK, member))
        self._train_on_opinions(network, OPINIONS_STAGE.with_member(member))
        if soft_examples is not None:
            self._distill_labels(network, soft_examples, TEACHER_DISTILLATION_STAGE.with_member(member))
        if len(self.data.rated):
            stage_config = network.get_stage_config(len(self.data.rated))
            stage_config = replace(stage_config, epochs=self.config.epochs or stage_config.epochs)
            self._train_on_ratings(network, stage_config, RATINGS_STAGE.with_member(member))
        return network

    def _train_ensemble_student(self, ensemble: Teacher) -> RatingNetwork:
        soft_examples = self._label_examples(ensemble, self.data.sample)
        student = self.create_network(SeedKey.NETWORK)
        self._train_on_opinions(student, OPINIONS_STAGE)
        self._distill_labels(student, soft_examples, ENSEMBLE_DISTILLATION_STAGE, _ENSEMBLE_EPOCH_FACTOR)
        stage_config = student.get_stage_config(len(self.data.rated))
        fine_tuning_config = replace(
            stage_config,
            epochs=_FINE_TUNING_EPOCHS,
            learning_rate=stage_config.learning_rate * _FINE_TUNING_RATE_FACTOR,
            embedding_learning_rate=stage_config.embedding_learning_rate * _FINE_TUNING_EMBEDDING_RATE_FACTOR,
        )
        self._train_on_ratings(student, fine_tuning_config, RATINGS_STAGE)
        return student

    def _label_examples(self, teacher: Teacher, examples: Examples) -> Examples:
        soft_labels = teacher.predict_soft_labels(self.data.reviews, examples)
        return replace(examples, targets=soft_labels.review_probabilities)

    def _distill_labels(
        self, network: RatingNetwork, soft_examples: Examples, stage: Stage, epoch_factor: int = 1
    ) -> None:
        stage_config = network.get_distillation_config(len(soft_examples))
        stage_config = replace(stage_config, epochs=epoch_factor * stage_config.epochs)
        is_unrated = self.data.find_unrated_aspects()
        objective = create_rating_objective(network, soft_examples, None, self.context, is_unrated)
        self._run_rating_stage(network, objective, stage_config, stage)

    def _train_on_ratings(self, network: RatingNetwork, stage_config: StageConfig, stage: Stage) -> None:
        examples, is_unrated = self.data.rated, self.data.find_unrated_aspects()
        if is_unrated.any():
            # The network's current predictions are the targets of these aspects, so that it does not forget them.
            probabilities = compute_softmax(predict_logits(network, examples.mask_overall(), self.context))
            targets = np.where(is_unrated[:, None], probabilities, examples.targets)
            examples = replace(examples, targets=targets.astype(np.float16))
        objective = create_rating_objective(network, examples, self.data.dev, self.context)
        self._run_rating_stage(network, objective, stage_config, stage)

    def _train_on_opinions(self, network: RatingNetwork, stage: Stage) -> None:
        if self.opinions is None or not self.opinions.is_new:
            return
        examples = self.opinions.examples
        indices = self.context.create_rng(stage.seed_key).permutation(len(examples))[: network.max_opinion_sentences]
        objective = create_opinion_objective(network, examples, indices, self.context)
        train_network(network, objective, network.get_opinion_config(len(indices)), self.context, stage)

    def _run_rating_stage(
        self, network: RatingNetwork, objective: Objective, stage_config: StageConfig, stage: Stage
    ) -> None:
        if self.opinions is not None:
            weight = _OPINION_WEIGHT if len(self.data.rated) else 1.0
            objective = add_opinion_loss(objective, network, self.opinions.examples, weight, self.context)
        train_network(network, objective, stage_config, self.context, stage)
