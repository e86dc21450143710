"""The commands that take `--llm`. The session's model replaces training."""

import json
import zlib

import numpy as np
import polars as pl
import pytest

from aspectra import AspectraError, Rater, analyse_file, evaluate_opinions, train
from aspectra.data.synthetic import ASPECTS, sample_reviews
from aspectra.llm.endpoint import KEY_VARIABLE
from aspectra.schema.opinions import POLARITY_NAMES
from aspectra.workflows.evaluate_opinions import predict_opinions

KEY = "key-0123456789"


def answer_item(item):
    """Calls every sentence praise of the price, which the reviews do not suggest."""
    if isinstance(item, dict):
        return f"Named {zlib.crc32(json.dumps(item).encode()) % 100_000}"
    return [] if item == "The room was fine." else ["price: positive"]


def test_train_learns_llm_labels_below_peoples(cli, server, model, tmp_path):
    server.answer_item = answer_item
    reviews = sample_reviews(150).select("title", review=pl.col("review") + " Write to ann.lee@example.com. Thanks.")
    reviews.write_csv(tmp_path / "reviews.csv")
    label = {"text": "The porter was rude.", "aspect": "service", "polarity": "negative"}
    pl.DataFrame([label]).write_csv(tmp_path / "labels.csv")
    flags = ["--opinions", tmp_path / "labels.csv", "--llm", server.url, "--llm-model", "m", "--llm-budget", 20_000]
    result = cli("train", tmp_path / "reviews.csv", "-o", tmp_path / "model", "--init", model, *flags)
    assert result.returncode == 0, result.stderr
    sentences = [item for request in server.requests for item in request.items]
    assert f"sending {len(sentences)} sentence(s)" in result.stderr
    assert "The LLM's labels rarely match" in result.stderr
    assert len(sentences) == len(set(sentences)) > 100
    assert label["text"] not in sentences
    assert not any("ann" in sentence or "example" in sentence for sentence in sentences)
    rater = Rater.load(tmp_path / "model")
    llm_labels = [{"text": text, "aspect": "price", "polarity": "positive"} for text in sentences]
    assert evaluate_opinions(Rater.load(model), llm_labels).opinion_recall < 30
    assert evaluate_opinions(rater, llm_labels).opinion_recall > 70
    assert evaluate_opinions(rater, [label]).opinion_recall == 100
    assert rater.rating.opinion_validation is None


def test_wrong_key_fails_before_training_and_sends_no_review(server, reviews, monkeypatch):
    monkeypatch.setattr("aspectra.training.rater.train_rater", None)
    server.respond = lambda handler: handler.send_body(401, {})
    with pytest.raises(AspectraError, match=f"Set {KEY_VARIABLE}"):
        train(reviews, "review", ASPECTS, llm=server.url, llm_model="m")
    assert [request.items for request in server.requests] == [["The room was fine."]]


@pytest.fixture
def machine_labels(rater, monkeypatch):
    """The LLM's labels of each correction by `analyse_file`, which neither trains nor corrects."""
    machine_labels = []

    def correct_opinions(rater, *_, **options):
        machine_labels.append(options["machine_labels"])
        return rater

    monkeypatch.setattr("aspectra.workflows.analysis_model.train", lambda *_, **__: rater)
    monkeypatch.setattr("aspectra.workflows.training_corrections.correct_opinions", correct_opinions)
    return machine_labels


def test_analyse_keeps_labels_and_names_but_not_address(server, machine_labels, tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    server.answer_item, llm_options = answer_item, {"llm": server.url, "llm_model": "m", "llm_budget": 30_000}
    reviews = sample_reviews(250).drop("date")
    names = analyse_file(reviews, tmp_path, **llm_options).report.tables["themes"]["name"]
    assert names.str.starts_with("Named").all()
    assert len(names) > 0

    request_count = len(server.requests)
    assert not analyse_file(reviews, tmp_path, **llm_options).was_corrected
    analysis = analyse_file(reviews, tmp_path, retrain=True)
    assert len(server.requests) == request_count
    assert analysis.report.tables["themes"]["name"].equals(names)
    first_labels, second_labels = machine_labels
    assert first_labels.texts == second_labels.texts
    assert second_labels.mask.sum() == second_labels.mask[:, ASPECTS.index("price"), 2].sum() == len(first_labels.texts)
    stored_bytes = b"".join(path.read_bytes() for path in tmp_path.rglob("*.*"))
    assert KEY.encode() not in stored_bytes
    assert server.url.encode() not in stored_bytes


def test_llm_labels_of_edited_aspect_are_left_out(server, machine_labels, tmp_path):
    server.answer_item = lambda item: [] if item == "The room was fine." else ["food: negative", "price: positive"]
    reviews, path = sample_reviews(60), tmp_path / "aspects.toml"
    analyse_file(reviews, tmp_path, quotes=False, date=False, llm=server.url, llm_model="m")
    path.write_text(path.read_text().replace("[aspects.price]", '[aspects.price]\ndescription = "parking fees"'))
    analyse_file(reviews, tmp_path, quotes=False)
    labelled_aspects = [{ASPECTS[index] for index in labels.mask.nonzero()[1]} for labels in machine_labels]
    assert labelled_aspects == [{"food", "price"}, {"food"}]


def test_agreeing_llm_gets_no_warning_and_is_asked_once(cli, server, rater, model, tmp_path, monkeypatch):
    def repeat_opinions(item):
        indices = np.argwhere(predict_opinions(rater, [item])[0])
        return [f"{ASPECTS[aspect]}: {POLARITY_NAMES[polarity]}" for aspect, polarity in indices]

    monkeypatch.setattr("aspectra.workflows.training_corrections.correct_opinions", lambda rater, *_, **__: rater)
    server.answer_item = repeat_opinions
    sample_reviews(10).drop(ASPECTS).write_csv(tmp_path / "reviews.csv")
    flags = ["--init", model, "--llm", server.url, "--llm-model", "m"]
    results = [cli("train", tmp_path / "reviews.csv", "-o", tmp_path / name, *flags) for name in ("a", "b")]
    assert [(result.returncode, "rarely match" in result.stderr) for result in results] == [(0, False)] * 2
    assert f"all {sum(len(request.items) for request in server.requests)} sentence(s) are cached" in results[1].stderr


@pytest.mark.parametrize(("command", "file_name"), [("aspects", "aspects.toml"), ("report", "report.html")])
def test_command_uses_llm_names(cli, server, model, tmp_path, command, file_name):
    server.answer_item = answer_item
    sample_reviews(300).write_csv(tmp_path / "reviews.csv")
    arguments = (
        [model, tmp_path / "reviews.csv"] if command == "report" else [tmp_path / "reviews.csv", "--text=review"]
    )
    result = cli(command, *arguments, "-o", tmp_path / file_name, "--llm", server.url, "--llm-model", "m")
    assert result.returncode == 0, result.stderr
    assert answer_item(server.requests[0].items[0]) in (tmp_path / file_name).read_text()
