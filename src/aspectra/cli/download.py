"""`aspectra download`."""

from pathlib import Path
from typing import Annotated

import typer


def run_download(
    language: Annotated[
        str, typer.Option(metavar="CODE", help="The reviews' language, such as es. All but en share one set of models.")
    ] = "en",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Also copy the models into this directory.")
    ] = None,
) -> None:
    """Download the pretrained models that training uses, for use offline."""
    from aspectra.training.pretrained.files import DIRECTORY_VARIABLE
    from aspectra.workflows.download import download

    for name, directory in download(language, output).items():
        print(f"{name}: {directory}")
    if output is not None:
        print(f"To train with these files, set {DIRECTORY_VARIABLE}={output.resolve()}")
