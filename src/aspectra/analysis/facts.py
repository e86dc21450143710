"""Selecting the findings that a report's summary states. They are rows of its tables, without any wording."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from aspectra.analysis.comparison import judge_share_differences
from aspectra.analysis.dataset import MIN_GROUP_SIZE, AnalysisDataset
from aspectra.analysis.events import MIN_SHIFT_PERIODS
from aspectra.analysis.periods import Periods

Tables = Mapping[str, pl.DataFrame]

_MAX_COMPLAINTS, _MAX_DRIVERS, _MAX_ALERTS, _MAX_CAUSES = 3, 2, 2, 3


@dataclass(frozen=True)
class Fact:
    """One finding.

    Attributes:
        type: stars, top_complaints, fix_first, recent_change, rating_change, earlier_change, comparison or segment.
        table: The name of the table that `rows` are from.
        rows: The rows that the finding rests on, most important first.
        status: For fix_first, the question that was answered: "ratings", "complaints", "mixed" or "no_link". For
            recent_change, "alert", "irregular", "steady" or "too_few". For comparison, whether side b is "worse",
            "better" or "similar", or there are "too_few" reviews to tell.
        untested: For recent_change, the aspects with too few complaints to tell, to which "steady" does not apply.
    """

    type: str
    table: str
    rows: tuple[dict[str, Any], ...]
    status: str | None = None
    untested: tuple[str, ...] = ()


def select_facts(dataset: AnalysisDataset, tables: Tables, periods: Periods | None) -> tuple[Fact, ...]:
    """Return at most one fact of each type, in reading order, from the `tables` of `dataset` and its `periods`."""
    facts = []
    if dataset.overall:
        facts.append(Fact("stars", "overview", _get_rows(tables["overview"].head(1).drop_nulls("mean"))))
    # The aspect `other` names nothing to act on, unlike its themes.
    is_other = (pl.col("kind") == "aspect") & pl.col("name").is_in(dataset.topic_names[len(dataset.aspects) :])
    frequent = tables["complaint_totals"].filter(pl.col("complaints") >= MIN_GROUP_SIZE, ~is_other)
    top_complaints = _prefer_themes(frequent).sort("complaints", descending=True, maintain_order=True)
    facts.append(Fact("top_complaints", "complaint_totals", _get_rows(top_complaints.head(_MAX_COMPLAINTS))))
    if dataset.overall:
        facts.append(_select_drivers(tables["drivers"]))
    if periods:
        facts += _select_changes(tables, periods)
    if "comparison" in tables:
        facts.append(_select_causes(tables, dataset))
    if "segment_complaints" in tables:
        facts.append(_select_segment(tables))
    return tuple(fact for fact in facts if fact.rows or fact.status)


def _get_rows(table: pl.DataFrame) -> tuple[dict[str, Any], ...]:
    return tuple(table.to_dicts())


def _prefer_themes(table: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of themes, which name a cause, or all rows if there are none."""
    return table.filter((pl.col("kind") == "theme") | (pl.col("kind") != "theme").all())


def _select_drivers(drivers: pl.DataFrame) -> Fact:
    rows, methods = _get_rows(drivers.drop_nulls("at_stake").head(_MAX_DRIVERS)), set(drivers["method"].drop_nulls())
    question = "mixed" if len(methods) > 1 else "ratings" if "rating" in methods else "complaints"
    return Fact("fix_first", "drivers", rows, question if rows else "no_link")


def _select_changes(tables: Tables, periods: Periods) -> Iterator[Fact]:
    alerts, aspects = tables["alerts"], tables["complaint_totals"].filter(kind="aspect")
    untested = tuple(aspects.filter(trend="too_few")["name"])
    recent_alerts = alerts.filter("recent").unique(["kind", "name"], keep="first", maintain_order=True)
    if recent_alerts.height:
        status = "alert"
    elif 2 * len(untested) >= aspects.height:
        status = "too_few"
    else:
        status = "irregular" if "irregular" in aspects["trend"] else "steady"
    # The strongest alert, then the strongest one of a theme, so that the second does not restate the first.
    leading_alerts = pl.concat([recent_alerts.head(1), _prefer_themes(recent_alerts.slice(1))]).head(_MAX_ALERTS)
    yield Fact("recent_change", "alerts", _get_rows(leading_alerts), status, untested)

    # Only a measure's last change still holds, and it is no news if it merely ends a short deviation.
    changes = tables["changes"].filter(source="reviewers")
    period_index = pl.lit(periods.table["start"].search_sorted(changes["start"]).cast(pl.Int64))
    recent_changes = changes.with_columns(period_index=period_index).filter(
        pl.col("start") == pl.max("start").over("aspect"),
        pl.col("start") >= periods.recent_start,
        pl.col("period_index").diff().over("aspect").ge(MIN_SHIFT_PERIODS).fill_null(True),
    )
    yield Fact("rating_change", "changes", _get_rows(recent_changes.drop("period_index").head(1)))
    earlier_rises = _prefer_themes(alerts.filter(recent=False, direction="up"))
    earlier_rises = earlier_rises.sort(pl.col("baseline_share") - pl.col("share"), maintain_order=True)
    yield Fact("earlier_change", "alerts", _get_rows(earlier_rises.head(1)))


def _select_causes(tables: Tables, dataset: AnalysisDataset) -> Fact:
    sides, ratings = tables["comparison_sides"], tables["comparison_ratings"]
    verdict = judge_share_differences(sides["complaints"].to_numpy()[None], sides["reviews"].to_numpy()).item()
    status = {"higher": "worse", "lower": "better"}.get(verdict, verdict)
    if dataset.overall and ratings["difference"][0] is not None:
        verdict = ratings["verdict"][0]
        status = {"higher": "better", "lower": "worse"}.get(verdict, verdict)
    verdicts = {"worse": ["higher"], "better": ["lower"]}.get(status, ["higher", "lower"])
    causes = tables["comparison"].filter(pl.col("verdict").is_in(verdicts))
    ranked = pl.concat([causes.filter(kind="theme"), causes.filter(kind="aspect")])
    return Fact("comparison", "comparison", _get_rows(ranked.head(_MAX_CAUSES)), status)


def _select_segment(tables: Tables) -> Fact:
    shares = tables["complaint_totals"].filter(kind="aspect").select(aspect="name", overall_share="share")
    cells = tables["segment_complaints"].filter(differs="higher").join(shares, on="aspect", maintain_order="left")
    excess_complaints = (pl.col("low") - pl.col("overall_share")) * pl.col("reviews")
    ranked = cells.sort(excess_complaints, descending=True, maintain_order=True)
    return Fact("segment", "segment_complaints", _get_rows(ranked.head(1)))
