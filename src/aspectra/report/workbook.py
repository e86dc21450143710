"""Writing the report's workbook: a sheet for each table, a key to their columns, and the summary."""

from pathlib import Path

import polars as pl

from aspectra.analysis.results import AnalysisResults
from aspectra.data import write_workbook
from aspectra.report.formatting import format_count, format_quote
from aspectra.report.key import describe_column, describe_table
from aspectra.report.page import ReportHeader
from aspectra.report.summary import build_summary

_IDENTIFIER_COLUMNS = ("theme", "group", "rating")  # numbers that are shown as they are
_INTERVAL_COLUMNS = ("low", "high", "difference")  # percentages in a table of shares


def write_report_workbook(path: str | Path, results: AnalysisResults, header: ReportHeader) -> None:
    """Write each table of `results` to a sheet of the workbook `path`, followed by the sheets `key` and `about`.

    Raises:
        AspectraError: A table exceeds a sheet's limits, or the write fails.
    """
    tables = results.tables
    key_rows = [
        row
        for name, table in tables.items()
        for row in [
            (name, None, describe_table(name)),
            *((name, column, describe_column(name, column)) for column in table.columns),
        ]
    ]
    summary = [sentence.text for sentence in build_summary(results)]
    sheets = {name: _format_quotes(table) for name, table in tables.items()} | {
        "key": pl.DataFrame(key_rows, ["sheet", "column", "meaning"], orient="row"),
        "about": pl.DataFrame({header.title: [format_count(len(results.dataset), "review"), *header.notes, *summary]}),
    }
    write_workbook(path, sheets, {name: _choose_number_formats(table) for name, table in tables.items()})


def _format_quotes(table: pl.DataFrame) -> pl.DataFrame:
    if "quotes" not in table.columns:
        return table
    cells = ["\n".join(map(format_quote, quotes or ())) for quotes in table["quotes"].to_list()]
    return table.with_columns(quotes=pl.Series(cells, dtype=pl.String))


def _choose_number_formats(table: pl.DataFrame) -> dict[str, str]:
    is_share_table = "share_a" in table.columns or "share" in table.columns
    formats = {}
    for name, dtype in table.drop(_IDENTIFIER_COLUMNS, strict=False).schema.items():
        if dtype.is_integer():
            formats[name] = "#,##0"
        elif dtype.is_float():
            is_share = "share" in name or (is_share_table and name in _INTERVAL_COLUMNS)
            formats[name] = "0.0E+00" if name == "p_value" else "0.00%" if is_share else "0.00"
    return formats
