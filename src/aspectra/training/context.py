"""The seed, device, checkpoint store and process group that all stages of a training run share."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import torch

from aspectra.training.checkpoints import CheckpointStore
from aspectra.training.devices import select_device
from aspectra.training.distributed import ProcessGroup


@dataclass(frozen=True)
class TrainingContext:
    """The environment of one training run.

    Attributes:
        seed: The root of every random stream.
        checkpoints: Where stages save and restore their state; None disables checkpoints.
        device: The device that networks train on. The default is a GPU if there is one.
        process_group: The processes that train the model together.
    """

    seed: int = 0
    checkpoints: CheckpointStore | None = None
    device: torch.device = field(default_factory=select_device)
    process_group: ProcessGroup = field(default_factory=ProcessGroup)

    def create_rng(self, seed_key: str, *indices: int) -> np.random.Generator:
        """Return a generator that depends only on the seed and the arguments, so a resumed run draws the same values.

        Args:
            seed_key: Names the random stream; see `SeedKey`.
            *indices: Select a substream, such as an epoch and a batch.
        """
        return np.random.default_rng([self.seed, zlib.crc32(seed_key.encode()), *indices])

    @contextmanager
    def seed_torch(self, seed_key: str, *indices: int) -> Iterator[None]:
        """Seed PyTorch's global generators from `seed_key` and `indices`, and restore their state after the block."""
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            torch_seed = int(self.create_rng(seed_key, *indices).integers(2**62))
            torch.default_generator.manual_seed(torch_seed)
            if self.device.type == "cuda":
                torch.cuda.manual_seed(torch_seed)
            yield

    def enable_autocast(self) -> torch.autocast:
        """Return a context manager that computes in bfloat16 where that is faster than float32.

        It is slower where it is emulated, and on Intel processors without AMX.
        """
        if self.device.type == "cuda":
            is_faster = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            cpu = torch.cpu.get_capabilities()
            is_faster = bool(cpu.get("amx_bf16") or (cpu.get("avx512_bf16") and "Intel" not in cpu["cpu_name"]))
        return torch.autocast(self.device.type, torch.bfloat16, enabled=is_faster)
