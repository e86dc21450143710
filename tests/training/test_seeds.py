"""The expected values here determine the model that a seed produces, so they must not change."""

from aspectra.training import seeds
from aspectra.training.context import TrainingContext
from aspectra.training.seeds import EnsembleMember, SeedKey, Stage, get_member_seed_key


def test_seed_keys_are_pinned():
    expected = {
        SeedKey.DEV_SPLIT: "dev",
        SeedKey.PROPOSAL_SAMPLE: "sample",
        SeedKey.EXAMPLE_ORDER: "examples",
        SeedKey.OVERALL_SAMPLE: "stars",
        SeedKey.SENTENCE_SAMPLE: "labelling",
        SeedKey.ENCODER: "encoder",
        SeedKey.NETWORK: "network",
        SeedKey.DURATION_ESTIMATE: "forecast",
        SeedKey.CLAUSE_SAMPLE: "clauses",
        SeedKey.AUGMENTATION: "augmentation",
        seeds.OPINIONS_STAGE.seed_key: "opinions",
        seeds.WORD_VECTORS_STAGE.seed_key: "word vectors",
        seeds.REVIEW_VECTORS_STAGE.seed_key: "vectors",
        seeds.TEACHER_DISTILLATION_STAGE.seed_key: "teacher's labels",
        seeds.ENSEMBLE_DISTILLATION_STAGE.seed_key: "ensemble's labels",
        seeds.RATINGS_STAGE.seed_key: "ratings",
    }
    assert {seed_key: seed_key.value for seed_key in SeedKey} == expected


def test_member_seed_keys_are_pinned_and_independent_of_name():
    member = EnsembleMember(index=1, ensemble_size=4)
    assert get_member_seed_key(SeedKey.NETWORK, member) == "network 2 of 4"
    assert get_member_seed_key(SeedKey.NETWORK, None) == "network"
    assert Stage(SeedKey.RATINGS, "Renamed").with_member(member) == Stage("ratings 2 of 4", "Renamed 2 of 4")


def test_seed_derivation_is_pinned():
    context = TrainingContext(seed=7)
    assert context.create_rng(SeedKey.DEV_SPLIT).integers(10**9) == 896712611
    assert context.create_rng("ratings 2 of 4", 1, 3).integers(10**9) == 719881935
