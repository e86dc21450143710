"""Validate the parameters that `train` and `train_vectors` share."""

from pathlib import Path
from typing import TypeVar

from aspectra.errors import AspectraError
from aspectra.inference.model import Model

ModelType = TypeVar("ModelType", bound=Model)


def load_initial_model(
    init: str | Path | ModelType | None, model_class: type[ModelType], network: str | None, **fixed_options: object
) -> ModelType | None:
    """Return the model to train further, after checking that no parameter would change its architecture.

    Args:
        init: A model, its directory, or None to train from scratch.
        model_class: The class that loads a directory.
        network: The requested network, which must be None or the model's.
        **fixed_options: The caller's parameters that cannot be combined with `init`, by name.

    Returns:
        The model, or None if `init` is None.

    Raises:
        AspectraError: The model cannot be loaded, `network` differs from its network, or a fixed option is set.
    """
    if init is None:
        return None
    model = init if isinstance(init, model_class) else model_class.load(init)  # type: ignore[arg-type]
    conflicts: dict[str, object] = {} if network in (None, model.manifest.network) else {"network": network}
    conflicts |= {name: value for name, value in fixed_options.items() if value}
    if conflicts:
        references = " and ".join(f"`{name}`" for name in conflicts)
        raise AspectraError(
            f"`init` keeps the model's network and settings. Leave out {references}.", init=init, **conflicts
        )
    return model


def check_epochs(epochs: int | None, minimum: int) -> None:
    """Raise AspectraError if `epochs` is set and below `minimum`."""
    if epochs is not None and epochs < minimum:
        raise AspectraError(f"`epochs` is {epochs}. Give {minimum} or more.", epochs=epochs)
