"""Resolve the `device` parameter to the device that this process trains on."""

import os
import re

import torch

from aspectra.errors import AspectraError

_DEVICE_PATTERN = re.compile(r"auto|cpu|cuda(?::([0-9]+))?")


def select_device(device: str = "auto") -> torch.device:
    """Return the device to train on. Under `torchrun`, each process on a machine gets a GPU of its own.

    Args:
        device: "cpu", "cuda", "cuda:N" for the GPU with index N, or "auto" for "cuda" if there is a GPU.

    Raises:
        AspectraError: `device` is invalid, that GPU does not exist, or there are more processes than GPUs.
    """
    name = str(device).strip().lower()  # also accepts a torch.device
    if not (match := _DEVICE_PATTERN.fullmatch(name)):
        raise AspectraError(f"`device` is {device!r}. Choose from: auto, cpu, cuda, cuda:N.", device=device)
    gpu_count = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if not gpu_count:
        if name.startswith("cuda"):
            cause = "PyTorch finds no GPU" if torch.backends.cuda.is_built() else "this PyTorch is built without CUDA"
            raise AspectraError(f"`device` is {name!r}, but {cause}. Use `device='cpu'`.", device=device)
        return torch.device("cpu")

    is_torchrun = "TORCHELASTIC_RUN_ID" in os.environ
    process_count = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if is_torchrun else 1
    if process_count > gpu_count:
        raise AspectraError(
            f"torchrun started {process_count} processes on a machine with {gpu_count} GPU(s), and each needs its "
            f"own. Give torchrun --nproc-per-node {gpu_count}, or use `device='cpu'`.",
            device=device,
        )
    if match[1] is None:
        return torch.device("cuda", int(os.environ["LOCAL_RANK"]) if is_torchrun else torch.cuda.current_device())
    if process_count > 1:
        raise AspectraError(
            f"`device` is {name!r}, but each of torchrun's {process_count} processes needs its own GPU. "
            "Use `device='cuda'`, and select the GPUs with CUDA_VISIBLE_DEVICES.",
            device=device,
        )
    if int(match[1]) >= gpu_count:
        available_devices = ", ".join(f"cuda:{index}" for index in range(gpu_count))
        raise AspectraError(f"`device` is {name!r}, but this machine has only {available_devices}.", device=device)
    return torch.device("cuda", int(match[1]))
