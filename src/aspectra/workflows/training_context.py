"""Set up a training run: its seed, its process group, and the checkpoints beside its output."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from aspectra.atomic_write import is_system_file
from aspectra.errors import AspectraError, translate_memory_errors
from aspectra.persistence.model_directory import check_model_destination
from aspectra.progress import report_info

if TYPE_CHECKING:
    from aspectra.training.checkpoints import CheckpointStore
    from aspectra.training.context import TrainingContext
    from aspectra.training.distributed import ProcessGroup


@contextmanager
def start_training(
    seed: int, output: str | Path | None, resume: bool, inputs: Sequence[object], device: str = "auto"
) -> Iterator["TrainingContext"]:
    """Yield a training context whose checkpoints are deleted once the block succeeds.

    Under `torchrun`, the block must save the model only if `context.process_group.is_main_process`.

    Args:
        seed: The seed of the run.
        output: The model directory, beside which checkpoints are written. None disables checkpoints.
        resume: If True, continue from existing checkpoints; otherwise delete them.
        inputs: Everything else that the result depends on. Only a run with equal inputs can be resumed.
        device: See `select_device`. A run can be resumed on another device.

    Raises:
        AspectraError: `seed` is negative, `device` is unavailable, `output` cannot be replaced, `resume` is set
            without `output`, or the processes have different inputs.
        OutOfMemoryError: An allocation fails in the block. The checkpoints are kept.
    """
    import torch

    from aspectra.training.context import TrainingContext
    from aspectra.training.devices import select_device
    from aspectra.training.distributed import ProcessGroup

    if seed < 0:
        raise AspectraError(f"`seed` is {seed}. Give an integer of 0 or more.", seed=seed)
    torch_device = select_device(device)
    # Seeding, autocast and NCCL act on the current GPU. An index of None leaves CUDA uninitialized.
    with translate_memory_errors(device), torch.accelerator.device_index(torch_device.index):
        group = ProcessGroup.from_environment(torch_device)
        with _open_checkpoints(output, resume, [seed, *inputs], group) as checkpoints:
            yield TrainingContext(seed, checkpoints, torch_device, group)


@contextmanager
def _open_checkpoints(
    output: str | Path | None, resume: bool, inputs: Sequence[object], group: "ProcessGroup"
) -> Iterator["CheckpointStore | None"]:
    """Yield the checkpoint store beside `output`, and delete it once the block succeeds."""
    from aspectra.training.checkpoints import CheckpointStore

    fingerprint = _compute_fingerprint([*inputs, *([group.world_size] if group.world_size > 1 else [])])
    if not group.is_equal_on_all_ranks(int(fingerprint[:12], 16)):
        raise AspectraError(
            "The processes were given different reviews or options. Give each the same command and the same files, "
            "not standard input."
        )
    if output is None:
        if resume:
            raise AspectraError(
                "Checkpoints are stored beside the output, so `resume` needs `output`.", resume=resume, output=output
            )
        yield None
        return

    check_model_destination(output)
    model_directory = Path(output).resolve()
    checkpoint_directory = model_directory.with_name(f"{model_directory.name}.checkpoints")
    if group.is_main_process and not resume:
        _delete_checkpoints(checkpoint_directory)
    elif resume and not any(checkpoint_directory.glob("*.checkpoint")):
        report_info(f"There is no checkpoint in {checkpoint_directory}, so training starts from the beginning.")
    group.wait_for_all()
    yield CheckpointStore(checkpoint_directory, fingerprint, is_writer=group.is_main_process)
    if group.is_main_process:
        _delete_checkpoints(checkpoint_directory)
    group.wait_for_all()


def _compute_fingerprint(inputs: Sequence[object]) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for item in inputs:
        if isinstance(item, pl.DataFrame):
            item = item.hash_rows().to_numpy()
        digest.update(item.tobytes() if isinstance(item, np.ndarray) else repr(item).encode())
    return digest.hexdigest()


def _delete_checkpoints(directory: Path) -> None:
    """Delete complete and partial checkpoints, and `directory` unless it contains other files."""
    for path in (*directory.glob("*.checkpoint"), *directory.glob(".*.checkpoint.*.part")):
        path.unlink(missing_ok=True)  # macOS deletes ._NAME together with NAME
    with suppress(OSError):
        if all(map(is_system_file, entries := list(directory.iterdir()))):
            for path in entries:
                path.unlink()
        directory.rmdir()
