import polars as pl
import pytest

from aspectra import AspectraError, propose_aspects, train
from aspectra.data.aspects_file import read_aspects_file
from aspectra.data.synthetic import _LEXICON, sample_reviews
from aspectra.schema.aspects import AspectsConfig
from aspectra.training.pretrained.models import PretrainedModels
from aspectra.workflows.propose import Proposal, write_proposals

EXPECTED_ASPECTS_TOML = """\
# In 41% of the reviews. For example:
#   Tiny room.
#   A soft bed.
[aspects.room]
column = false
keywords = ["room", "bed"]
description = "room or bed"

# In 5% of the reviews.
[aspects.staff]
column = false
keywords = ["staff"]
"""


def test_each_aspect_follows_its_comments(tmp_path):
    proposals = [
        Proposal("room", ("room", "bed"), 0.412, ("Tiny room.", "A soft bed."), "room or bed"),
        Proposal("staff", ("staff",), 0.05, ()),
    ]
    write_proposals(proposals, tmp_path / "aspects.toml")
    header, _, aspects = (tmp_path / "aspects.toml").read_text().partition("\n\n")
    assert all(line.startswith("# ") for line in header.splitlines())
    assert aspects == EXPECTED_ASPECTS_TOML


def test_each_aspect_is_proposed_once_with_only_its_own_words():
    proposals = propose_aspects(sample_reviews(300), "review", overall="stars")
    assert len(proposals) == len(_LEXICON)
    for nouns, adjectives in _LEXICON.values():
        (proposal,) = [proposal for proposal in proposals if proposal.name in nouns]
        assert set(nouns) <= set(proposal.keywords) <= {*nouns, *(word for level in adjectives for word in level)}
        assert proposal.name in proposal.description
        assert proposal.share == pytest.approx(0.75, abs=0.08)  # a review has 3 of the 4 aspects on average
        assert all(any(noun in sample.lower() for noun in nouns) for sample in proposal.samples)


def test_proper_name_is_not_proposed():
    def list_keywords(spelling):
        reviews = sample_reviews(300).select(pl.col("review").str.replace_all("porter", spelling))
        return {keyword for proposal in propose_aspects(reviews) for keyword in proposal.keywords}

    assert list_keywords("porter") - list_keywords("Porter") == {"porter"}


def test_samples_are_masked():
    reviews = sample_reviews(300).select(pl.col("review").str.replace_all(" was ", " was (ann@example.com) "))
    samples = " ".join(sample for proposal in propose_aspects(reviews) for sample in proposal.samples)
    assert "•" in samples
    assert "example" not in samples


def test_clauses_are_start_of_training_sample(monkeypatch):
    samples, embed_texts = [], PretrainedModels.embed_texts

    def record_clauses(models, texts, stage):
        if stage == "Embedding clauses":
            samples.append(texts)
            if len(samples) == 2:
                raise AspectraError("Stopped before labelling.")
        return embed_texts(models, texts, stage)

    monkeypatch.setattr(PretrainedModels, "embed_texts", record_clauses)
    monkeypatch.setattr("aspectra.workflows.proposal_data._MAX_TOKEN_BUDGET", 6000)
    reviews, options = sample_reviews(200), {"overall": "stars", "seed": 3}
    config = AspectsConfig(aspects=tuple(p.to_aspect() for p in propose_aspects(reviews, "review", **options)))
    with pytest.raises(AspectraError, match="Stopped"):
        train(reviews, "review", config=config, **options)
    assert 0 < len(samples[0]) < len(samples[1])
    assert samples[0] == samples[1][: len(samples[0])]


@pytest.mark.parametrize("count", [0, 257])
def test_count_out_of_range_is_rejected(count):
    with pytest.raises(AspectraError, match=f"`count` is {count}"):
        propose_aspects(["A tiny room."], count=count)


def test_special_characters_round_trip(tmp_path):
    keywords = ("café.bar", 'say "hi"', "back\\slash")
    write_proposals([Proposal(keywords[0], keywords, 1, ("a\n[aspects.x]\r\x1b[2J\x00",))], tmp_path / "aspects.toml")
    (aspect,) = read_aspects_file(tmp_path / "aspects.toml").aspects
    assert (aspect.name, aspect.column, aspect.keywords) == (keywords[0], None, keywords)
