"""The `callback` parameter of the public workflows."""

from collections import Counter

import polars as pl
import pytest

from aspectra import CancelledError, ProgressCallback, analyse, pick, propose_aspects, train, train_vectors
from aspectra.data.synthetic import ASPECTS
from aspectra.progress import get_callback


class RecordingCallback(ProgressCallback):
    """Records every event, and cancels after the first step of `cancel_stage`."""

    def __init__(self, cancel_stage=None):
        self.cancel_stage = cancel_stage
        self.started_stages, self.ended_stages, self.infos, self.warnings = [], [], [], []
        self.totals, self.step_counts = {}, Counter()

    def on_stage_start(self, stage, total, completed):
        self.started_stages.append(stage)
        self.totals[stage] = total

    def on_steps(self, stage, count):
        self.step_counts[stage] += count

    def on_stage_end(self, stage):
        self.ended_stages.append(stage)

    def on_info(self, message):
        self.infos.append(message)

    def on_warning(self, message):
        self.warnings.append(message)

    def is_cancelled(self):
        return self.step_counts[self.cancel_stage] > 0


class CancellingCallback(ProgressCallback):
    def is_cancelled(self):
        return True


def test_train_reports_stages_and_messages_only_to_callback(reviews, unseen, caplog):
    caplog.set_level("INFO", "aspectra")
    callback, dev = RecordingCallback(), pl.concat([unseen[:40], reviews[:5]])
    train(reviews[:100], "review", ASPECTS, dev=dev, epochs=1, teacher=False, callback=callback)
    assert {"Vectors", "Ratings"} <= set(callback.started_stages)
    assert sorted(callback.ended_stages) == sorted(callback.started_stages)
    assert callback.step_counts["Ratings"] == callback.totals["Ratings"] > 0
    assert any("5 dev review(s) are also rated" in warning.text for warning in callback.warnings)
    assert any("Learning from 100 reviews" in info.text for info in callback.infos)
    assert not [record for record in caplog.records if record.name == "aspectra"]
    assert get_callback() is not callback


def test_analyse_reports_row_count_and_message_parameters(rater, unseen):
    callback = RecordingCallback()
    analyse(rater, unseen.drop("stars"), quotes=False, callback=callback)
    assert callback.step_counts["Rating"] == callback.totals["Rating"] == len(unseen)
    assert {"overall": None} in [info.parameters for info in callback.infos]


def test_pick_warns_of_too_few_reviews(rater, unseen):
    callback = RecordingCallback()
    selected = pick(rater, unseen[:10].drop(ASPECTS), 50, callback=callback)
    (warning,) = callback.warnings
    assert warning.text.startswith(f"Only {len(selected)} review(s)")


def test_cancelling_during_training_ends_stage_and_writes_no_model(reviews, tmp_path):
    callback = RecordingCallback(cancel_stage="Ratings")
    with pytest.raises(CancelledError, match="Ratings"):
        train(reviews[:100], "review", ASPECTS, teacher=False, output=tmp_path / "model", callback=callback)
    assert callback.step_counts["Ratings"] < callback.totals["Ratings"]
    assert sorted(callback.ended_stages) == sorted(callback.started_stages)
    assert not (tmp_path / "model").exists()
    assert get_callback() is not callback


@pytest.mark.parametrize("workflow", [train_vectors, propose_aspects])
def test_text_workflow_can_be_cancelled(reviews, workflow):
    with pytest.raises(CancelledError):
        workflow(reviews, "review", callback=CancellingCallback())


@pytest.mark.parametrize("workflow", [analyse, pick])
def test_rater_workflow_can_be_cancelled(rater, unseen, workflow):
    with pytest.raises(CancelledError):
        workflow(rater, unseen.drop(ASPECTS), callback=CancellingCallback())
