"""Mean ratings by segment: the values of a column such as trip type, product or branch."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from aspectra.analysis.dataset import MIN_GROUP_SIZE, Measure
from aspectra.analysis.means import GroupMoments, compare_means
from aspectra.analysis.suppression import Grouping
from aspectra.data.parsing.cells import cast_to_text
from aspectra.schema.aspects import normalize_name

OTHER_SEGMENT = "Other"
MISSING_SEGMENT = "Not given"
FAMILY_WISE_ERROR_RATE = 0.05  # over all tests of one column in one table


def format_segment_names(cells: pl.Series) -> pl.Series:
    """Return `cells` as stripped strings. Names that differ only in letter case all get their most frequent spelling.

    Integers do not keep the `.0` that they get in a column with missing values.
    """
    names = cast_to_text(cells).str.strip_chars().fill_null("").replace("", MISSING_SEGMENT)
    names = names.str.strip_suffix(".0") if cells.dtype.is_float() else names
    distinct_names = names.alias("name").value_counts().sort("count", "name", descending=[True, False])["name"]
    spellings = {normalize_name(name): name for name in (OTHER_SEGMENT, MISSING_SEGMENT)}
    unified_names = [spellings.setdefault(normalize_name(name), name) for name in distinct_names]
    return names.replace(distinct_names, pl.Series(unified_names, dtype=pl.String))


def merge_small_segments(names: pl.Series) -> pl.Series:
    """Return `names` as an Enum, ordered by descending size.

    Segments below MIN_GROUP_SIZE are merged into OTHER_SEGMENT, so that no individual can be identified. If that is
    itself below MIN_GROUP_SIZE, the smallest remaining segment joins it.
    """
    counts = names.alias("name").value_counts().sort("count", "name", descending=[True, False])
    large_segments = counts.filter(pl.col("count") >= MIN_GROUP_SIZE, pl.col("name") != OTHER_SEGMENT)["name"].to_list()
    if 0 < (~names.is_in(large_segments)).sum() < MIN_GROUP_SIZE:
        large_segments = large_segments[:-1]
    merged = names.set(~names.is_in(large_segments), OTHER_SEGMENT)
    return merged.cast(pl.Enum(large_segments + [OTHER_SEGMENT] * bool((merged == OTHER_SEGMENT).any())))


def group_by_segment(column: pl.Series) -> Grouping:
    """Return the grouping of a `column` from `merge_small_segments`."""
    return Grouping(column.to_physical().to_numpy().astype(int), len(column.dtype.categories))  # type: ignore[attr-defined]


def label_differences(differences: np.ndarray, is_significant: np.ndarray) -> pl.Series:
    """Return "higher" or "lower" by the sign of each of `differences`, and null where `is_significant` is False."""
    return pl.Series([None, "lower", "higher"]).gather(is_significant * (1 + (differences > 0)))


def compare_segments(
    measures: tuple[Measure, ...], column: pl.Series, visible_masks: Sequence[np.ndarray]
) -> pl.DataFrame:
    """Compare each segment's mean with that of all other reviews.

    Args:
        measures: The measures to compare.
        column: Each review's segment, from `merge_small_segments`.
        visible_masks: For each measure, the segments whose mean may be shown, from `select_visible_groups`.

    Returns:
        A row for each segment and measure, with its mean and 95% interval. `differs` is "higher" or "lower" where the
        difference is significant after Bonferroni correction, and null elsewhere.
    """
    names = column.dtype.categories  # type: ignore[attr-defined]
    segment_indices = group_by_segment(column).indices
    sizes = np.bincount(segment_indices, minlength=len(names))
    frames = []
    for measure, is_visible in zip(measures, visible_masks, strict=True):
        groups = GroupMoments.from_values(measure.values, measure.scale, segment_indices, len(names))
        t_statistics, p_values = compare_means(groups, groups.get_complement(), MIN_GROUP_SIZE)
        is_significant = is_visible & (p_values * len(names) * len(measures) < FAMILY_WISE_ERROR_RATE)
        differs = label_differences(t_statistics, is_significant)
        labels = pl.DataFrame({"column": column.name, "segment": names, "reviews": sizes, "aspect": measure.name})
        frames.append(
            labels.hstack(groups.to_frame(is_visible)).with_columns(differs=differs, source=pl.lit(measure.source))
        )
    segment_major_order = np.arange(len(names) * len(measures)).reshape(len(measures), -1).T.ravel()
    return pl.concat(frames)[segment_major_order]
