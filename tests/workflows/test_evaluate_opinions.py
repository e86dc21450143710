import json
from pathlib import Path

import pytest

from aspectra import Rater, evaluate_opinions
from aspectra.data.synthetic import sample_reviews

SAVED_MODEL = Path(__file__).parents[1] / "saved/format-1/fast"


@pytest.fixture(scope="module")
def labels_path(tmp_path_factory):
    """Labels that equal the saved model's evidence, a sentence without words, and a label of an unknown aspect."""
    rater, texts = Rater.load(SAVED_MODEL), sample_reviews(20)["review"].to_list()
    records = [{"text": "...", "opinions": [{"aspect": "view", "polarity": "positive"}]}]
    for text, row in zip(texts, rater.rate(texts, evidence=True).to_dicts(), strict=True):
        spans = [(aspect.name, span) for aspect in rater.aspects for span in row[f"{aspect.name}_evidence"] or []]
        records.append(
            {"text": text, "opinions": [{"aspect": name, "polarity": span["polarity"]} for name, span in spans]}
        )
    path = tmp_path_factory.mktemp("labels") / "labels.jsonl"
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def test_labels_equal_to_the_evidence_score_100(labels_path):
    evaluation = evaluate_opinions(Rater.load(SAVED_MODEL), labels_path)
    assert evaluation.opinion_f1 == evaluation.complaint_f1 == evaluation.polarity_accuracy == 100
    assert (evaluation.sentences, evaluation.unknown_aspects) == (21, {"view": 1})
    assert sum(scores.opinion_correct for scores in evaluation.aspects.values()) == evaluation.opinion_correct


def test_command_prints_the_same_scores(cli, labels_path):
    result = cli("evaluate", SAVED_MODEL, labels_path, "--opinions", "--json")
    assert json.loads(result.stdout) == evaluate_opinions(Rater.load(SAVED_MODEL), labels_path).model_dump()
    assert "1 label(s) are not scored" in result.stderr
    assert "Scored 21 sentences" in cli("evaluate", SAVED_MODEL, labels_path, "--opinions").stdout
