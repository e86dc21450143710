"""`aspectra demo`."""

from pathlib import Path
from typing import Annotated

import typer

from aspectra.cli.analyse import print_findings, print_output_paths


def run_demo(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The output directory.")] = Path("demo"),
) -> None:
    """Run `analyse` on a built-in synthetic sample."""
    from rich.console import Console

    from aspectra.workflows import demo

    result = demo.run_demo(output)
    print_findings(result)
    print("These reviews are synthetic, so the figures say nothing about real ones.\n")
    Console().print(result.rater.explain("Lovely staff, tiny room. The breakfast was tasty."))
    print(f"\nReviews: {output / demo.REVIEWS_FILE}")
    print_output_paths(result)
