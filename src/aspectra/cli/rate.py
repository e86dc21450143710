"""`aspectra rate`."""

from functools import partial
from typing import Annotated

import typer

from aspectra.cli import options
from aspectra.progress import logger


def run_rate(
    model: options.Model,
    file: options.File,
    output: options.Output,
    text: options.Text = None,
    evidence: Annotated[bool, typer.Option("--evidence", help="Add the clauses behind each rating.")] = False,
    no_overall: options.NoOverall = False,
    raw: options.Raw = False,
    threads: options.Threads = None,
    ray: options.Ray = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
) -> None:
    """Add a rating for each aspect to every row."""
    from aspectra.data import ReadOptions, open_table
    from aspectra.distributed.runner import run_on_ray
    from aspectra.inference.rater import Rater
    from aspectra.workflows.rate import rate_file

    rater, table = Rater.load(model, threads), open_table(file, ReadOptions(encoding, sheet, separator))
    text_columns = rater.resolve_text_columns(table, options.parse_names(text))  # once, for all of Ray's shards
    job = partial(rate_file, text=text_columns.assignments, evidence=evidence, overall=not no_overall, raw=raw)
    row_count = run_on_ray(job, rater, table, output, ray, threads) if ray else job(rater, table, output)
    logger.info(f"Wrote {row_count:,} rated row(s) to {'standard output' if output == '-' else output}.")
