"""Downloading the pretrained models ahead of training."""

import shutil
from pathlib import Path

from aspectra.atomic_write import check_output_directory, write_atomically
from aspectra.errors import get_choice
from aspectra.progress import ProgressCallback, set_callback
from aspectra.training.pretrained.catalog import FILE_NAMES, MULTILINGUAL, get_model_set
from aspectra.training.pretrained.files import fetch_model


def download(
    language: str = "en", output: str | Path | None = None, *, callback: ProgressCallback | None = None
) -> dict[str, Path]:
    """Download the pretrained models that training uses, so that it needs no network.

    Args:
        language: The ISO 639-1 code of the reviews' language, in any case and with any region, such as "pt-BR". All
            languages but English share one set of models.
        output: A directory to copy the models into, for the environment variable ASPECTRA_PRETRAINED_DIR. Its other
            contents are kept. If None, the models are only in the Hugging Face cache.
        callback: Receives progress, and can cancel.

    Returns:
        Each model's directory, by the model's name.

    Raises:
        AspectraError: `language` is unknown, a download fails, a checksum differs, or `output` cannot be written.
        CancelledError: `callback` asked to stop.
    """
    model_sets = {code: get_model_set(code) for code in sorted(MULTILINGUAL.languages)}
    model_set = get_choice("language", language.lower().replace("_", "-").partition("-")[0], model_sets)
    directories = {}
    with set_callback(callback):
        for model in model_set.models:
            if output is None:
                directories[model.name] = fetch_model(model).directory
                continue
            directories[model.name] = Path(output) / model.name
            check_output_directory(directories[model.name])
            source_directory = fetch_model(model).directory
            for name in FILE_NAMES:
                with write_atomically(directories[model.name] / name) as path:
                    shutil.copyfile(source_directory / name, path)
    return directories
