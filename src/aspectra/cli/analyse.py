"""`aspectra analyse`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from aspectra.cli import options, report
from aspectra.cli.train import print_model_summary, print_opinion_validation
from aspectra.progress import replace_control_characters

if TYPE_CHECKING:
    from aspectra.workflows.analyse import FileAnalysis

_NONE = "none"  # turns a column option off; a column of that name is still reached as None or NONE


def run_analyse(
    file: options.File,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The directory of the results.")],
    retrain: Annotated[bool, typer.Option("--retrain", help="Train on FILE although DIR has a model.")] = False,
    text: options.Text = None,
    overall: Annotated[str | None, typer.Option(metavar="COL|none", help="The overall stars.")] = None,
    date: Annotated[str | None, typer.Option(metavar="COL|none", help="The dates, for trends and alerts.")] = None,
    date_order: report.DateOrder = None,
    by: Annotated[str | None, typer.Option(metavar="COL,COL|none", help="Columns to compare segments by.")] = None,
    aspects: Annotated[
        str | None, typer.Option(metavar="X,Y|none", help="The aspects' rating columns. none proposes aspects.")
    ] = None,
    count: Annotated[
        int | None, typer.Option("--count", "-n", min=1, max=100, help="The most aspects to propose. [default: 12]")
    ] = None,
    missing: Annotated[list[float] | None, typer.Option(help="A number that means 'not rated'. Repeatable.")] = None,
    scale: Annotated[str | None, typer.Option(metavar="LOW:HIGH", help="The scale of the rating columns.")] = None,
    opinions: options.Opinions = None,
    llm: options.Llm = None,
    llm_model: options.LlmModel = None,
    llm_budget: options.LlmBudget = None,
    preset: Annotated[str | None, typer.Option(help="quick, default or best: trades time for accuracy.")] = None,
    pretrained: Annotated[
        bool | None, typer.Option(help="Learn opinions from pretrained teachers, which are downloaded on first use.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The seed of proposals and training. [default: 0]")] = None,
    device: options.Device = "auto",
    where: report.Where = None,
    since: report.Since = None,
    until: report.Until = None,
    period: report.Period = None,
    compare: report.Compare = None,
    deduplicate: report.Deduplicate = False,
    no_quotes: report.NoQuotes = False,
    title: report.Title = None,
    raw: options.Raw = False,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
) -> None:
    """Go from an export to its report: find the columns and aspects, train, rate, and report.

    Columns are detected, and DIR remembers them. Edit DIR/aspects.toml and run this again to use your edits. With a
    newer export, the aspects and the model are kept.
    """
    from aspectra.analysis.sides import parse_comparison
    from aspectra.data import ReadOptions
    from aspectra.workflows.analyse import analyse_file

    analysis = analyse_file(
        file,
        output,
        retrain=retrain,
        text=options.parse_names(text),
        overall=False if overall == _NONE else overall,
        date=False if date == _NONE else date,
        date_order=date_order,
        by=_parse_optional_names(by),
        aspects=_parse_optional_names(aspects),
        count=count,
        missing=missing,
        scale=scale,
        opinions=opinions,
        llm=llm,
        llm_model=llm_model,
        llm_budget=llm_budget,
        preset=preset,
        pretrained=pretrained,
        seed=seed,
        device=device,
        where=report.parse_where(where),
        since=since,
        until=until,
        period=period,
        compare=parse_comparison(compare),
        deduplicate=deduplicate,
        quotes=not no_quotes,
        title=title,
        raw=raw,
        read=ReadOptions(encoding, sheet, separator),
    )
    print_findings(analysis)
    print_output_paths(analysis)


def print_findings(analysis: "FileAnalysis") -> None:
    """Print the model of `analysis` if it is new, and the report's summary."""
    from aspectra.report.summary import build_summary
    from aspectra.workflows.analysis_directory import MODEL_DIRECTORY

    if analysis.was_trained:
        print_model_summary(analysis.rater, analysis.directory / MODEL_DIRECTORY)
    elif analysis.was_corrected:
        print_opinion_validation(analysis.rater)
    print()
    for sentence in build_summary(analysis.report.findings):
        print(replace_control_characters(f"- {sentence.text}"))
    print()


def print_output_paths(analysis: "FileAnalysis") -> None:
    """Print the files of `analysis`, the page last."""
    from aspectra.workflows.analysis_directory import ASPECTS_FILE, PAGE_FILE, RATINGS_FILE, WORKBOOK_FILE

    for label, name in (("Aspects:", ASPECTS_FILE), ("Ratings:", RATINGS_FILE), ("Tables:", WORKBOOK_FILE)):
        print(f"{label:<8} {analysis.directory / name}")
    print(f"Report:  {(analysis.directory / PAGE_FILE).resolve()}")


def _parse_optional_names(value: str | None) -> list[str] | Literal[False] | None:
    return False if value == _NONE else options.parse_names(value)
