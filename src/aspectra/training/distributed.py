"""Data-parallel training under `torchrun`: the processes split each batch and sum their gradients.

DistributedDataParallel is not used, because it requires every loss to come through `forward`, and NCCL cannot reduce
the sparse gradients of embedding tables.
"""

import atexit
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch import distributed as dist

Result = TypeVar("Result")


@dataclass(frozen=True)
class ProcessGroup:
    """This process's `rank` among the `world_size` processes that train one model.

    Every process must call the collective methods in the same order.
    """

    rank: int = 0
    world_size: int = 1

    @classmethod
    def from_environment(cls, device: torch.device) -> "ProcessGroup":
        """Join the group that `torchrun` started, to train on `device`; without `torchrun`, return a group of one."""
        if not dist.is_torchelastic_launched():
            return cls()
        if not dist.is_initialized():
            dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
            atexit.register(dist.destroy_process_group)
        return cls(dist.get_rank(), dist.get_world_size())

    @property
    def is_main_process(self) -> bool:
        """Whether this is the one process that writes checkpoints and the model."""
        return self.rank == 0

    def split_batch(self, row_indices: np.ndarray, target_shard_size: int) -> tuple[np.ndarray, float]:
        """Select this process's shard of a batch.

        Args:
            row_indices: The batch.
            target_shard_size: The batch is split into no more shards than are needed at this many rows each.

        Returns:
            The shard and the weight of its loss. A process without a shard repeats the first with weight 0, so that
            it has gradients to contribute to the sum.
        """
        shard_count = min(self.world_size, math.ceil(len(row_indices) / target_shard_size))
        shards = np.array_split(row_indices, shard_count)
        if self.rank >= shard_count:
            return shards[0], 0.0
        return shards[self.rank], len(shards[self.rank]) / len(row_indices)

    def sum_gradients(self, parameters: Iterable[Tensor]) -> None:
        """Replace the gradient of each of `parameters` by its sum over all processes."""
        if self.world_size == 1:
            return
        dense_gradients = []
        for parameter in parameters:
            if parameter.grad is None:
                continue
            if parameter.grad.is_sparse:
                sparse_gradient = parameter.grad.coalesce().cpu()
                dist.all_reduce(sparse_gradient)
                parameter.grad = sparse_gradient.to(parameter.device)
            else:
                dense_gradients.append(parameter.grad)
        if dense_gradients:
            buffer = torch.cat([gradient.flatten() for gradient in dense_gradients])
            dist.all_reduce(buffer)
            totals = buffer.split([gradient.numel() for gradient in dense_gradients])
            for gradient, total in zip(dense_gradients, totals, strict=True):
                gradient.copy_(total.view_as(gradient))

    def broadcast_weights(self, network: nn.Module) -> None:
        """Copy the main process's weights of `network` to the others, whose hardware may have rounded differently."""
        if self.world_size > 1:
            for tensor in network.state_dict().values():
                dist.broadcast(tensor, 0)

    def run_on_main_process(self, function: Callable[[], Result]) -> Result:
        """Call `function` on the main process alone, and return its result on all. Devices may round differently."""
        results = [function() if self.is_main_process else None]
        if self.world_size > 1:
            dist.broadcast_object_list(results, 0, device=torch.device("cpu"))
        return cast(Result, results[0])

    def gather_values(self, value: float) -> list[float]:
        """Return every process's `value`, in order of rank."""
        values = torch.zeros(self.world_size, dtype=torch.float64)
        values[self.rank] = value
        if self.world_size > 1:
            dist.all_reduce(values)
        return values.tolist()

    def wait_for_all(self) -> None:
        """Block until every process has made this call."""
        self.gather_values(0)

    def is_equal_on_all_ranks(self, value: float) -> bool:
        """Return whether every process passed the same `value`."""
        return len(set(self.gather_values(value))) == 1
