"""Training under `torchrun`. This file is also the script that `torchrun` launches."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from aspectra import Rater
from aspectra.cli import main
from aspectra.networks.base import StageConfig
from aspectra.training.checkpoints import CheckpointStore
from aspectra.training.context import TrainingContext
from aspectra.training.distributed import ProcessGroup
from aspectra.training.loop import Objective, train_network
from aspectra.training.seeds import Stage


def train_small_network(process_group, checkpoints=None):
    """Train an embedding and a linear layer on a deterministic loss, with an odd batch size. Return the weights."""
    torch.manual_seed(0)
    ids, targets = torch.randint(30, (27, 3)), torch.randn(27, 1)
    torch.manual_seed(process_group.rank)
    network = nn.Sequential(nn.Embedding(30, 4, sparse=True), nn.Flatten(), nn.Linear(12, 1))

    def compute_loss(batch_indices):
        with torch.autocast("cpu", enabled=False):
            return (network(ids[batch_indices]) - targets[batch_indices]).square().mean()

    row_indices = np.arange(27)
    objective = Objective(row_indices, compute_loss, lambda: compute_loss(row_indices).item())
    stage_config = StageConfig(
        epochs=3, batch_size=9, learning_rate=1.0, embedding_learning_rate=0.1, optimizer="adadelta"
    )
    context = TrainingContext(checkpoints=checkpoints, device=torch.device("cpu"), process_group=process_group)
    train_network(network, objective, stage_config, context, Stage("stage", "Stage"))
    return network.state_dict()


@pytest.fixture(scope="module")
def two_process_run(reviews, tmp_path_factory):
    """The working directory and the completed process of a `torchrun` with two workers."""
    directory = tmp_path_factory.mktemp("two_processes")
    reviews.write_csv(directory / "in.csv")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    arguments = ["train", "in.csv", "-o", "model", "--text", "title,review", "--aspects", "rooms,service,food,price"]
    result = subprocess.run(
        [*torchrun, "--nproc-per-node", "2", __file__, *arguments, "--overall", "stars"],
        cwd=directory,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0", "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return directory, result


def test_two_processes_match_single_process_weights(two_process_run):
    directory, _ = two_process_run
    main_weights, worker_weights = (load_file(directory / f"{rank}.safetensors") for rank in range(2))
    torch.testing.assert_close(main_weights, worker_weights, rtol=0, atol=0)
    torch.testing.assert_close(main_weights, dict(train_small_network(ProcessGroup())))
    assert [path.name for path in directory.glob("checkpoints-*")] == ["checkpoints-0"]


def test_two_processes_save_one_model_with_single_process_error(two_process_run, rater, unseen):
    directory, result = two_process_run
    assert (result.stdout.count("Saved the model"), result.stderr.count("Learning from")) == (1, 1)
    assert [path.name for path in directory.glob("*model*")] == ["model"]
    mse = Rater.load(directory / "model").evaluate(unseen, overall=False).mse
    assert mse < 1.1 * rater.evaluate(unseen, overall=False).mse


@pytest.mark.parametrize(
    ("row_count", "target_shard_size", "expected_sizes"),
    [(9, 1, [3, 2, 2, 2]), (2, 1, [1, 1, 0, 0]), (9, 5, [5, 4, 0, 0])],
)
def test_split_batch_covers_each_row_once(row_count, target_shard_size, expected_sizes):
    shards = [ProcessGroup(rank, 4).split_batch(np.arange(row_count), target_shard_size) for rank in range(4)]
    assert [weight * row_count for _, weight in shards] == pytest.approx(expected_sizes)
    assert [index for shard, weight in shards if weight for index in shard] == list(range(row_count))
    assert all(len(shard) for shard, _ in shards)


if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).parents[1] / "short_training.py"))["shorten_opinion_stage"](pytest.MonkeyPatch())
    group = ProcessGroup.from_environment(torch.device("cpu"))
    store = CheckpointStore(Path(f"checkpoints-{group.rank}"), "", interval_seconds=0, is_writer=group.is_main_process)
    save_file(train_small_network(group, store), f"{group.rank}.safetensors")
    main()
