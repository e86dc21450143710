"""One review's ratings and evidence, rendered for a terminal or a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from aspectra.progress import replace_control_characters
from aspectra.schema.manifest import LearnedAspect
from aspectra.visualization.templating import render_template


class _PolarityStyle(NamedTuple):
    symbol: str
    terminal_color: str
    html_color: str


_HEADERS = ("Aspect", "Rating", "Expected", "Confidence", "Evidence")
_POLARITY_STYLES = {
    "positive": _PolarityStyle("+", "green", "#2e9e5b44"),
    "negative": _PolarityStyle("−", "red", "#e0483e44"),
    "neutral": _PolarityStyle("·", "yellow", "#88888833"),
}


@dataclass(frozen=True)
class AspectRow:
    """One aspect's row of the table.

    Attributes:
        cells: The aspect's name, rating, expected rating and confidence, formatted.
        spans: The evidence, each with a column, start, end, text and polarity.
        placeholder: The text shown if there is no evidence.
    """

    cells: tuple[str, str, str, str]
    spans: Sequence[Mapping[str, Any]]
    placeholder: str


@dataclass(frozen=True, repr=False)
class Explanation:
    """A review's `texts` by column, and a table with one of `rows` for each aspect."""

    texts: Mapping[str, str | None]
    rows: Sequence[AspectRow]

    @classmethod
    def from_record(
        cls, aspects: Sequence[LearnedAspect], texts: Mapping[str, str | None], record: Mapping[str, Any]
    ) -> Self:
        """Return the explanation of `texts`, given the `record` of output columns, with evidence, for `aspects`."""
        return cls(texts, [_build_row(aspect, record) for aspect in aspects])

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for column, text in self.texts.items():
            highlighted_text = Text(replace_control_characters(text or ""))
            for span in (span for row in self.rows for span in row.spans if span["column"] == column):
                highlighted_text.stylize(_POLARITY_STYLES[span["polarity"]].terminal_color, span["start"], span["end"])
            yield highlighted_text
        table = Table(*_HEADERS, box=None, pad_edge=False)
        for row in self.rows:
            evidence = Text("\n").join(map(_format_quote, row.spans)) or Text(row.placeholder, "dim")
            table.add_row(*(Text(replace_control_characters(cell)) for cell in row.cells), evidence)
        yield ""
        yield table

    def __repr__(self) -> str:
        console = Console(color_system=None, force_jupyter=False)
        with console.capture() as capture:
            console.print(self)
        return capture.get()

    def _repr_html_(self) -> str:
        return render_template(
            "explanation.html", texts=self.texts.values(), headers=_HEADERS, rows=self.rows, styles=_POLARITY_STYLES
        )


def _build_row(aspect: LearnedAspect, record: Mapping[str, Any]) -> AspectRow:
    pred, expected, confidence, spans = (
        record[f"{aspect.name}_{suffix}"] for suffix in ("pred", "expected", "confidence", "evidence")
    )
    if pred is None:
        return AspectRow((aspect.name, "", "", ""), [], "no words to rate")
    confidence_text = "" if confidence is None else f"{confidence:.0%}"
    return AspectRow(
        cells=(aspect.name, f"{pred:g} / {aspect.scale.high:g}", f"{expected:.2f}", confidence_text),
        spans=spans or [],
        placeholder="not mentioned" if aspect.learned_keywords else "unknown: the aspect has no keywords",
    )


def _format_quote(span: Mapping[str, Any]) -> Text:
    style = _POLARITY_STYLES[span["polarity"]]
    return Text(f"{style.symbol} {replace_control_characters(span['text'])}", style.terminal_color)
