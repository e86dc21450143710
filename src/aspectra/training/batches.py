"""Conversion of packed reviews to network inputs."""

import numpy as np
import torch

from aspectra.networks.base import ModelInputs
from aspectra.text.packing import PackedBatch


def to_model_inputs(packed: PackedBatch, device: torch.device, overall: np.ndarray | None = None) -> ModelInputs:
    """Return `packed` as tensors on `device`. `overall` is as in `ModelInputs`; None gives no review overall stars."""
    return ModelInputs(*(torch.from_numpy(array).to(device) for array in packed.to_model_inputs(overall).values()))
