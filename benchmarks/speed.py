"""Every table of docs/speed.md, from trained models. Nothing is cached, and all but `comparison` need an idle machine.

python -m benchmarks.speed hotel=MODEL [hotel=MODEL] [beer=MODEL] [airline=MODEL] [--only TABLE ...]

A model is trained on its data set's train split; for airline, that of fold 0. The tables other than `comparison` use
the first hotel model. `server` needs wrk on the PATH.
"""

import argparse
import logging
import os
import timeit
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from aspectra import Rater
from aspectra.progress import logger
from benchmarks.datasets import load_dataset
from benchmarks.harness import Result, measure_throughput, print_table, run_in_process
from benchmarks.interfaces import load_reviews, measure_interfaces, measure_wall_time, run_command
from benchmarks.ratings import create_predictor, fit_fasttext, score_test_split
from benchmarks.server import measure_server

_TABLES = ("comparison", "process", "server", "interfaces")
_ROUND_COUNT = 5
_THREAD_REVIEW_COUNT = 16_000
# The kind of review, their count, and a pattern for the cases. All cases would take minutes on the largest input.
_INTERFACE_INPUTS = (
    ("short", 1, "^(?!`report`)"),
    ("short", 1000, ""),
    ("short", 100_000, "^(?!`report`)"),
    ("long", 1, "^(?!`report`)"),
    ("long", 1000, ""),
    ("long", 100_000, "^(?!`report`).*command"),
    ("Chinese", 1, "^(?!`report`).*Python"),
    ("Chinese", 1000, "^(?!`report`)"),
)

logger.setLevel(logging.ERROR)  # also in the processes that import this module to measure


def compare_with_fasttext(dataset_name: str, model_paths: list[Path]) -> Result:
    """Measure reviews per CPU second from raw text. Methods are interleaved, so ratios hold on a loaded machine."""
    dataset = load_dataset(dataset_name)
    texts, predict = dataset.test[list(dataset.text_columns)], fit_fasttext(dataset)
    rows = {"fastText": score_test_split(predict, dataset)}
    calls = {("fastText", "speed"): partial(predict, texts)}
    for path in model_paths:
        rater = Rater.load(path, threads=1)
        rows[path.name] = score_test_split(create_predictor(rater, dataset), dataset)
        calls[path.name, "speed"] = partial(rater.rate, texts)
        calls[path.name, "evidence"] = partial(rater.rate, texts, evidence=True)
        calls[path.name, "vectors"] = partial(rater.embedder.embed, texts)
    for _ in range(_ROUND_COUNT):
        for (label, key), call in calls.items():
            rows[label][key] = max(rows[label].get(key, 0), measure_throughput(call, len(texts), repeats=1))
    for row in rows.values():
        row["ratio"] = row["speed"] / rows["fastText"]["speed"]
        row |= {f"{key}_ratio": row[key] / row["speed"] for key in ("evidence", "vectors") if key in row}
    return {"rows": rows}


def measure_process(model_path: Path) -> Result:
    """Measure the start of a command, with an empty cache of machine code and with a full one, and two threads."""
    seconds = {"`aspectra --help`": measure_wall_time(partial(run_command, "--help"))}
    texts = load_reviews("long", _THREAD_REVIEW_COUNT)[["text"]]
    for thread_count in (1, 2):
        rate_texts = partial(Rater.load(model_path, thread_count).rate, texts)
        label = f"{len(texts):,} reviews in Python, {thread_count} thread(s)"
        seconds[label] = min(timeit.repeat(rate_texts, number=1, repeat=2))
    with TemporaryDirectory() as directory:
        os.environ["NUMBA_CACHE_DIR"], input_path = directory, Path(directory, "review.csv")
        texts.head(1).write_csv(input_path)
        for label in ("the first time", "afterwards"):
            rate_file = partial(run_command, "rate", model_path, input_path, "-o", Path(directory, "rated.csv"))
            seconds[f"`aspectra rate` on one review, {label}"] = measure_wall_time(rate_file)
    return {"seconds": seconds}


def print_comparison(dataset_name: str, model_paths: list[Path]) -> None:
    columns = {
        "Accuracy": "{accuracy:.1f}",
        "MSE": "{mse:.2f}",
        "Reviews/s": "{speed:,.0f}",
        "Times fastText": "{ratio:.2f}",
        "With evidence": "{evidence_ratio:.0%}",
        "Vectors, times rating": "{vectors_ratio:.1f}",
    }
    rows = run_in_process(compare_with_fasttext, dataset_name, model_paths)["rows"]
    print_table(dataset_name.capitalize(), columns, rows.items())


def print_interfaces(model_path: Path) -> None:
    runs = run_in_process(measure_interfaces, model_path, _INTERFACE_INPUTS)["seconds"]
    rows = ((label, {heading: run.get(label) for heading, run in runs.items()}) for label in runs["1,000 long"])
    print_table("Seconds", {heading: f"{{{heading}:.2g}}" for heading in runs}, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", metavar="DATASET=MODEL")
    parser.add_argument("--only", nargs="+", choices=_TABLES, default=_TABLES, metavar="TABLE")
    arguments = parser.parse_args()
    paths_by_dataset: dict[str, list[Path]] = {}
    for dataset_name, _, path in (model.partition("=") for model in arguments.models):
        paths_by_dataset.setdefault(dataset_name, []).append(Path(path))
    if "comparison" in arguments.only:
        for dataset_name, model_paths in paths_by_dataset.items():
            print_comparison(dataset_name, model_paths)
    if "process" in arguments.only:
        seconds = run_in_process(measure_process, paths_by_dataset["hotel"][0], threads=2)["seconds"]
        print_table("Process", {"Seconds": "{value:.2f}"}, ((key, {"value": value}) for key, value in seconds.items()))
    if "server" in arguments.only:
        summaries = run_in_process(measure_server, paths_by_dataset["hotel"][0], threads=2)["summaries"]
        print_table("Load", {"Result": "{value}"}, ((key, {"value": value}) for key, value in summaries.items()))
    if "interfaces" in arguments.only:
        print_interfaces(paths_by_dataset["hotel"][0])


if __name__ == "__main__":
    main()
