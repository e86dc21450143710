import polars as pl
import pytest

from aspectra.data import open_table
from aspectra.errors import CancelledError
from aspectra.inference.batching import iter_text_batches
from aspectra.progress import ProgressCallback, set_callback


class RecordingCallback(ProgressCallback):
    def __init__(self, max_event_count=100):
        self.events = []
        self.max_event_count = max_event_count

    def on_stage_start(self, stage, total, completed):
        self.events.append((stage, total))

    def on_steps(self, stage, count):
        self.events.append(count)

    def on_stage_end(self, stage):
        self.events.append("end")

    def is_cancelled(self):
        return len(self.events) >= self.max_event_count


@pytest.fixture
def table(monkeypatch):
    monkeypatch.setattr("aspectra.data.table.BATCH_ROWS", 2)
    return open_table(pl.DataFrame({"id": range(5), "review": list("abcde"), "stars": 3}))


@pytest.mark.parametrize(
    ("extra_columns", "expected_columns"),
    [((), ["review"]), (["stars"], ["review", "stars"]), (None, ["id", "review", "stars"])],
)
def test_batches_have_the_requested_columns_and_their_first_row(table, extra_columns, expected_columns):
    batches = list(iter_text_batches(table, ["review"], extra_columns=extra_columns))
    assert [(batch.first_row, batch.texts.rows()[0]) for batch in batches] == [(0, ("a",)), (2, ("c",)), (4, ("e",))]
    assert batches[0].rows.frame.columns == expected_columns


@pytest.mark.parametrize(("stage", "expected_events"), [("Rating", [("Rating", 5), 2, 2, 1, "end"]), (None, [])])
def test_progress_is_reported_only_for_a_stage(table, stage, expected_events):
    callback = RecordingCallback()
    with set_callback(callback):
        list(iter_text_batches(table, ["review"], stage=stage))
    assert callback.events == expected_events


def test_callback_cancels_between_batches(table):
    callback = RecordingCallback(max_event_count=2)
    with set_callback(callback), pytest.raises(CancelledError):
        list(iter_text_batches(table, ["review"], stage="Rating"))
    assert callback.events == [("Rating", 5), 2, "end"]
