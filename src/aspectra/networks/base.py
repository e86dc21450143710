"""The interface between networks and the training loop and exporter, and shared pooling operations."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import torch
from pydantic import BaseModel, ConfigDict, ValidationError
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import wrap_torch_function

from aspectra.errors import AspectraError
from aspectra.persistence import keys
from aspectra.schema.packing import Packing

# Stands in for negative infinity before a softmax, sigmoid or ReLU. It is finite in half precision.
MASK_VALUE = -1e4

is_tracing = ContextVar("is_tracing", default=False)  # True while `training.tracing` records a forward pass


class NetworkSettings(BaseModel):
    """A network's hyperparameters. The field names are user-facing, and are stored in the manifest."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> Self:
        """Return the validated `settings`, with defaults for the omitted names.

        Raises:
            AspectraError: A name is unknown, or a value is invalid.
        """
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            detail = error.errors()[0]
            name = detail["loc"][0]
            reason = detail["msg"]
            if name not in cls.model_fields:
                reason = f"The network's settings are: {', '.join(cls.model_fields)}"
            raise AspectraError(f"Cannot set {name} to {detail['input']!r}. {reason}.") from error


@dataclass(frozen=True)
class StageConfig:
    """The optimization hyperparameters of one training stage."""

    epochs: int
    batch_size: int
    learning_rate: float  # for dense parameters
    embedding_learning_rate: float  # for sparse embedding tables
    weight_decay: float = 0.0
    optimizer: Literal["muon", "adadelta"] = "muon"
    pretrained_learning_rate: float = 0.0  # for the parameters of a network's `pretrained` submodule
    early_stopping_epochs: int = 3  # stop after this many epochs without a lower dev loss


class ModelInputs(NamedTuple):
    """A `PackedBatch` as tensors. The fields are in the order of the ONNX input names in `text.packing`."""

    ids: Tensor  # (blocks, block_size), or (blocks, block_size, 3) for a network that uses n-grams
    column_indices: Tensor  # (blocks, block_size)
    block_to_unit: Tensor  # (blocks,)
    unit_to_review: Tensor  # (units,)
    overall: Tensor  # (reviews,) the overall rating's level index plus 1; 0 if it is missing
    # Only for a packing with `clause_alignment`:
    clause_numbers: Tensor | None = None  # (blocks, block_size) the index of each token's clause plus 1; 0 for padding
    continues_sentence: Tensor | None = None  # (clauses,) 1 if the clause is in the sentence of the one before
    clause_to_review: Tensor | None = None  # (clauses,)


class Network(nn.Module):
    """A module that takes `ModelInputs`. Embeddings created with `sparse=True` are updated row by row.

    Attributes:
        name: The network's user-facing name, which the manifest stores.
        settings_class: The type of `settings`.
        packing: The batch layout that the network requires.
        uses_ngrams: If True, the input ids are n-gram rows instead of token ids.
        is_traceable: If True, `training.tracing` can convert the network, which is much faster than PyTorch's exporter.
        stored_weight_keys: The key in saved weights for each attribute path. An entry also applies to the paths
            below it, and the longest match is used. The values are part of the file format, so a renamed attribute
            keeps its value. A path without an entry is its own key.
    """

    name: ClassVar[str]
    settings_class: ClassVar[type[NetworkSettings]]
    packing: Packing
    uses_ngrams: ClassVar[bool] = False
    is_traceable: ClassVar[bool] = False
    stored_weight_keys: ClassVar[Mapping[str, str]] = {}
    settings: Any

    def get_stage_config(self, review_count: int) -> StageConfig:
        """Return the hyperparameters for training on `review_count` reviews."""
        raise NotImplementedError

    def compute_outputs(self, inputs: ModelInputs) -> dict[str, Tensor]:
        """Return the exported graph's outputs for `inputs`, by ONNX output name."""
        raise NotImplementedError

    def export_weights(self) -> dict[str, Tensor]:
        """Return the parameters and persistent buffers as contiguous tensors, by stored key."""
        return {self._get_stored_key(path): tensor.contiguous() for path, tensor in self.state_dict().items()}

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        """Copy saved weights into the network.

        Args:
            weights: Tensors by stored key, as from `export_weights`; other keys are ignored. If a tensor has more or
                fewer rows than the network's, as after a vocabulary change, only the shared rows are copied.

        Raises:
            KeyError: `weights` lacks one of the network's stored keys.
        """
        for path, tensor in self.state_dict().items():
            stored_tensor = weights[self._get_stored_key(path)]
            tensor[: len(stored_tensor)] = stored_tensor[: len(tensor)]

    def _get_stored_key(self, path: str) -> str:
        prefix = path
        while prefix:
            if prefix in self.stored_weight_keys:
                return self.stored_weight_keys[prefix] + path.removeprefix(prefix)
            prefix = prefix.rpartition(".")[0]
        return path


class VectorNetwork(Network):
    """A self-supervised network whose `forward` returns (reviews, dimensions) vectors."""

    def compute_outputs(self, inputs: ModelInputs) -> dict[str, Tensor]:
        return {keys.VECTORS_OUTPUT: self(inputs)}

    def compute_loss(self, inputs: ModelInputs) -> Tensor:
        """Return the scalar training loss for `inputs`."""
        raise NotImplementedError


def cast_to_autocast_dtype(values: Tensor) -> Tensor:
    """Return `values` in the autocast dtype, if enabled, so that operations between matrix products use it too."""
    device_type = values.device.type
    return values.to(torch.get_autocast_dtype(device_type)) if torch.is_autocast_enabled(device_type) else values


@wrap_torch_function(lambda rows, *_: (rows,))  # `training.tracing` converts it as one operation
def convolve_rows(rows: Tensor, weight: Tensor, bias: Tensor, dilation: int) -> Tensor:
    """Apply a linear layer and a ReLU to each of (positions, width) `rows` and those `dilation` before and after it."""
    padded = F.pad(rows, (0, 0, dilation, dilation))
    return F.linear(torch.cat([padded[: -2 * dilation], rows, padded[2 * dilation :]], 1), weight, bias).relu()


@wrap_torch_function(lambda values, *_: (values,))
def segment_sum(values: Tensor, segment_ids: Tensor, segment_count: int) -> Tensor:
    """Sum the rows of `values` that have equal `segment_ids`: (rows, ...) -> (`segment_count`, ...)."""
    return values.new_zeros((segment_count, *values.shape[1:])).index_add(0, segment_ids, values)


def segment_mean(values: Tensor, segment_ids: Tensor, segment_count: int) -> Tensor:
    """Average the rows of `values` that have equal `segment_ids`: (rows, width) -> (`segment_count`, width)."""
    sums = segment_sum(values, segment_ids, segment_count)
    return sums / segment_sum(torch.ones_like(values[:, :1]), segment_ids, segment_count)
