import pickle

import pytest

from aspectra.data import open_table
from aspectra.distributed.shards import MODEL_DIRECTORY_NAME, Shard, ShardTask
from aspectra.workflows.rate import rate_file


@pytest.fixture
def input_path(unseen, tmp_path):
    """A file whose row 250 has overall stars outside the scale."""
    path = tmp_path / "in.parquet"
    unseen.with_columns(stars=unseen["stars"].clone().scatter(249, 9)).write_parquet(path)
    return path


@pytest.fixture
def task(rater, input_path, tmp_path):
    rater.save(tmp_path / MODEL_DIRECTORY_NAME)
    return ShardTask(rate_file, type(rater), open_table(input_path).schema, tmp_path)


def test_error_names_the_row_in_the_file_and_survives_pickling(task, input_path):
    result = task.process_shard(Shard(2, str(input_path), 200, 300))
    assert "in.parquet, row 250, column 'stars'" in str(result.error)
    assert result.error.parameters
    assert pickle.loads(pickle.dumps(result)).error.message == result.error.message


def test_unmounted_input_is_an_error(task, tmp_path):
    assert "cannot access" in str(task.process_shard(Shard(3, str(tmp_path / "unmounted"), 0, 1)).error)
