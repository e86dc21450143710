"""The workflow for reviews without aspect ratings: propose, train, pick, and train further."""

import numpy as np
import polars as pl
import pytest

from aspectra import AspectraError, Rater, pick, propose_aspects, train
from aspectra.data.aspects_file import read_aspects_file
from aspectra.data.synthetic import ASPECTS, sample_reviews
from aspectra.schema.aspects import Aspect, AspectsConfig
from aspectra.training.teachers.sentiment_model import parse_class_polarities

KEYWORDS = {
    "rooms": ("room", "bed", "bathroom", "shower", "balcony"),
    "service": ("service", "staff", "receptionist", "porter", "manager"),
    "food": ("food", "breakfast", "dinner", "coffee", "buffet"),
    "price": ("price", "bill", "rate", "cost"),
}
CONFIG = AspectsConfig(
    aspects=tuple(Aspect(name=name, column=None, keywords=words) for name, words in KEYWORDS.items())
)


@pytest.fixture(scope="module")
def overall_rater(reviews):
    return train(reviews.drop(ASPECTS), ["title", "review"], config=CONFIG, overall="stars", pretrained=False)


def test_proposed_aspects_are_nouns_and_form_valid_config(cli, reviews, tmp_path):
    reviews.write_csv(tmp_path / "in.csv")
    command = ("aspects", tmp_path / "in.csv", "-o", tmp_path / "aspects.toml", "--text", "review")
    assert cli(*command).returncode == 0
    proposed = read_aspects_file(tmp_path / "aspects.toml").aspects
    for keywords in KEYWORDS.values():
        assert any(len(set(aspect.keywords) & set(keywords)) >= 3 for aspect in proposed)
    assert all(aspect.column is None for aspect in proposed)
    assert not {aspect.name for aspect in proposed} & {"rude", "tasty", "tiny", "lovely", "the"}
    assert "% of the reviews. For example:" in (tmp_path / "aspects.toml").read_text()
    assert "--force" in cli(*command).stderr


def test_propose_rejects_insufficient_text():
    with pytest.raises(AspectraError, match="Found no aspects"):
        propose_aspects(["Nice.", "很好"])


def test_overall_stars_and_keywords_supervise_aspects(overall_rater, unseen):
    assert {aspect.supervision for aspect in overall_rater.aspects} == {"overall stars"}
    assert overall_rater.rating.dev is None
    row = overall_rater.rate(["The staff was delightful. The room was filthy."], evidence=True).row(0, named=True)
    assert row["service_expected"] > row["rooms_expected"]
    assert row["rooms_confidence"] is None
    assert [span["text"] for span in row["rooms_evidence"]] == ["The room was filthy."]
    assert overall_rater.evaluate(unseen).contrast > 60


def test_training_on_rated_picks_improves_model(cli, overall_rater, reviews, unseen, tmp_path):
    overall_rater.save(tmp_path / "model")
    pl.concat([reviews, reviews[:300]]).drop(ASPECTS).write_csv(tmp_path / "in.csv")
    command = ("pick", tmp_path / "model", tmp_path / "in.csv", "-n", 200, "-o", tmp_path / "todo.xlsx")
    assert cli(*command).returncode == 0
    assert "--force" in cli(*command).stderr
    sheet = pl.read_excel(tmp_path / "todo.xlsx", drop_empty_cols=False)
    assert sheet["review"].n_unique() == sheet["food"].null_count() == 200
    sheet.with_columns(reviews[sheet["row"] - 1][list(ASPECTS)]).write_excel(tmp_path / "todo.xlsx")
    assert (
        cli("train", tmp_path / "todo.xlsx", "-o", tmp_path / "improved", "--init", tmp_path / "model").returncode == 0
    )
    improved_rater = Rater.load(tmp_path / "improved")
    assert {aspect.supervision for aspect in improved_rater.aspects} == {"ratings"}
    assert improved_rater.evaluate(unseen, overall=False).mse < overall_rater.evaluate(unseen).mse


def test_pick_skips_rated_reviews(rater, unseen):
    partly_rated = unseen.with_columns(pl.when(pl.col("id") <= "00200").then(pl.col(ASPECTS).fill_null(3)).name.keep())
    assert pick(rater, partly_rated, 50)["row"].min() > 200
    with pytest.raises(AspectraError, match="no review left"):
        pick(rater, partly_rated[:200])


def test_local_sentiment_model_supervises_without_stars(tmp_path):
    """The stub model has fixed weights, and scores a sentence by its positive and negative words."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

    positive_words, negative_words = (
        ["lovely", "delightful", "friendly", "helpful"],
        ["rude", "hostile", "slow", "careless"],
    )
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *positive_words, *negative_words]
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}
    model = BertForSequenceClassification(
        BertConfig(vocab_size=len(words), id2label={0: "NEGATIVE", 1: "POSITIVE"}, **sizes)
    )
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_(name.endswith("LayerNorm.weight"))
        embeddings = model.bert.embeddings.word_embeddings.weight
        (
            embeddings[:5, 2],
            embeddings[:5, 3],
            embeddings[5:9, 0],
            embeddings[5:9, 1],
            embeddings[9:, 0],
            embeddings[9:, 1],
        ) = 1, -1, 1, -1, -1, 1
        attention = model.bert.encoder.layer[0].attention
        for layer in (attention.self.value, attention.output.dense, model.bert.pooler.dense):
            layer.weight.copy_(torch.eye(4))
        model.classifier.weight[1, 0] = 20
    model.save_pretrained(tmp_path)
    BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(tmp_path)

    rater = train(sample_reviews(600)["review"], config=CONFIG, sentiment_model=str(tmp_path), pretrained=False)
    assert {aspect.supervision for aspect in rater.aspects} == {"model-labelled"}
    positive_rating, negative_rating = rater.rate(["The staff was lovely.", "The staff was hostile."])[
        "service_expected"
    ]
    assert positive_rating > negative_rating + 0.2
    with pytest.raises(AspectraError, match=r"Cannot load the model .* `sentiment_model`"):
        train(sample_reviews(60)["review"], config=CONFIG, sentiment_model=str(tmp_path / "config.json" / "none"))


def test_sentiment_classes_are_parsed_by_name():
    assert parse_class_polarities(["positive", "Neutral", "NEG"], "m") == [1, 0, -1]
    np.testing.assert_allclose(parse_class_polarities(["1 star", "2 stars", "3 stars"], "m"), [-1, 0, 1])
    with pytest.raises(AspectraError, match="do not say which is positive"):
        parse_class_polarities(["LABEL_0", "LABEL_1"], "m")
