"""Loading a model whose class the caller does not know."""

from pathlib import Path

from aspectra.inference.embedder import Embedder
from aspectra.inference.rater import Rater
from aspectra.persistence.model_directory import load_artifacts


def load_model(path: str | Path, threads: int | None = None) -> Rater | Embedder:
    """Load a model, with the validation of `Rater.load` and `Embedder.load`.

    Args:
        path: The model directory.
        threads: The number of inference threads. Defaults to the number of cores available to the process.

    Returns:
        A Rater if the model rates aspects, and otherwise an Embedder.

    Raises:
        AspectraError: The model is missing, damaged or of a newer format.
    """
    artifacts = load_artifacts(path)
    model_class = Rater if artifacts.manifest.rating else Embedder
    return model_class.from_artifacts(artifacts, threads)
