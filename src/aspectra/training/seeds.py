"""The keys from which random seeds are derived, kept apart from the stage names that users see."""

from dataclasses import dataclass
from enum import StrEnum


class SeedKey(StrEnum):
    """One key for each random stream of a training run.

    The values are hashed into seeds and name checkpoint files. Changing one changes the model that a seed produces.
    """

    DEV_SPLIT = "dev"
    PROPOSAL_SAMPLE = "sample"
    EXAMPLE_ORDER = "examples"
    OVERALL_SAMPLE = "stars"
    SENTENCE_SAMPLE = "labelling"
    ENCODER = "encoder"
    NETWORK = "network"
    DURATION_ESTIMATE = "forecast"
    WORD_VECTORS = "word vectors"
    REVIEW_VECTORS = "vectors"
    TEACHER_DISTILLATION = "teacher's labels"
    ENSEMBLE_DISTILLATION = "ensemble's labels"
    RATINGS = "ratings"
    CLAUSE_SAMPLE = "clauses"
    AUGMENTATION = "augmentation"
    OPINIONS = "opinions"


@dataclass(frozen=True)
class EnsembleMember:
    """Identifies the network at `index`, counted from 0, in an ensemble of `ensemble_size`."""

    index: int
    ensemble_size: int


def get_member_seed_key(seed_key: str, member: EnsembleMember | None) -> str:
    """Return the variant of `seed_key` for an ensemble `member`, or `seed_key` itself if `member` is None."""
    # This format is hashed too, so it is not shared with the displayed name.
    return f"{seed_key} {member.index + 1} of {member.ensemble_size}" if member else seed_key


@dataclass(frozen=True)
class Stage:
    """The identity of a training stage.

    Attributes:
        seed_key: Seeds the stage and names its checkpoint.
        name: Shown in progress bars and messages. It does not affect the model.
    """

    seed_key: str
    name: str

    def with_member(self, member: EnsembleMember | None) -> "Stage":
        """Return this stage as an ensemble `member` runs it, or unchanged if `member` is None."""
        name = f"{self.name} {member.index + 1} of {member.ensemble_size}" if member else self.name
        return Stage(get_member_seed_key(self.seed_key, member), name)


WORD_VECTORS_STAGE = Stage(SeedKey.WORD_VECTORS, "Word vectors")
REVIEW_VECTORS_STAGE = Stage(SeedKey.REVIEW_VECTORS, "Vectors")
TEACHER_DISTILLATION_STAGE = Stage(SeedKey.TEACHER_DISTILLATION, "Teacher's labels")
ENSEMBLE_DISTILLATION_STAGE = Stage(SeedKey.ENSEMBLE_DISTILLATION, "Ensemble's labels")
OPINIONS_STAGE = Stage(SeedKey.OPINIONS, "Opinions")
RATINGS_STAGE = Stage(SeedKey.RATINGS, "Ratings")
