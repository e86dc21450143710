"""`aspectra report`."""

from pathlib import Path
from typing import Annotated

import typer

from aspectra.cli import options
from aspectra.progress import logger

Date = Annotated[str | None, typer.Option(metavar="COL", help="The dates, for trends and alerts.")]
DateOrder = Annotated[str | None, typer.Option(metavar="dmy|mdy|ymd", help="How to read 01/02/03.")]
By = Annotated[str | None, typer.Option(metavar="COL,COL", help="Columns to compare segments by.")]
Where = Annotated[list[str] | None, typer.Option(metavar="COL=VALUE", help="Keep only these rows. Repeatable.")]
Since = Annotated[str | None, typer.Option(metavar="DATE", help="The first day, month or year to keep.")]
Until = Annotated[str | None, typer.Option(metavar="DATE", help="The last day, month or year to keep.")]
Period = Annotated[
    str | None, typer.Option(metavar="UNIT", help="day, week, month, quarter or year. [default: by the dates]")
]
Compare = Annotated[
    str | None,
    typer.Option(
        metavar="last|COL=A,B", help="Compare the last period with the one before, or two versions, products or brands."
    ),
]
Deduplicate = Annotated[bool, typer.Option("--deduplicate", help="Drop repeated submissions of one long review.")]
NoQuotes = Annotated[bool, typer.Option("--no-quotes", help="Leave out all review text.")]
Title = Annotated[str | None, typer.Option(help="The page's title. [default: the file's name]")]


def parse_where(assignments: list[str] | None) -> dict[str, list[str]]:
    """Return the `assignments` of `--where` as the `where` parameter of `analyse`."""
    row_filter: dict[str, list[str]] = {}
    for column, value in options.parse_assignments(assignments, "--where"):
        row_filter.setdefault(column, []).append(value)
    return row_filter


def run_report(
    model: options.Model,
    file: options.File,
    output: Annotated[
        list[Path],
        typer.Option("--output", "-o", metavar="OUT", help="An .html page, or an .xlsx of its tables. Repeatable."),
    ],
    text: options.Text = None,
    overall: Annotated[str | None, typer.Option(metavar="COL", help="The stars. [default: the model's]")] = None,
    date: Date = None,
    date_order: DateOrder = None,
    by: By = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    period: Period = None,
    compare: Compare = None,
    deduplicate: Deduplicate = False,
    no_quotes: NoQuotes = False,
    title: Title = None,
    llm: options.Llm = None,
    llm_model: options.LlmModel = None,
    llm_budget: options.LlmBudget = None,
    threads: options.Threads = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
) -> None:
    """Write one page that shows what is good, bad, changing, and most worth fixing."""
    from aspectra.analysis.sides import parse_comparison
    from aspectra.data import ReadOptions, open_table
    from aspectra.inference.rater import Rater
    from aspectra.llm.session import LlmSession
    from aspectra.workflows.report import analyse, check_report_path
    from aspectra.workflows.theme_names import create_theme_namer

    llm_session = LlmSession.from_parameters(llm, llm_model, llm_budget)
    rater, table = Rater.load(model, threads), open_table(file, ReadOptions(encoding, sheet, separator))
    for path in output:
        check_report_path(path, table)
    report = analyse(
        rater,
        table,
        options.parse_names(text),
        overall=overall,
        date=date,
        date_order=date_order,
        by=options.parse_names(by),
        where=parse_where(where),
        since=since,
        until=until,
        period=period,
        compare=parse_comparison(compare),
        deduplicate=deduplicate,
        quotes=not no_quotes,
        title=title,
        theme_namer=create_theme_namer(llm_session),
    )
    for path in output:
        report.save(path)
        logger.info(f"Wrote the report on {len(report.findings.dataset):,} review(s) to {path}.")
