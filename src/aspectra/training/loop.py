"""The training loop that every network and stage shares."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor, nn

from aspectra.errors import AspectraError
from aspectra.networks.base import StageConfig
from aspectra.progress import logger, report_info, track_stage
from aspectra.training.checkpoints import Checkpoint
from aspectra.training.context import TrainingContext
from aspectra.training.optimizers import create_optimizers
from aspectra.training.seeds import SeedKey, Stage

_WARMUP_FRACTION = 0.02  # of a stage's steps
_TIMING_BATCH_COUNT = 7  # batches run to estimate a stage's duration; the first is an untimed warm-up


@dataclass(frozen=True)
class Objective:
    """What a stage minimizes.

    Attributes:
        row_indices: The training examples of one epoch.
        compute_loss: Returns the loss of a batch of `row_indices`.
        compute_dev_loss: Returns the dev loss. If given, training may stop early, and keeps its best epoch.
        is_contrastive: Whether the loss compares the reviews of a batch, so that each process needs a full batch.
    """

    row_indices: np.ndarray
    compute_loss: Callable[[np.ndarray], Tensor]
    compute_dev_loss: Callable[[], float] | None = None
    is_contrastive: bool = False


@dataclass
class StageProgress:
    """The progress of a stage. The field names are stored in checkpoints."""

    step: int = 0
    seconds: float = 0.0
    best_loss: float = math.inf
    best_epoch: int = 0
    finished: bool = False


def train_network(
    network: nn.Module, objective: Objective, stage_config: StageConfig, context: TrainingContext, stage: Stage
) -> StageProgress:
    """Train a network in place for one stage, resuming from the stage's checkpoint if there is one.

    Args:
        network: Is moved to the context's device, and left in evaluation mode.
        objective: The examples and their loss.
        stage_config: The epochs, batch size and optimizer settings.
        context: The training run.
        stage: The stage's seed key and displayed name.

    Returns:
        The stage's final progress.

    Raises:
        AspectraError: The checkpoint is unusable, or differs between processes.
        CancelledError: The progress callback asked to stop.
    """
    checkpoints, process_group = context.checkpoints, context.process_group
    network.to(context.device)
    state = _TrainerState(network, create_optimizers(network, stage_config))
    if checkpoints and (checkpoint := checkpoints.load(stage.seed_key)):
        state.restore(checkpoint)
    progress = state.progress
    if not process_group.is_equal_on_all_ranks(progress.step):
        raise AspectraError(
            "The processes do not see the same checkpoints. Put the output in a directory that all of them share."
        )
    process_group.broadcast_weights(network)

    global_batch_size = stage_config.batch_size * (process_group.world_size if objective.is_contrastive else 1)
    target_shard_size = stage_config.batch_size if objective.is_contrastive else 1
    steps_per_epoch = math.ceil(len(objective.row_indices) / global_batch_size)
    total_steps = stage_config.epochs * steps_per_epoch
    progress.finished |= progress.step >= total_steps
    if hasattr(network, "pretrained") and not progress.step and not progress.finished:
        batch_count = total_steps / process_group.world_size
        _report_estimated_duration(network, objective, stage_config.batch_size, batch_count, context)

    start_time = time.monotonic() - progress.seconds
    last_checkpoint_seconds = progress.seconds
    epoch_batches: list[np.ndarray] = []
    with track_stage(stage.name, total_steps, progress.step) as report_steps:
        while not progress.finished:
            epoch, batch_index = divmod(progress.step, steps_per_epoch)
            if batch_index == 0 or not epoch_batches:
                shuffled_indices = context.create_rng(stage.seed_key, epoch).permutation(objective.row_indices)
                epoch_batches = np.array_split(shuffled_indices, steps_per_epoch)
                network.train()

            shard, loss_weight = process_group.split_batch(epoch_batches[batch_index], target_shard_size)
            shard_index = batch_index + steps_per_epoch * process_group.rank
            with context.seed_torch(stage.seed_key, epoch, shard_index), context.enable_autocast():
                loss = objective.compute_loss(shard)
            (loss * loss_weight).backward()
            process_group.sum_gradients(network.parameters())
            state.apply_gradients(_compute_learning_rate_factor(stage_config, progress.step, total_steps))
            report_steps(1)
            progress.finished = progress.step == total_steps

            if objective.compute_dev_loss and batch_index + 1 == steps_per_epoch:
                network.eval()
                with torch.no_grad(), context.enable_autocast():
                    # All processes use the main one's loss, so that they stop at the same epoch.
                    dev_loss = process_group.gather_values(objective.compute_dev_loss())[0]
                state.record_dev_loss(dev_loss, epoch + 1, stage_config.early_stopping_epochs)

            progress.seconds = time.monotonic() - start_time
            # A finished stage is saved unless all of it took less than one interval.
            elapsed_seconds = progress.seconds - (0 if progress.finished else last_checkpoint_seconds)
            if checkpoints and elapsed_seconds >= checkpoints.interval_seconds:
                checkpoints.save(stage.seed_key, state.collect_tensors(), asdict(progress))
                last_checkpoint_seconds = progress.seconds

    if state.best_weights:
        network.load_state_dict(state.best_weights, strict=False)
    network.eval()
    best_epoch_note = f", kept epoch {progress.best_epoch}" if state.best_weights else ""
    epoch_count = progress.step // steps_per_epoch
    report_info(f"{stage.name}: {epoch_count} epochs in {progress.seconds:.0f} s{best_epoch_note}.")
    return progress


def _report_estimated_duration(
    network: nn.Module, objective: Objective, batch_size: int, batch_count: float, context: TrainingContext
) -> None:
    """Report how long `batch_count` batches will take, by timing a few that do not update the weights."""
    end_times = []
    for batch_index in range(_TIMING_BATCH_COUNT):
        rng = context.create_rng(SeedKey.DURATION_ESTIMATE, batch_index)
        with context.seed_torch(SeedKey.DURATION_ESTIMATE), context.enable_autocast():
            loss = objective.compute_loss(rng.choice(objective.row_indices, batch_size))
        loss.backward()
        loss.item()  # synchronizes with the GPU
        end_times.append(time.monotonic())
    network.zero_grad()
    minutes = np.diff(end_times).mean() * batch_count / 60
    report_info(f"Training will take about {math.ceil(minutes):,} minute(s) on the {context.device.type.upper()}.")


def _compute_learning_rate_factor(stage_config: StageConfig, step: int, total_steps: int) -> float:
    """Return the schedule's multiplier at `step`: linear warm-up, then linear decay. Adadelta's is constant."""
    if stage_config.optimizer == "adadelta":
        return 1.0
    return min(1.0, (step + 1) / (_WARMUP_FRACTION * total_steps)) * (1 - step / total_steps)


class _TrainerState:
    """Everything that changes during a stage, and so everything that a checkpoint holds."""

    def __init__(self, network: nn.Module, optimizers: list[torch.optim.Optimizer]) -> None:
        self.network = network
        self.optimizers = optimizers
        self.progress = StageProgress()
        self.best_weights: dict[str, Tensor] = {}

    def apply_gradients(self, learning_rate_factor: float) -> None:
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * learning_rate_factor
            optimizer.step()
            optimizer.zero_grad()
        self.progress.step += 1

    def record_dev_loss(self, dev_loss: float, epoch: int, early_stopping_epochs: int) -> None:
        """Keep the weights if `dev_loss` is the best so far; finish after `early_stopping_epochs` without a best."""
        progress = self.progress
        logger.debug(f"Epoch {epoch}: dev loss {dev_loss:.4f}.")
        if dev_loss < progress.best_loss:
            progress.best_loss, progress.best_epoch = dev_loss, epoch
            self.best_weights = {name: tensor.clone() for name, tensor in self._get_unfrozen_weights().items()}
        progress.finished |= epoch - progress.best_epoch >= early_stopping_epochs

    def collect_tensors(self) -> dict[str, Tensor]:
        """Return all tensors by "GROUP/NAME". An optimizer's groups are "OPTIMIZER_INDEX:PARAMETER_INDEX"."""
        groups = {"network": self._get_unfrozen_weights(), "best": self.best_weights}
        for optimizer_index, optimizer in enumerate(self.optimizers):
            for parameter_index, tensors in optimizer.state_dict()["state"].items():
                groups[f"{optimizer_index}:{parameter_index}"] = tensors
        return {f"{group}/{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()}

    def restore(self, checkpoint: Checkpoint) -> None:
        """Load a `checkpoint` whose tensors came from `collect_tensors`."""
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in checkpoint.tensors.items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = tensor
        weights = groups.pop("network")
        # Frozen weights are not saved, so loading is not strict, and would skip a renamed weight silently.
        if weights.keys() != self._get_unfrozen_weights().keys():
            raise AspectraError(
                "The checkpoint's weights do not match the network, so another version of Aspectra may have written "
                "it. Leave out `resume` to start again.",
                resume=True,
            )
        self.network.load_state_dict(weights, strict=False)
        self.best_weights = groups.pop("best", {})
        for optimizer_index, optimizer in enumerate(self.optimizers):
            prefix = f"{optimizer_index}:"
            optimizer_state = {
                int(group.removeprefix(prefix)): tensors
                for group, tensors in groups.items()
                if group.startswith(prefix)
            }
            optimizer.load_state_dict(optimizer.state_dict() | {"state": optimizer_state})
        self.progress = StageProgress(**checkpoint.metadata)

    def _get_unfrozen_weights(self) -> dict[str, Tensor]:
        frozen_names = {name for name, parameter in self.network.named_parameters() if not parameter.requires_grad}
        return {name: tensor for name, tensor in self.network.state_dict().items() if name not in frozen_names}
