"""Arguments and options that several commands share."""

import csv
from pathlib import Path
from typing import Annotated

import typer

from aspectra.errors import AspectraError

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE", help="Reviews: CSV, TSV, Parquet, JSON or Excel; a directory, glob or zip of them; - for stdin."
    ),
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model directory.")]
Encoding = Annotated[str | None, typer.Option(help="The file's text encoding.")]
Sheet = Annotated[str | None, typer.Option(help="The workbook's sheet, or the key of the JSON array.")]
Separator = Annotated[str | None, typer.Option(help="The character between cells.")]
Text = Annotated[str | None, typer.Option(metavar="A,B", help="The text columns.")]
Output = Annotated[
    str,
    typer.Option("--output", "-o", metavar="OUT", help="A .csv, .tsv, .parquet, .jsonl or .xlsx file; - for stdout."),
]
Raw = Annotated[bool, typer.Option("--raw", help="Do not escape CSV cells that a spreadsheet would run as formulas.")]
NoOverall = Annotated[bool, typer.Option("--no-overall", help="Rate from the text alone, ignoring the overall stars.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Threads = Annotated[int | None, typer.Option(min=1, help="Threads to use. [default: all cores]")]
Ray = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on a Ray cluster (HOST:PORT, auto or local), Parquet to Parquet."),
]
ModelOutput = Annotated[
    Path, typer.Option("--output", "-o", metavar="MODEL", help="The directory to save the model as.")
]
Init = Annotated[Path | None, typer.Option(metavar="MODEL", help="Continue training this model.")]
Set = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting of the network. Repeatable.")
]
Epochs = Annotated[int | None, typer.Option(help="Passes over the reviews. [default: by their number]")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed, data and machine give the same result.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N. auto is a GPU if there is one.")]
Opinions = Annotated[
    str | None,
    typer.Option(metavar="LABELS", help="Your labels for sentences, which correct the model: text, aspect, polarity."),
]
Llm = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Send samples of the reviews to this OpenAI-compatible server. [default: none]"),
]
LlmModel = Annotated[str | None, typer.Option(metavar="NAME", help="The model on the server of --llm.")]
LlmBudget = Annotated[int | None, typer.Option(metavar="TOKENS", help="The LLM's most tokens. [default: 300000]")]
Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free port.")]
Host = Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a token.")]
Resume = Annotated[bool, typer.Option("--resume", help="Continue from the checkpoint of an interrupted run.")]


def parse_names(value: str | None) -> list[str] | None:
    """Split the `value` `A,B` into names. As in CSV, a name that contains a comma goes in double quotes."""
    return [name for name in next(csv.reader([value], skipinitialspace=True)) if name.strip()] if value else None


def parse_assignments(assignments: list[str] | None, flag: str) -> list[tuple[str, str]]:
    """Split each `NAME=VALUE` that was given to `flag` into a pair.

    Raises:
        AspectraError: An assignment has no `=`.
    """
    pairs = []
    for assignment in assignments or []:
        name, separator, value = assignment.partition("=")
        if not separator:
            raise AspectraError(f"{flag} takes NAME=VALUE, not {assignment!r}.")
        pairs.append((name, value))
    return pairs


def parse_settings(assignments: list[str] | None) -> dict[str, str]:
    """Return the `assignments` of `--set` as the `settings` parameter of a workflow."""
    return {name.strip().replace("-", "_"): value for name, value in parse_assignments(assignments, "--set")}
