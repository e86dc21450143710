"""A rating for each aspect of each review, with the sentences behind it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aspectra.errors import AspectraError, CancelledError
    from aspectra.inference.embedder import Embedder
    from aspectra.inference.rater import Rater
    from aspectra.progress import ProgressCallback
    from aspectra.workflows.analyse import analyse_file
    from aspectra.workflows.correct import correct_opinions
    from aspectra.workflows.download import download
    from aspectra.workflows.evaluate_opinions import evaluate_opinions
    from aspectra.workflows.pick import pick
    from aspectra.workflows.pick_opinions import pick_opinions
    from aspectra.workflows.propose import propose_aspects
    from aspectra.workflows.report import analyse
    from aspectra.workflows.train import train
    from aspectra.workflows.vectors import train_vectors

__all__ = [
    "AspectraError",
    "CancelledError",
    "Embedder",
    "ProgressCallback",
    "Rater",
    "analyse",
    "analyse_file",
    "correct_opinions",
    "download",
    "evaluate_opinions",
    "pick",
    "pick_opinions",
    "propose_aspects",
    "train",
    "train_vectors",
]

# Imported on first use, so that the command line starts quickly and rating never loads PyTorch.
_EXPORT_MODULES = {
    "AspectraError": "errors",
    "CancelledError": "errors",
    "Embedder": "inference.embedder",
    "ProgressCallback": "progress",
    "Rater": "inference.rater",
    "analyse": "workflows.report",
    "analyse_file": "workflows.analyse",
    "correct_opinions": "workflows.correct",
    "download": "workflows.download",
    "evaluate_opinions": "workflows.evaluate_opinions",
    "pick": "workflows.pick",
    "pick_opinions": "workflows.pick_opinions",
    "propose_aspects": "workflows.propose",
    "train": "workflows.train",
    "train_vectors": "workflows.vectors",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'aspectra' has no attribute {name!r}")
    return getattr(import_module(f"aspectra.{_EXPORT_MODULES[name]}"), name)
