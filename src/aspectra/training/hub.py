"""Loading a pretrained model from the Hugging Face hub or a directory."""

import os
from pathlib import Path
from typing import Any

from aspectra.errors import AspectraError, require_extra


def import_transformers() -> Any:
    """Return the `transformers` module, with its telemetry disabled.

    Raises:
        AspectraError: It is not installed.
    """
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"  # otherwise loading .bin weights calls a conversion service
    with require_extra("train"):
        import transformers
    return transformers


def load_model(model_name: str | Path, auto_class_name: str) -> Any:
    """Return a model in float32 and evaluation mode. The parameters are as in `load_pretrained`."""
    auto_class = getattr(import_transformers(), auto_class_name)
    return auto_class.from_pretrained(model_name, trust_remote_code=False, dtype="float32").eval()


def load_pretrained(model_name: str, auto_class_name: str, parameter: str) -> tuple[Any, Any]:
    """Load a model and its tokenizer, without running any code that comes with them.

    Args:
        model_name: A name on the hub, or a directory.
        auto_class_name: The `transformers` class that loads the model, such as "AutoModel".
        parameter: The public parameter that supplied `model_name`, for the error message.

    Returns:
        The model, in float32 and evaluation mode, and the tokenizer.

    Raises:
        AspectraError: Either cannot be loaded.
    """
    transformers = import_transformers()
    try:
        model = load_model(model_name, auto_class_name)
        return model, transformers.AutoTokenizer.from_pretrained(model_name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise AspectraError(
            f"Cannot load the model {model_name!r}: {str(error).splitlines()[0]} "
            f"Give `{parameter}` the name of a model on the Hugging Face hub, or a directory that holds one.",
            **{parameter: model_name},
        ) from error
