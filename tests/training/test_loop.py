import numpy as np
import pytest
import torch
from torch import nn

from aspectra.errors import AspectraError
from aspectra.networks.base import StageConfig
from aspectra.training.checkpoints import CheckpointStore
from aspectra.training.context import TrainingContext
from aspectra.training.loop import Objective, train_network
from aspectra.training.seeds import Stage


def train_linear_layer(stage, checkpoints=None, layer_name="linear"):
    """Train a layer whose result depends on both the batch order and dropout, and return its weight."""
    torch.manual_seed(0)
    inputs, targets = torch.randn(20, 4), torch.randn(20, 1)
    layer = nn.Linear(4, 1)

    def compute_loss(batch_indices):
        return (layer(nn.functional.dropout(inputs[batch_indices])) - targets[batch_indices]).square().mean()

    stage_config = StageConfig(epochs=2, batch_size=5, learning_rate=0.1, embedding_learning_rate=0)
    context = TrainingContext(checkpoints=checkpoints, device=torch.device("cpu"))
    network = nn.ModuleDict({layer_name: layer})
    train_network(network, Objective(np.arange(20), compute_loss), stage_config, context, stage)
    return layer.weight


def test_weights_depend_on_seed_key_and_not_on_stage_name():
    expected = train_linear_layer(Stage("key", "Name"))
    assert torch.equal(train_linear_layer(Stage("key", "Other name")), expected)
    assert not torch.equal(train_linear_layer(Stage("other key", "Name")), expected)


def test_checkpoint_is_named_by_seed_key(tmp_path):
    train_linear_layer(Stage("seed key", "Name"), CheckpointStore(tmp_path, "", interval_seconds=0))
    assert [path.name for path in tmp_path.iterdir()] == ["seed-key.checkpoint"]


def test_checkpoint_with_other_weight_names_is_rejected(tmp_path):
    stage, checkpoints = Stage("key", "Name"), CheckpointStore(tmp_path, "", interval_seconds=0)
    expected = train_linear_layer(stage, checkpoints)
    assert torch.equal(train_linear_layer(stage, checkpoints), expected)
    with pytest.raises(AspectraError, match="weights do not match the network"):
        train_linear_layer(stage, checkpoints, layer_name="renamed")
