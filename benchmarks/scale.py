"""The commands on large inputs: CPU time and peak memory.

python -m benchmarks.scale [rate] [embed] [evaluate] [giants] [train]     (all by default)

The first three read 5,000,000 reviews and a tenth of that. `rate=500000` sets another size.
`giants` rates single reviews of one and two megabytes.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.datasets import ASPECTS
from benchmarks.harness import (
    CONFIGS_DIRECTORY,
    DATA_DIRECTORY,
    RUNS_DIRECTORY,
    Result,
    print_table,
    record_cpu_time,
    run_cached,
)
from benchmarks.ratings import ensure_default_models

STREAMING_REVIEW_COUNT = 5_000_000
TRAINING_REVIEW_COUNT = 1_500_000
# name -> (title, command, file suffix)
STREAMING_COMMANDS = {
    "rate": ("`rate`, CSV to CSV", ["rate"], ".csv"),
    "embed": ("`vectors embed`, Parquet to Parquet", ["vectors", "embed"], ".parquet"),
    "evaluate": ("`evaluate`, Parquet", ["evaluate"], ".parquet"),
}
LONG_REVIEW_TITLES = {
    "prose": "Prose",
    "unpunctuated": "Words without punctuation",
    "unspaced": "Letters without spaces or punctuation",
    "chinese": "Chinese without spaces or punctuation",
    "symbols": "A token for every byte",
    "in-batch": "Prose, among 500 usual reviews",
}
_CHUNK_ROWS = 100_000


def get_input_path(review_count: int, suffix: str) -> Path:
    return RUNS_DIRECTORY / f"beer-{review_count}{suffix}"


def write_reviews(review_count: int, suffix: str, dataset_name: str) -> Result:
    """Write reviews that join the first half of a beer review, with its ratings, to the second half of another.

    This makes duplicates rare. If `dataset_name` is hotel, whose model has the most aspects and words, one column of
    ratings is copied for each of its aspects.
    """
    from aspectra.data import write_table

    beer, rng = pl.read_parquet(DATA_DIRECTORY / "beer" / "train.parquet"), np.random.default_rng(0)
    if dataset_name == "hotel":
        beer = beer.select("style", "text", **dict.fromkeys(ASPECTS["hotel"], "palate"))
    words = pl.col("text").str.split(" ")
    midpoint = words.list.len() // 2
    heads, tails = beer.select(
        head=words.list.head(midpoint).list.join(" "), tail=words.list.slice(midpoint).list.join(" ")
    )
    index_pairs = (
        rng.integers(len(beer), size=(2, min(_CHUNK_ROWS, review_count - start)))
        for start in range(0, review_count, _CHUNK_ROWS)
    )
    chunks = (beer[first].with_columns(text=heads[first] + " " + tails[second]) for first, second in index_pairs)
    return {"row_count": write_table(get_input_path(review_count, suffix), chunks, raw=True)}


def measure_command(*arguments: object) -> Result:
    from aspectra.cli import app

    result: Result = {}
    with record_cpu_time(result):
        app(list(map(str, arguments)), standalone_mode=False)
    return result


def measure_streaming(name: str, review_count: int) -> Result:
    _, command, suffix = STREAMING_COMMANDS[name]
    model_path = ensure_default_models("hotel")[0]
    with tempfile.TemporaryDirectory(dir=RUNS_DIRECTORY) as directory:
        output_options = ["--json"] if name == "evaluate" else ["-o", Path(directory, f"out{suffix}")]
        result = measure_command(*command, model_path, get_input_path(review_count, suffix), *output_options)
    return result | {"speed": review_count / result["seconds"]}


def measure_long_review(text_type: str, megabytes: int, evidence: bool) -> Result:
    from aspectra import Rater

    short_texts = pl.read_parquet(DATA_DIRECTORY / "hotel" / "train.parquet", n_rows=8000)["text"]
    prose = short_texts.str.join(" ")
    text = {
        "unpunctuated": lambda: prose.str.replace_all(r"[^a-zA-Z]+", " ").item(),
        "unspaced": lambda: prose.str.replace_all(r"[^a-zA-Z]+", "").item(),
        "chinese": lambda: "酒店的房间很干净服务也不错" * 200_000,
        "symbols": lambda: "a!" * 2_500_000,
    }.get(text_type, prose.item)()
    long_text = text.encode()[: megabytes * 10**6].decode(errors="ignore")
    reviews = [*short_texts[:250], long_text, *short_texts[250:500]] if text_type == "in-batch" else [long_text]
    rater, result = Rater.load(ensure_default_models("hotel")[0]), {}
    with record_cpu_time(result):
        rater.rate(reviews, evidence=evidence)
    return result


def measure_training(review_count: int) -> Result:
    """Measure one epoch. Later epochs repeat the same steps and need no more memory."""
    with tempfile.TemporaryDirectory(dir=RUNS_DIRECTORY) as directory:
        options = ["--text", "text", "--config", CONFIGS_DIRECTORY / "beer.toml", "--epochs", 1]
        return measure_command(
            "train", get_input_path(review_count, ".parquet"), "-o", Path(directory, "model"), *options
        )


def print_streaming_results(name: str, max_review_count: int = STREAMING_REVIEW_COUNT) -> None:
    title, _, suffix = STREAMING_COMMANDS[name]
    rows = []
    for review_count in (max_review_count // 10, max_review_count):
        run_cached(write_reviews, review_count, suffix, "hotel")
        rows.append((f"{review_count:,} reviews", run_cached(measure_streaming, name, review_count)))
    print_table(title, {"Seconds": "{seconds:.1f}", "Reviews/s": "{speed:,.0f}", "Peak GB": "{peak_gb:.2f}"}, rows)


def print_long_review_results() -> None:
    cases = {f"{size} MB{', evidence' * evidence}": (size, evidence) for evidence in (False, True) for size in (1, 2)}
    columns = {
        heading: f"{{runs[{index}][seconds]:.2f}} s, {{runs[{index}][peak_gb]:.2f}} GB"
        for index, heading in enumerate(cases)
    }
    rows = [
        (title, {"runs": [run_cached(measure_long_review, text_type, *case) for case in cases.values()]})
        for text_type, title in LONG_REVIEW_TITLES.items()
    ]
    print_table("One review", columns, rows)


def print_training_results() -> None:
    run_cached(write_reviews, TRAINING_REVIEW_COUNT, ".parquet", "beer")
    row = (f"{TRAINING_REVIEW_COUNT:,} reviews", run_cached(measure_training, TRAINING_REVIEW_COUNT))
    print_table("Training", {"Seconds": "{seconds:.0f}", "Peak GB": "{peak_gb:.2f}"}, [row])


def main(arguments: list[str]) -> None:
    sections: dict[str, Callable[..., None]] = {
        **{name: partial(print_streaming_results, name) for name in STREAMING_COMMANDS},
        "giants": print_long_review_results,
        "train": print_training_results,
    }
    for argument in arguments or sections:
        name, *size = argument.split("=")
        sections[name](*map(int, size))


if __name__ == "__main__":
    main(sys.argv[1:])
