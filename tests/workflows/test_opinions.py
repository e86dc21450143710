"""Training from the pretrained teachers' clause labels, with the stand-in models."""

import subprocess
import sys
from itertools import chain, product
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from aspectra import AspectraError, Rater, analyse, evaluate_opinions, train
from aspectra.data.synthetic import _LEXICON, ASPECTS, sample_reviews
from aspectra.schema.aspects import Aspect, AspectsConfig
from aspectra.training.pretrained.catalog import ENGLISH

TEXTS = sample_reviews(300)["review"]
# No aspect covers the price. "coffee" is a keyword of `drinks`, although the teachers also relate it to `Q3`.
CONFIG = AspectsConfig(
    aspects=(
        Aspect(name="rooms", column=None, keywords=("room", "bed"), exclude=("shower",)),
        Aspect(name="service", column=None, keywords=("staff", "porter")),
        Aspect(name="Q3", column=None, description="the breakfast"),
        Aspect(name="drinks", column=None, keywords=("coffee",)),
    )
)
RATING_SCRIPT = """
import sys
from aspectra import Rater
row = Rater.load(sys.argv[1]).rate(["The bed was filthy."], evidence=True).row(0, named=True)
print(row["rooms_evidence"][0]["polarity"], sorted({"torch", "transformers"} & set(sys.modules)))
"""


@pytest.fixture(scope="module")
def cache_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


def train_on_texts():
    """Train with a longer opinion stage than other tests have, which clauses without punctuation need."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("aspectra.training.augmentation._MIN_COUNT", 800)
        monkeypatch.setattr("aspectra.networks.fast._OPINION_STEPS", 1500)
        return train(TEXTS, config=CONFIG)


@pytest.fixture(scope="module")
def text_rater(cache_directory):
    """Trained on text alone, with an empty cache."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("ASPECTRA_CACHE_DIR", str(cache_directory))
        return train_on_texts()


@pytest.fixture
def missing_models(monkeypatch, tmp_path):
    """Makes any use of a pretrained model fail."""
    monkeypatch.setenv("ASPECTRA_PRETRAINED_DIR", str(tmp_path))


def find_opinions(rater, text):
    """Return the polarities of the evidence in `text`, for each aspect that has any."""
    row = rater.rate([text], evidence=True).row(0, named=True)
    evidence = {aspect.name: row[f"{aspect.name}_evidence"] for aspect in rater.aspects}
    return {name: [span["polarity"] for span in spans] for name, spans in evidence.items() if spans}


def list_opinions(rater, table):
    """Return the row, aspect, text and polarity of each span of praise or complaint."""
    ratings = rater.rate(table, evidence=True)
    return {
        (row, aspect.name, span["text"], span["polarity"])
        for aspect in rater.aspects
        for row, spans in enumerate(ratings[f"{aspect.name}_evidence"].to_list())
        for span in spans
        if span["polarity"] != "neutral"
    }


def test_text_alone_trains_with_no_further_option(text_rater, unseen):
    assert {aspect.supervision for aspect in text_rater.aspects} == {"model-labelled"}
    assert text_rater.rating.teachers
    ratings = text_rater.rate(unseen, "review").filter("service_mentioned").drop_nulls("service")
    assert np.corrcoef(ratings["service"], ratings["service_expected"])[0, 1] > 0.6


@pytest.mark.parametrize(
    "template", ["The bed was {}, but the porter was {}.", "the bed was {} the porter was {}", "{} bed {} porter"]
)
def test_one_sentence_praises_one_aspect_and_faults_another(text_rater, template):
    """Giving both aspects the sentence's overall polarity would get none right."""
    rooms, service = (_LEXICON[name][1] for name in ("rooms", "service"))
    is_correct = [
        find_opinions(text_rater, template.format(*adjectives)) == {"rooms": [first], "service": [second]}
        for first, second, room_levels, service_levels in [
            ("positive", "negative", rooms[3:], service[:2]),
            ("negative", "positive", rooms[:2], service[3:]),
        ]
        for adjectives in product(chain(*room_levels), chain(*service_levels))
    ]
    assert np.mean(is_correct) >= 0.9


def test_statement_of_fact_is_no_opinion(text_rater):
    assert find_opinions(text_rater, "We drove 4 hours to get there.") == {}


@pytest.mark.parametrize("fixture_name", ["text_rater", "rater"])
def test_ratings_agree_with_evidence(request, fixture_name, unseen):
    ratings = request.getfixturevalue(fixture_name).rate(unseen["review"], evidence=True)
    for aspect in ("rooms", "service"):
        polarities = pl.col(f"{aspect}_evidence").list.eval(pl.element().struct.field("polarity")).list.join(" ")
        complaints, praise = (
            ratings.filter(polarities == polarity)[f"{aspect}_expected"] for polarity in ("negative", "positive")
        )
        assert min(len(complaints), len(praise)) >= 10
        assert (complaints < 3).mean() > 0.9
        assert (praise > 3).mean() > 0.9


def test_stars_change_ratings_but_not_evidence(rater, unseen):
    with_stars, without_stars = (rater.rate(table, evidence=True) for table in (unseen, unseen.drop("stars")))
    evidence_columns = pl.col("^.*_(evidence|mentioned)$")
    assert with_stars.select(evidence_columns).equals(without_stars.select(evidence_columns))
    assert not with_stars["service_expected"].equals(without_stars["service_expected"])


def test_excluded_phrase_is_neither_evidence_nor_keyword(text_rater):
    assert find_opinions(text_rater, "The bathroom was filthy.") == {"rooms": ["negative"]}
    assert "rooms" not in find_opinions(text_rater, "The shower was filthy.")
    assert "rooms" not in find_opinions(text_rater, "The bed by the shower was filthy.")
    assert "shower" not in text_rater.aspects[0].learned_keywords


def test_description_identifies_an_aspect(text_rater):
    assert find_opinions(text_rater, "The dinner was stale.")["Q3"] == ["negative"]
    assert "Q3" not in find_opinions(text_rater, "The porter was slow.")


def test_keyword_of_another_aspect_is_never_learned(text_rater):
    rooms, _, breakfast, drinks = (aspect.learned_keywords for aspect in text_rater.aspects)
    assert rooms[:2] == ("room", "bed")
    assert "bathroom" in rooms
    assert "Q3" in find_opinions(text_rater, "The coffee was stale.")
    assert "coffee" not in breakfast
    assert drinks[0] == "coffee"


def test_opinions_without_an_aspect_reach_the_report(text_rater, unseen):
    report = analyse(text_rater, unseen["review"])
    dataset = report.findings.dataset
    complaints = dataset.evidence.filter(aspect=len(CONFIG.aspects), polarity="negative")["text"]
    assert complaints.str.contains("(?i)price|bill|rate|cost").sum() >= 30
    assert "other" in report.tables["themes"]["aspect"]


def test_warm_cache_gives_the_same_model_without_running_a_teacher(text_rater, cache_directory, monkeypatch):
    monkeypatch.setenv("ASPECTRA_CACHE_DIR", str(cache_directory))
    monkeypatch.setattr(
        "aspectra.training.pretrained.transformer.load_backend", lambda *_: pytest.fail("An output was not cached.")
    )
    artifacts = train_on_texts().artifacts
    assert artifacts.weights == text_rater.artifacts.weights
    assert artifacts.manifest.rating == text_rater.rating


@pytest.mark.usefixtures("missing_models")
@pytest.mark.parametrize("option", ["teacher", "pretrained"])
def test_disabled_teachers_need_no_pretrained_model(reviews, option):
    rating = train(reviews[:40], "review", "rooms", epochs=1, **{option: False}).rating
    assert (rating.teachers, rating.opinion_thresholds) == ((), None)


@pytest.mark.usefixtures("missing_models")
def test_missing_models_stop_training_at_once_and_name_the_remedies(monkeypatch):
    monkeypatch.setattr(
        "aspectra.training.rater.TrainingData.from_reviews", lambda *_: pytest.fail("Training has started.")
    )
    with pytest.raises(AspectraError, match=r"aspectra download.*ASPECTRA_PRETRAINED_DIR.*`pretrained=False`"):
        train(TEXTS, config=CONFIG)


@pytest.mark.usefixtures("missing_models")
def test_further_training_keeps_the_evidence_without_teachers(rater, unseen):
    further_rater = train(sample_reviews(100, seed=2), init=rater)
    assert further_rater.rating.teachers == rater.rating.teachers
    assert further_rater.artifacts.weights != rater.artifacts.weights
    before, after = (list_opinions(model, unseen) for model in (rater, further_rater))
    assert len(before & after) / len(before | after) > 0.95


@pytest.mark.usefixtures("missing_models")
def test_further_training_of_format_1_keeps_keyword_evidence(reviews):
    initial_rater = Rater.load(Path(__file__).parents[1] / "saved" / "format-1" / "fast")
    further_rater = train(reviews[:40], init=initial_rater, epochs=1)
    assert further_rater.rating.opinion_thresholds is None
    assert "rooms" in find_opinions(further_rater, "The room was filthy.")


def test_transformer_learns_the_clause_labels(reviews, pretrained_directory):
    # The stand-in's weights are set by formula and do not survive fine-tuning, so no layer is trained.
    encoder = pretrained_directory / ENGLISH.sentence.name
    rater = train(reviews[:300], "review", ASPECTS, encoder=encoder, settings={"layers": 0}, epochs=1)
    assert rater.manifest.network == "transformer"
    labels = [
        {"text": f"The {noun} was {adjective}.", "aspect": aspect, "polarity": polarity}
        for aspect, (nouns, levels) in _LEXICON.items()
        for noun in nouns
        for polarity, adjective in [("negative", levels[1][0]), ("positive", levels[3][0])]
    ]
    assert evaluate_opinions(rater, labels).opinion_f1 > 80


def test_rating_imports_no_pytorch(text_rater, tmp_path):
    text_rater.save(tmp_path / "model")
    command = [sys.executable, "-c", RATING_SCRIPT, tmp_path / "model"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == "negative []"
