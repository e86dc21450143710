"""Checkpoints of training stages, stored as safetensors files."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from aspectra.atomic_write import write_atomically
from aspectra.errors import AspectraError

# Keys in a checkpoint file's header.
_FINGERPRINT_KEY = "fingerprint"
_METADATA_KEY = "facts"


class Checkpoint(NamedTuple):
    """The saved state of one stage."""

    tensors: dict[str, Tensor]
    metadata: dict[str, Any]  # JSON values


@dataclass(frozen=True)
class CheckpointStore:
    """A directory with the latest checkpoint of each stage.

    Attributes:
        directory: Holds one file for each stage.
        fingerprint: A hash of the run's data and settings. Checkpoints with another fingerprint are rejected.
        interval_seconds: The minimum training time between two checkpoints.
        is_writer: If False, `save` does nothing. Of several processes, only the main one writes.
    """

    directory: Path
    fingerprint: str
    interval_seconds: float = 30.0
    is_writer: bool = True

    def save(self, key: str, tensors: dict[str, Tensor], metadata: dict[str, Any]) -> None:
        """Atomically replace the checkpoint of the stage with seed key `key` by `tensors` and JSON `metadata`."""
        if not self.is_writer:
            return
        header = {_FINGERPRINT_KEY: self.fingerprint, _METADATA_KEY: json.dumps(metadata)}
        contiguous_tensors = {name: tensor.contiguous() for name, tensor in tensors.items()}
        with write_atomically(self._get_path(key)) as temporary_path:
            temporary_path.write_bytes(safetensors.torch.save(contiguous_tensors, header))

    def load(self, key: str) -> Checkpoint | None:
        """Return the checkpoint of the stage with seed key `key`, or None if there is none.

        Raises:
            AspectraError: The file is damaged, or has another run's fingerprint.
        """
        path = self._get_path(key)
        if not path.exists():
            return None
        try:
            with safe_open(path, "pt") as file:
                header = file.metadata() or {}
                if header.get(_FINGERPRINT_KEY) != self.fingerprint:
                    raise AspectraError(
                        f"The checkpoint in {self.directory} is from a run with other data or settings. "
                        "Repeat that run with `resume=True`, or leave out `resume` to start again.",
                        resume=True,
                    )
                # A tensor that is not copied keeps the file mapped, and Windows cannot replace or delete a mapped file.
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
                return Checkpoint(tensors, json.loads(header[_METADATA_KEY]))
        except SafetensorError as error:
            raise AspectraError(
                f"The checkpoint {path} is damaged. Leave out `resume` to start again.", resume=True
            ) from error

    def _get_path(self, key: str) -> Path:
        return self.directory / f"{key.replace(' ', '-')}.checkpoint"
