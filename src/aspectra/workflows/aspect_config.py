"""Resolve the aspects that a rater is trained on: their columns, missing markers and scales."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aspectra.data import RowBatch, Table, infer_scale
from aspectra.data.aspects_file import read_aspects_file
from aspectra.data.columns import match_rating_columns
from aspectra.data.scale_detection import sort_rows_by_dates
from aspectra.errors import AspectraError
from aspectra.schema.aspects import OVERALL, Aspect, AspectsConfig, normalize_name
from aspectra.schema.manifest import RatingMetadata
from aspectra.schema.scale import Scale


def resolve_aspects(
    table: Table,
    aspects: str | Sequence[str] | None,
    config: str | Path | AspectsConfig | None,
    overall: str | None,
    missing: float | Sequence[float] | None,
    scale: str | Sequence[float] | Scale | None,
    initial_rating: RatingMetadata | None,
) -> AspectsConfig:
    """Combine the parameters of `train` that describe aspects into one config.

    Args:
        table: The training table.
        aspects: As in `train`, like `config`, `overall`, `missing` and `scale`.
        initial_rating: The metadata of the model that is trained further, whose aspects and scales are preserved.

    Returns:
        The aspects, with columns as `table` spells them. A scale is None if it must be inferred.

    Raises:
        AspectraError: The parameters conflict with each other or with `initial_rating`, or a column is missing.
    """
    requested = _get_requested_aspects(table, aspects, config, initial_rating)
    default_scale, default_missing = parse_scale(scale), parse_missing(missing)
    resolved_aspects = tuple(
        aspect.model_copy(
            update={
                "column": aspect.column and table.find_column(aspect.column),
                "scale": aspect.scale or default_scale,
                "missing": aspect.missing or default_missing,
            }
        )
        for aspect in requested.aspects
    )
    overall_aspect = requested.overall
    if overall_column := overall or (overall_aspect and overall_aspect.column):
        overall_aspect = overall_aspect or Aspect(name=OVERALL, column=None)
        overall_aspect = overall_aspect.model_copy(update={"column": table.find_column(overall_column)})
    if initial_rating:
        resolved_aspects = _merge_with_initial_aspects(resolved_aspects, initial_rating)
        if initial_rating.overall:
            overall_aspect = overall_aspect or _match_initial_aspects([initial_rating.overall], table)[0]
            overall_aspect = _merge_aspects(initial_rating.overall, overall_aspect)
    return AspectsConfig(aspects=resolved_aspects, overall=overall_aspect)


def infer_scales(batch: RowBatch, config: AspectsConfig, initial_rating: RatingMetadata | None) -> AspectsConfig:
    """Return `config` with its unset scales inferred from `batch`. The scales of `initial_rating` are preserved.

    An aspect without ratings takes the scale of the overall stars, or else 1-5.
    """
    if initial_rating:
        if config.overall is None or initial_rating.overall:
            return config
        return config.model_copy(update={"overall": infer_scale(batch, config.overall)})
    date_orderings = sort_rows_by_dates(batch.frame)
    overall = config.overall and infer_scale(batch, config.overall, date_orderings)
    default_scale = (overall and overall.scale) or Scale(low=1, high=5)
    aspects = (infer_scale(batch, aspect, date_orderings) for aspect in config.aspects)
    return AspectsConfig(
        aspects=tuple(aspect.model_copy(update={"scale": aspect.scale or default_scale}) for aspect in aspects),
        overall=overall,
    )


def get_definition(aspect: Aspect) -> tuple[object, ...]:
    """Return what tells a teacher the meaning of `aspect`, beside its name: keywords, description and exclusions."""
    return aspect.keywords, aspect.description, aspect.exclude


def list_redefined_aspects(aspects: Sequence[Aspect], initial_rating: RatingMetadata) -> list[str]:
    """Return the names of `aspects` whose definition differs from the initial model's."""
    return [
        new.name
        for new, old in zip(aspects, initial_rating.aspects, strict=True)
        if get_definition(new) != get_definition(old)
    ]


def _get_requested_aspects(
    table: Table,
    aspects: str | Sequence[str] | None,
    config: str | Path | AspectsConfig | None,
    initial_rating: RatingMetadata | None,
) -> AspectsConfig:
    if aspects and config:
        raise AspectraError(
            "Both `aspects` and `config` name the aspects. Give one of them.", aspects=aspects, config=config
        )
    if config:
        return config if isinstance(config, AspectsConfig) else read_aspects_file(config)
    if aspects:
        columns = [table.find_column(name) for name in ([aspects] if isinstance(aspects, str) else aspects)]
        return AspectsConfig(aspects=tuple(Aspect(name=column.strip(), column=column) for column in columns))
    if initial_rating:
        return AspectsConfig(aspects=_match_initial_aspects(initial_rating.aspects, table))
    raise AspectraError(
        "Name the aspects' rating columns with `aspects`, or give `config`. `aspectra inspect` suggests columns, "
        "and `aspectra aspects` proposes aspects where there are no ratings.",
        aspects=aspects,
        config=config,
    )


def parse_scale(scale: str | Sequence[float] | Scale | None) -> Scale | None:
    """Return the `scale` parameter of `train` as a Scale, or raise AspectraError if it defines none."""
    if scale is None or isinstance(scale, Scale):
        return scale
    return Scale.parse(scale if isinstance(scale, str) else ":".join(map(str, scale)))


def parse_missing(missing: float | Sequence[float] | None) -> tuple[float, ...]:
    """Return the `missing` parameter of `train` as a tuple, or raise AspectraError if a number is not finite."""
    markers = () if missing is None else tuple(np.atleast_1d(np.asarray(missing, float)).tolist())
    if not np.isfinite(markers).all():
        raise AspectraError(
            f"`missing` is {missing}. Give a finite number; empty cells and NaN always mean 'not rated'.",
            missing=missing,
        )
    return markers


def _match_initial_aspects(aspects: Sequence[Aspect], table: Table) -> tuple[Aspect, ...]:
    """Return a model's `aspects` with their columns in `table`, without the fields that training learned."""
    return tuple(
        _merge_aspects(aspect, aspect) for aspect in match_rating_columns(aspects, table, keep_mostly_valid=True)
    )


def _merge_aspects(initial: Aspect, update: Aspect) -> Aspect:
    """Return an Aspect with the name and scale of `initial`, the column of `update`, and its other fields if set."""
    fields = {field: getattr(update, field) or getattr(initial, field) for field in Aspect.model_fields}
    return Aspect(**fields | {"name": initial.name, "scale": initial.scale, "column": update.column})


def _merge_with_initial_aspects(aspects: Sequence[Aspect], initial_rating: RatingMetadata) -> tuple[Aspect, ...]:
    """Return the initial model's aspects, in its order and on its scales, with the columns of `aspects`."""
    initial_by_name = {
        normalize_name(name): aspect
        for aspect in initial_rating.aspects
        for name in (aspect.column, aspect.name)
        if name
    }
    updates = {}
    for aspect in aspects:
        initial, scale = initial_by_name.get(normalize_name(aspect.name)), aspect.scale
        if initial is None or (scale and (scale.low, scale.high) != (initial.scale.low, initial.scale.high)):
            available = ", ".join(f"{other.name} ({other.scale})" for other in initial_rating.aspects)
            qualifier = f" on the scale {scale}" if initial else ""
            raise AspectraError(
                f"The model given to `init` has no aspect {aspect.name!r}{qualifier}. "
                f"It has {available}. Use those, or train without `init`.",
                init=initial_rating,
            )
        updates[initial.name] = aspect

    return tuple(
        _merge_aspects(initial, updates.get(initial.name, Aspect(name=initial.name, column=None)))
        for initial in initial_rating.aspects
    )
