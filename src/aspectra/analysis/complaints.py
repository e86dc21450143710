"""Complaint shares: the fraction of reviews that complain about each aspect or theme, by period and by segment."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import ndtri

from aspectra.analysis.dataset import MIN_GROUP_SIZE, AnalysisDataset
from aspectra.analysis.periods import Periods
from aspectra.analysis.segments import FAMILY_WISE_ERROR_RATE, group_by_segment, label_differences
from aspectra.analysis.shares import MIN_LOG_ODDS_RATIO, build_share_frame, compare_shares, compute_log_odds
from aspectra.analysis.suppression import Grouping
from aspectra.analysis.themes import Themes

SUBJECT_SCHEMA = {"kind": pl.String, "name": pl.String, "theme": pl.Int64}
_MAX_QUOTES = 3
_READABLE_QUOTE_BYTES = (25, 200)


@dataclass(frozen=True)
class Complaints:
    """Which reviews complain about which subject. A subject is an aspect, `other`, or a theme of complaints.

    Attributes:
        subjects: A row for each, aspects first: its `kind` ("aspect" or "theme"), `name` and `theme` (an id or null).
        matrix: (subjects, reviews) 1 where the review complains about the subject.
        spans: The quotable complaints: `subject` (its index), `row`, `text`, `theme` and `similarity` to that theme.
            None if the report contains no review text.
    """

    subjects: pl.DataFrame
    matrix: sparse.csr_array
    spans: pl.DataFrame | None = None

    @classmethod
    def from_dataset(cls, dataset: AnalysisDataset, themes: Themes | None) -> Self:
        """Collect the complaints in `dataset` and `themes`. An aspect whose mentions cannot be detected is omitted."""
        evidence = dataset.evidence.filter(polarity="negative")
        topics = sorted(
            {index for index, aspect in enumerate(dataset.aspects) if np.isfinite(aspect.mentioned).any()}
            | set(dataset.evidence["aspect"].unique())
        )
        subject_rows = [("aspect", dataset.topic_names[topic], None) for topic in topics]
        subjects = pl.DataFrame(subject_rows, SUBJECT_SCHEMA, orient="row")
        evidence = evidence.with_columns(
            pl.col("row").cast(pl.Int64), subject=pl.Series(np.searchsorted(topics, evidence["aspect"].to_numpy()))
        )
        pairs, spans = evidence.select("subject", "row").unique(), None
        if themes is not None:
            theme_subjects = themes.table.filter(polarity="negative").select(
                "name", "theme", kind=pl.lit("theme"), subject=len(topics) + pl.int_range(pl.len())
            )
            subjects = pl.concat([subjects, theme_subjects.select(*SUBJECT_SCHEMA)])
            theme_spans = themes.spans.join(theme_subjects, on="theme", maintain_order="left")
            theme_spans = theme_spans.cast({"row": pl.Int64})
            pairs = pl.concat([pairs, theme_spans.select("subject", "row").unique()])
            spans = _combine_spans(evidence, theme_spans)
        coordinates = (pairs["subject"].to_numpy(), pairs["row"].to_numpy())
        matrix = sparse.csr_array((np.ones(pairs.height, np.int64), coordinates), (subjects.height, len(dataset)))
        return cls(subjects, matrix, spans)

    @property
    def is_theme(self) -> np.ndarray:
        """(subjects,) False for an aspect."""
        return (self.subjects["kind"] == "theme").to_numpy()

    def count_by_group(self, grouping: Grouping) -> tuple[np.ndarray, np.ndarray]:
        """Return the (subjects, groups) complaint counts and the (groups,) review counts of `grouping`."""
        rows = np.flatnonzero(grouping.indices >= 0)
        shape = (len(grouping.indices), grouping.group_count)
        indicators = sparse.csr_array((np.ones(len(rows), np.int64), (rows, grouping.indices[rows])), shape)
        return (self.matrix @ indicators).toarray(), indicators.sum(0)

    def select_quotes(self, subject_index: int, review_mask: np.ndarray) -> list[str]:
        """Return typical complaints about a subject, from distinct reviews among those in `review_mask`.

        Quotes are never truncated, so those of a readable length rank first, and then those of the largest theme.
        """
        if self.spans is None:
            return []
        spans, text = self.spans.filter(subject=subject_index), pl.col("text")
        ranked = spans.filter(review_mask[spans["row"].to_numpy()]).sort(
            text.str.len_bytes().is_between(*_READABLE_QUOTE_BYTES),
            pl.col("theme").count().over("theme"),
            pl.col("similarity").fill_null(0),
            descending=True,
            maintain_order=True,
        )
        distinct = ranked.filter(pl.col("row").is_first_distinct(), text.str.to_lowercase().is_first_distinct())
        return distinct["text"].head(_MAX_QUOTES).to_list()


def _combine_spans(evidence: pl.DataFrame, theme_spans: pl.DataFrame) -> pl.DataFrame:
    """Return the spans of both, where each of `evidence` has the theme of the first theme span that starts in it."""
    evidence, theme_spans = (
        spans.cast({"column": pl.String, "start": pl.Int64}).sort("start", maintain_order=True)
        for spans in (evidence, theme_spans)
    )
    matches = theme_spans.select("row", "column", "start", "theme", "similarity", theme_start="start")
    evidence = evidence.join_asof(matches, on="start", by=["row", "column"], strategy="forward", check_sortedness=False)
    evidence = evidence.with_columns(pl.when(pl.col("theme_start") < pl.col("end")).then(pl.col("theme", "similarity")))
    return pl.concat(spans.select("subject", "row", "text", "theme", "similarity") for spans in (evidence, theme_spans))


def compute_complaint_totals(complaints: Complaints) -> pl.DataFrame:
    """Return a row for each subject of `complaints`, with its share of all reviews and a 95% interval."""
    review_count = np.array(complaints.matrix.shape[1])
    return complaints.subjects.hstack(build_share_frame(complaints.matrix.sum(1), review_count))


def compute_period_shares(complaints: Complaints, periods: Periods, is_visible: np.ndarray) -> pl.DataFrame:
    """Return a row for each subject in each of `periods`, with its `period` (the first day), `label` and share.

    The complaint count and the share are null for a period that is False in `is_visible`.
    """
    labels = periods.table.select(period="start", label="period")
    shares = build_share_frame(*complaints.count_by_group(periods.grouping), is_visible)
    return complaints.subjects.join(labels, how="cross", maintain_order="left_right").hstack(shares)


def compute_segment_shares(complaints: Complaints, column: pl.Series, is_visible: np.ndarray) -> pl.DataFrame:
    """Compare each segment's complaint shares with those of all other reviews.

    Args:
        complaints: The complaints.
        column: Each review's segment, from `merge_small_segments`.
        is_visible: (segments,) those whose shares may be shown, from `select_visible_groups`.

    Returns:
        A row for each segment and subject, without the cells of themes that are zero or hidden. `differs` is "higher"
        or "lower" where the difference is significant after Bonferroni correction, and null elsewhere.
    """
    counts, totals = complaints.count_by_group(group_by_segment(column))
    segment_indices, subject_indices = np.nonzero((~complaints.is_theme[:, None] | ((counts > 0) & is_visible)).T)
    # Aspects and themes each have half of the error rate.
    test_counts = 2 * len(totals) * np.bincount(complaints.is_theme)[complaints.is_theme.astype(int)][subject_indices]
    cell = counts[subject_indices, segment_indices], totals[segment_indices]
    rest = counts.sum(1)[subject_indices] - cell[0], totals.sum() - cell[1]
    z_scores = compare_shares(*cell, *rest)
    is_significant = (
        is_visible[segment_indices]
        & (np.abs(z_scores) > -ndtri(FAMILY_WISE_ERROR_RATE / test_counts / 2))
        & (np.abs(compute_log_odds(*cell) - compute_log_odds(*rest)) >= MIN_LOG_ODDS_RATIO)
        & (np.where(z_scores > 0, cell[0], rest[0]) >= MIN_GROUP_SIZE)
    )
    names = column.dtype.categories.gather(segment_indices)  # type: ignore[attr-defined]
    return (
        pl.DataFrame({"segment": names})
        .select(pl.repeat(column.name, pl.len()).alias("column"), "segment")
        .hstack(complaints.subjects[subject_indices])
        .hstack(build_share_frame(*cell, is_visible[segment_indices]))
        .hstack([label_differences(z_scores, is_significant).alias("differs")])
    )


def split_by_kind(shares: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split a table with the columns of a subject into the rows of aspects, named in `aspect`, and those of themes."""
    aspect_rows = shares.filter(kind="aspect").drop("kind", "theme").rename({"name": "aspect"})
    return aspect_rows, shares.filter(kind="theme").drop("kind")
