"""The optimizers, and the assignment of a network's parameters to them."""

from typing import Any

import torch
from torch import Tensor, nn

from aspectra.networks.base import StageConfig

_ADAGRAD_EPSILON = 1e-10
_ADADELTA_DECAY = 0.95
_MUON_MOMENTUM = 0.95
_MUON_GRADIENT_WEIGHT = 0.05  # 1 - momentum, as a literal because the subtraction rounds differently
_MUON_UPDATE_RMS = 0.2  # matches AdamW's updates, so that both can use one learning rate
_NEWTON_SCHULZ_STEPS = 5
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)  # of x, x³ and x⁵ (Jordan et al., 2024)


class RowAdagrad(torch.optim.Optimizer):
    """Adagrad with one accumulator per embedding row. A step updates only the rows in the sparse gradient."""

    def __init__(self, embeddings: list[Tensor], learning_rate: float) -> None:
        super().__init__(embeddings, {"lr": learning_rate})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for embedding in group["params"]:
                if embedding.grad is None:
                    continue
                if "squares" not in self.state[embedding]:
                    self.state[embedding]["squares"] = embedding.new_zeros(len(embedding))
                accumulators = self.state[embedding]["squares"]  # (rows,)
                gradient = embedding.grad.coalesce()
                row_indices, row_gradients = gradient.indices()[0], gradient.values()
                accumulators.index_add_(0, row_indices, row_gradients.norm(dim=1).square() / row_gradients.shape[1])
                step_sizes = -group["lr"] / (accumulators[row_indices, None].sqrt() + _ADAGRAD_EPSILON)
                embedding.index_add_(0, row_indices, row_gradients.mul_(step_sizes))


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose update is orthogonalized, then scaled to the size of AdamW's (Jordan et al., 2024).

    `torch.optim.Muon` always computes in bfloat16, which takes 30 times as long on a processor without support for it.
    """

    def __init__(self, matrices: list[nn.Parameter], learning_rate: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": learning_rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in group["params"]:
                if matrix.grad is None:
                    continue
                if "momentum" not in self.state[matrix]:
                    self.state[matrix]["momentum"] = torch.zeros_like(matrix)
                momentum = self.state[matrix]["momentum"].lerp_(matrix.grad, _MUON_GRADIENT_WEIGHT)
                update = _orthogonalize_matrix(matrix.grad.lerp(momentum, _MUON_MOMENTUM))
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.add_(update, alpha=-group["lr"] * _MUON_UPDATE_RMS * max(matrix.shape) ** 0.5)


def _orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Bring every singular value of `matrix` close to 1 by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize_matrix(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


def create_optimizers(network: nn.Module, stage_config: StageConfig) -> list[torch.optim.Optimizer]:
    """Return optimizers, set up by `stage_config`, that together update every trainable parameter of `network`."""
    learning_rate, weight_decay = stage_config.learning_rate, stage_config.weight_decay
    # The modules that train from scratch, and their parameters by identity.
    modules = [module for name, module in network.named_modules() if name.partition(".")[0] != "pretrained"]
    unassigned = {id(parameter): parameter for module in modules for parameter in module.parameters(recurse=False)}
    pretrained_parameters = [
        parameter for parameter in network.parameters() if parameter.requires_grad and id(parameter) not in unassigned
    ]
    embeddings = [module.weight for module in modules if isinstance(module, nn.Embedding) and module.sparse]
    for embedding in embeddings:
        del unassigned[id(embedding)]

    optimizers: list[torch.optim.Optimizer] = []
    if embeddings:
        optimizers.append(RowAdagrad(embeddings, stage_config.embedding_learning_rate))
    if pretrained_parameters:
        optimizers.append(torch.optim.AdamW(pretrained_parameters, stage_config.pretrained_learning_rate, fused=True))
    if stage_config.optimizer == "adadelta":
        optimizers.append(
            torch.optim.Adadelta(list(unassigned.values()), learning_rate, _ADADELTA_DECAY, weight_decay=weight_decay)
        )
    elif unassigned:
        # Muon updates the layers' matrices. On the hotel dev set it is about one point more accurate than AdamW alone.
        layers = (module for module in modules if isinstance(module, nn.Linear | nn.LSTM))
        matrices = [
            unassigned.pop(id(parameter))
            for layer in layers
            for parameter in layer.parameters()
            if parameter.dim() == 2
        ]
        optimizers.append(Muon(matrices, learning_rate, weight_decay))
        optimizers.append(
            torch.optim.AdamW(list(unassigned.values()), learning_rate, weight_decay=weight_decay, fused=True)
        )
    return optimizers
