"""The parameters of `train` that choose the network and its teachers."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aspectra.errors import AspectraError, get_choice
from aspectra.inference.rater import Rater
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.progress import report_info
from aspectra.workflows.training_options import check_epochs

if TYPE_CHECKING:
    from aspectra.networks.rating import RatingNetwork


@dataclass(frozen=True)
class ModelOptions:
    """The validated parameters of `train` that do not depend on the reviews."""

    network_class: "type[RatingNetwork]"
    settings: Any
    epochs: int | None
    use_teacher: bool
    ensemble_size: int
    sentiment_model: str | None
    init: ModelArtifacts | None
    use_pretrained: bool
    has_opinion_head: bool
    teacher_effort: float
    vector_source: ModelArtifacts | None = None


def resolve_model_options(
    initial_model: Rater | None,
    network: str | None,
    preset: str,
    encoder: str | Path | None,
    settings: Mapping[str, Any] | None,
    epochs: int | None,
    teacher: bool,
    pretrained: bool,
    sentiment_model: str | None,
) -> ModelOptions:
    """Look up the network and its preset, and validate the settings. An `initial_model` supplies its own."""
    from aspectra.training.rater import RATING_NETWORKS

    check_epochs(epochs, minimum=1)
    init = initial_model.artifacts if initial_model else None
    network_name = init.manifest.network if init else network or ("transformer" if encoder else "fast")
    network_class = get_choice("network", network_name, RATING_NETWORKS)
    try:
        preset_settings, ensemble_size, teacher_effort = get_choice("preset", preset, network_class.presets)
    except AspectraError as error:
        raise error.with_context("", f" The {network_name} network has no other presets.") from error
    requested_settings = {**preset_settings, **(settings or {}), **({"encoder": str(encoder)} if encoder else {})}
    parsed_settings = network_class.settings_class.parse(init.manifest.settings if init else requested_settings)
    has_opinion_head = (
        bool(initial_model.rating.opinion_thresholds) if initial_model else network_class.supports_opinions
    )
    use_pretrained = pretrained and teacher and has_opinion_head
    if pretrained and teacher and network_class.supports_opinions and not has_opinion_head:
        report_info(
            "The model given to `init` finds evidence by keywords, and keeps doing so. Train without `init` to learn "
            "opinions from the pretrained teachers.",
            init=initial_model,
        )
    return ModelOptions(
        network_class,
        parsed_settings,
        epochs,
        teacher,
        ensemble_size,
        sentiment_model,
        init,
        use_pretrained,
        has_opinion_head if initial_model else use_pretrained,
        teacher_effort,
    )
