"""Analyse a synthetic sample, starting from a CSV file."""

from pathlib import Path

from aspectra.atomic_write import is_system_file
from aspectra.data import write_table
from aspectra.data.synthetic import sample_reviews
from aspectra.errors import AspectraError
from aspectra.workflows.analyse import FileAnalysis, analyse_file

REVIEWS_FILE = "synthetic-reviews.csv"


def run_demo(output_directory: Path) -> FileAnalysis:
    """Write the sample as REVIEWS_FILE, unless an earlier demo did, and run `analyse_file` on it.

    Args:
        output_directory: A directory that is new, empty, or the output of an earlier demo.

    Raises:
        AspectraError: `output_directory` contains other files, or as in `analyse_file`.
    """
    reviews_path = output_directory / REVIEWS_FILE
    if not reviews_path.exists():
        if output_directory.is_dir() and not all(map(is_system_file, output_directory.iterdir())):
            raise AspectraError(
                f"{output_directory} contains other files, which the demo might replace. "
                "Give a new directory as `output`.",
                output=output_directory,
            )
        write_table(reviews_path, [sample_reviews()])
    return analyse_file(reviews_path, output_directory, title="A made-up hotel (synthetic reviews)")
