"""The wall-clock time of each feature through each interface that has it. `benchmarks.speed` runs it."""

import gc
import re
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import polars as pl

from aspectra import Rater, analyse
from benchmarks.harness import DATA_DIRECTORY, Result

ASPECTRA_COMMAND = [sys.executable, "-m", "aspectra"]
_MAX_REVIEWS_PER_REQUEST = 10_000
_SHORT_REVIEW_CHARACTERS = 200
_REPEAT_SECONDS = 0.3  # a faster call is repeated


@contextmanager
def start_server(model_path: str | Path) -> Iterator[httpx.Client]:
    """Serve the model at `model_path` on a free loopback port, and yield a client for it."""
    command = [*ASPECTRA_COMMAND, "serve", model_path, "--port", "0", "--max-mb", "500"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            first_line = process.stderr.readline()
            url = (re.search(r"http://\S+", first_line) or sys.exit(first_line))[0]
            with httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
                yield client
        finally:
            process.terminate()


def run_command(*arguments: str | Path) -> None:
    subprocess.run([*ASPECTRA_COMMAND, *arguments], check=True, capture_output=True)


def measure_wall_time(function: Callable[[], object]) -> float:
    """Return the median seconds of the calls of `function` that start within `_REPEAT_SECONDS`."""
    durations: list[float] = []
    while sum(durations) < _REPEAT_SECONDS:
        durations.append(timeit.timeit(function, "gc.enable()", number=1, globals={"gc": gc}))
    return statistics.median(durations)


def load_reviews(kind: str, review_count: int) -> pl.DataFrame:
    """Return a sample of "long" hotel reviews, of their "short" beginnings, or of "Chinese" restaurant reviews."""
    if kind == "Chinese":
        reviews = pl.read_csv(DATA_DIRECTORY / "restaurant_zh" / "reviews.csv", infer_schema=False)
        reviews = reviews.select(text="reviewbody")
    else:
        reviews = pl.read_parquet(DATA_DIRECTORY / "hotel" / "extra.parquet").drop_nulls("text")
    reviews = reviews.sample(review_count, with_replacement=review_count > len(reviews), seed=0)
    return reviews.with_columns(pl.col("text").str.head(_SHORT_REVIEW_CHARACTERS)) if kind == "short" else reviews


def measure_interfaces(model_path: Path, inputs: Sequence[tuple[str, int, str]]) -> Result:
    """Return the seconds of each case, by input and then by the case's label.

    Args:
        model_path: A hotel model.
        inputs: Each has the arguments of `load_reviews`, and a pattern for the labels of the cases to run.
    """
    rater, results = Rater.load(model_path), {}
    with TemporaryDirectory() as directory, start_server(model_path) as client:
        for kind, review_count, pattern in inputs:
            cases = _create_cases(rater, client, load_reviews(kind, review_count), Path(directory))
            results[f"{review_count:,} {kind}"] = {
                label: measure_wall_time(case) for label, case in cases.items() if re.search(pattern, label)
            }
    return {"seconds": results}


def _create_cases(
    rater: Rater, client: httpx.Client, reviews: pl.DataFrame, directory: Path
) -> dict[str, Callable[[], object]]:
    input_path, output_path, report_path = (directory / name for name in ("in.parquet", "out.parquet", "report.html"))
    reviews.write_parquet(input_path)
    texts, model_path = reviews["text"].to_list(), rater.artifacts.directory

    def post_reviews(route: str, **options: object) -> None:
        for start in range(0, len(texts), _MAX_REVIEWS_PER_REQUEST):
            body = {"reviews": texts[start : start + _MAX_REVIEWS_PER_REQUEST], **options}
            client.post(route, json=body).raise_for_status()

    def upload_file(route: str) -> None:
        client.post(route, files={"file": (input_path.name, input_path.read_bytes())}).raise_for_status()

    return {
        "`rate`, Python": lambda: rater.rate(texts),
        "`rate`, command": lambda: run_command("rate", model_path, input_path, "-o", output_path),
        "`rate`, HTTP": lambda: post_reviews("rate"),
        "Evidence, Python": lambda: rater.rate(texts, evidence=True),
        "Evidence, command": lambda: run_command("rate", model_path, input_path, "-o", output_path, "--evidence"),
        "Evidence, HTTP": lambda: post_reviews("rate", evidence=True),
        "Vectors, Python": lambda: rater.embedder.embed(texts),
        "Vectors, command": lambda: run_command("vectors", "embed", model_path, input_path, "-o", output_path),
        "Vectors, HTTP": lambda: post_reviews("embed"),
        "`report`, Python": lambda: analyse(rater, reviews).save(report_path),
        "`report`, command": lambda: run_command("report", model_path, input_path, "-o", report_path),
        "`report`, HTTP": lambda: upload_file("files/report"),
        "`inspect`, command": lambda: run_command("inspect", input_path),
    }
