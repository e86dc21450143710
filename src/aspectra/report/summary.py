"""The written summary: a sentence for each of the analysis's facts."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from aspectra.analysis.facts import Fact
from aspectra.analysis.results import AnalysisResults
from aspectra.report.formatting import format_count, format_date_range, format_name, format_number, format_percent
from aspectra.report.links import ReviewLink, build_link

Row = Mapping[str, Any]

_MAX_CAUSES = 2  # in the sentence on a comparison


@dataclass(frozen=True)
class Phrase:
    """Emphasized `text`, which opens the reviews of `link` if it has one."""

    text: str
    link: ReviewLink | None = None

    def __str__(self) -> str:
        return self.text


Parts = list[str | Phrase]


@dataclass(frozen=True)
class Sentence:
    """A line of the summary.

    Attributes:
        label: Its topic, such as "Fix first".
        section: The id of the page's section with its figures.
        parts: Its text.
    """

    label: str
    section: str
    parts: tuple[str | Phrase, ...]

    @property
    def text(self) -> str:
        """The sentence as plain text."""
        return "".join(map(str, self.parts))


def build_summary(results: AnalysisResults) -> list[Sentence]:
    """Return a sentence for each of `results.facts`, in the order of the page's sections."""
    facts = {fact.type: fact for fact in results.facts}
    return [
        Sentence(label, section, tuple(describe_fact(results, facts[fact_type])))
        for fact_type, (label, section, describe_fact) in _FACT_FORMATS.items()
        if fact_type in facts
    ]


def format_subject(row: Row) -> str:
    """Return the name of the aspect or the theme in `row`. A theme's is in quotation marks."""
    return f"“{row['name']}”" if row["kind"] == "theme" else _format_aspect(row["name"])


def format_alert_period(alert: Row) -> str:
    """Return when `alert` applies, as in "since Jul 2025" or "in the week of 4 May 2026"."""
    first, last = _format_period(alert["label"]), _format_period(alert["last_label"])
    if first == last:
        return f"{'on' if first[0].isdigit() and ' ' in first else 'in'} {first}"
    if alert["ongoing"]:
        return f"since {first}"
    if "week" in first:
        return f"in the weeks of {format_date_range(alert['period'], alert['last_period'])}"
    return f"from {first} to {last}"


def _format_aspect(name: str) -> str:
    return "other subjects" if name.rstrip("*") == "other" else format_name(name)


def _format_period(label: str) -> str:
    return label.replace("Week of", "the week of")


def _join_parts(clauses: Iterable[Parts]) -> Parts:
    """Join `clauses` as in "a, b and c"."""
    *leading_clauses, last_clause = clauses
    parts: Parts = [part for clause in leading_clauses for part in (*clause, ", ")]
    return [*parts[:-1], *[" and "] * bool(parts), *last_clause]


def _describe_stars(results: AnalysisResults, fact: Fact) -> Parts:
    (row,) = fact.rows
    assert results.dataset.overall is not None
    count = Phrase(format_count(row["n"], "review"), build_link(results, fact.table, row, "n"))
    mean = Phrase(f"{format_number(row['mean'])} out of {results.dataset.overall.scale.high:g}")
    return [count, " give ", mean, " on average."]


def _describe_top_complaints(results: AnalysisResults, fact: Fact) -> Parts:
    if not fact.rows:
        return ["No complaint recurs often enough to rank."]
    first, *others = (
        (Phrase(format_subject(row), build_link(results, fact.table, row, "complaints")), format_percent(row["share"]))
        for row in fact.rows
    )
    opening = "The most common complaint is " + "about " * (fact.rows[0]["kind"] == "aspect")
    parts: Parts = [opening, first[0], f", in {first[1]} of reviews"]
    if others:
        parts += [", followed by ", *_join_parts([name, f" ({share})"] for name, share in others)]
    return [*parts, "."]


def _describe_drivers(results: AnalysisResults, fact: Fact) -> Parts:
    if not fact.rows:
        return ["No aspect has a clear link to the stars."]
    first, *others = fact.rows
    names = [Phrase(format_name(row["aspect"]), build_link(results, fact.table, row, "n")) for row in fact.rows]
    basis = "ratings below the top" if first["method"] == "rating" else "complaints about it"
    loss = format_number(first["at_stake"])
    parts: Parts = [names[0], f" has the most at stake: {basis} are linked to a loss of {loss} stars on average"]
    if others:
        parts += [f", against {format_number(others[0]['at_stake'])} for ", names[1]]
    return [*parts, "."]


def _describe_alert(results: AnalysisResults, alert: Row) -> Parts:
    subject = Phrase(format_subject(alert), build_link(results, "alerts", alert, "complaints"))
    share, baseline = format_percent(alert["share"]), format_percent(alert["baseline_share"])
    period = format_alert_period(alert)
    parts: Parts = [subject] if alert["kind"] == "theme" else ["Complaints about ", subject]
    if alert["pattern"] == "new":
        return [*parts, f" appeared as a new complaint, in {share} of reviews {period}."]
    verb = "fell" if alert["direction"] == "down" else "spiked" if alert["pattern"] == "spike" else "rose"
    return [*parts, f" {verb} from {baseline} to {share} of reviews {period}."]


def _describe_alerts(results: AnalysisResults, fact: Fact) -> Parts:
    if fact.rows:
        first, *others = fact.rows
        parts = _describe_alert(results, first)
        if first["kind"] == "aspect" and others and others[0]["kind"] == "theme":  # only a theme names a cause
            parts += [" ", *_describe_alert(results, others[0])]
        return parts
    if fact.status == "too_few":
        return ["There are too few reviews to tell whether complaints have changed lately."]
    text = "No complaint has clearly risen or fallen lately."
    if fact.status == "irregular":
        text = "No recent change in complaints stands out from their usual swings."
    if fact.untested:
        names = "".join(map(str, _join_parts([_format_aspect(name)] for name in fact.untested)))
        text += f" There are too few to tell for {names}."
    return [text]


def _describe_rating_change(results: AnalysisResults, fact: Fact) -> Parts:
    (row,) = fact.rows
    before, after = (
        Phrase(format_number(row[side]), build_link(results, fact.table, row, f"n_{side}"))
        for side in ("before", "after")
    )
    verb = "fell" if row["change"] < 0 else "rose"
    starting = f", starting with {_format_period(row['period'])}."
    return [format_name(row["aspect"]), f" {verb} from a mean of ", before, " to ", after, starting]


def _describe_comparison(results: AnalysisResults, fact: Fact) -> Parts:
    sides = results.tables["comparison_sides"].to_dicts()
    name_a, name_b = (Phrase(side["label"], build_link(results, "comparison_sides", side, "reviews")) for side in sides)
    if fact.status == "too_few":
        parts: Parts = ["There are too few reviews to tell whether ", name_b, " is better or worse than ", name_a]
    else:
        parts = [name_b, " is similar to " if fact.status == "similar" else f" is {fact.status} than ", name_a]
    overall = results.dataset.overall
    stars = results.tables["comparison_ratings"].filter(aspect=overall.name).to_dicts() if overall else []
    if stars and None not in (stars[0]["mean_a"], stars[0]["mean_b"]):
        parts.append(f": {format_number(stars[0]['mean_b'])} stars against {format_number(stars[0]['mean_a'])}")
    elif None not in (shares := [side["share"] for side in sides]):
        parts.append(f": {format_percent(shares[1])} of reviews complain, against {format_percent(shares[0])}")
    if fact.rows:
        parts.append(". The complaints that differ most are " if fact.rows[1:] else ". The complaint that differs is ")
        parts += _join_parts(
            [
                "about " * (row["kind"] == "aspect"),
                Phrase(
                    format_subject(row),
                    build_link(results, fact.table, row, "complaints_b" if row["difference"] > 0 else "complaints_a"),
                ),
                f" ({format_percent(row['share_b'])} against {format_percent(row['share_a'])})",
            ]
            for row in fact.rows[:_MAX_CAUSES]
        )
    return [*parts, "."]


def _describe_segment(results: AnalysisResults, fact: Fact) -> Parts:
    (row,) = fact.rows
    total = results.tables["complaint_totals"].filter(kind="aspect", name=row["aspect"])["share"].item()
    return [
        f"Where {format_name(row['column'])} is ",
        Phrase(row["segment"], build_link(results, fact.table, row, "reviews")),
        f", {format_percent(row['share'])} of reviews complain about ",
        Phrase(_format_aspect(row["aspect"]), build_link(results, fact.table, row, "complaints")),
        f", against {format_percent(total)} of all reviews.",
    ]


# The label, the section and the wording of each type of fact.
_FACT_FORMATS: dict[str, tuple[str, str, Callable[[AnalysisResults, Fact], Parts]]] = {
    "stars": ("Stars", "stars", _describe_stars),
    "top_complaints": ("Top complaints", "complaints", _describe_top_complaints),
    "comparison": ("Comparison", "comparison", _describe_comparison),
    "recent_change": ("Lately", "alerts", _describe_alerts),
    "rating_change": ("Ratings", "trends", _describe_rating_change),
    "earlier_change": ("Earlier", "alerts", _describe_alerts),
    "fix_first": ("Fix first", "drivers", _describe_drivers),
    "segment": ("Segments", "segments", _describe_segment),
}
