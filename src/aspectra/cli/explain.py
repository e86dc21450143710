"""`aspectra explain`."""

from pathlib import Path
from typing import Annotated

import typer

from aspectra.cli import options


def run_explain(
    model: options.Model,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="One review.")],
    heat_map: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Also write a comprehension model's attention.")
    ] = None,
) -> None:
    """Show one review's ratings, confidence and evidence."""
    from rich.console import Console

    from aspectra.inference.rater import Rater
    from aspectra.persistence.model_directory import check_not_model_file

    rater = Rater.load(model)
    if heat_map:
        check_not_model_file(rater.artifacts, heat_map)
        rater.attention(text).save(heat_map)
    Console().print(rater.explain(text))
