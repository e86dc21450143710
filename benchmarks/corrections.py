"""Corrections: the student's opinions after it has learned dev's labels, which stand in for a person's.

python -m benchmarks.corrections [restaurant] [laptop]     (both by default)
    [--strategies pick random all] [--split dev]

With `--split dev`, a third of dev is scored and the labels come from the rest. The students are those of
`benchmarks.opinions`, and are trained if they are missing. Times are CPU seconds on one thread.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from aspectra.data.opinion_labels import OpinionLabels
from benchmarks.harness import Result, print_table, record_cpu_time, run_cached
from benchmarks.opinions import (
    ensure_model,
    get_model_path,
    get_train_options,
    parse_arguments,
    read_label_sets,
    score_opinions,
    select_teacher_cache,
)

if TYPE_CHECKING:
    from aspectra import Rater

DATASET_NAMES = ("restaurant", "laptop")
STRATEGY_TITLES = {"none": "no labels", "random": "200 random", "pick": "200 picked", "all": "all of dev"}
SENTENCE_COUNT = 200
SEEDS = range(3)
_BLOCK_SIZE = 40  # consecutive sentences on one side of the dev split, so that few reviews are on both


def take_sentences(labels: OpinionLabels, indices: np.ndarray) -> OpinionLabels:
    return replace(labels, texts=[labels.texts[index] for index in indices], mask=labels.mask[indices])


def split_labels(dataset_name: str, split: str, aspects: list[str]) -> tuple[OpinionLabels, OpinionLabels]:
    """Return the labels that may be learned, and those that are scored."""
    dev = read_label_sets(dataset_name, "dev", aspects)[dataset_name]
    if split == "test":
        return dev, read_label_sets(dataset_name, "test", aspects)[dataset_name]
    is_scored = np.arange(len(dev.texts)) // _BLOCK_SIZE % 3 == 0
    return take_sentences(dev, np.flatnonzero(~is_scored)), take_sentences(dev, np.flatnonzero(is_scored))


def select_labels(rater: "Rater", candidates: OpinionLabels, strategy: str, seed: int) -> OpinionLabels:
    """Return the `candidates` that `strategy` has a person label."""
    from aspectra import pick_opinions

    if strategy == "all":
        return candidates
    if strategy == "random":
        return take_sentences(
            candidates, np.random.default_rng(seed).permutation(len(candidates.texts))[:SENTENCE_COUNT]
        )
    sheet = pick_opinions(rater, candidates.texts, SENTENCE_COUNT, seed=seed)
    return take_sentences(candidates, sheet["row"].unique(maintain_order=True).to_numpy() - 1)


def evaluate_corrections(dataset_name: str, strategy: str, split: str) -> Result:
    """Correct the student once for each seed, or only once with all labels, and score it."""
    from aspectra import Rater, correct_opinions
    from aspectra.workflows.evaluate_opinions import predict_opinions

    select_teacher_cache(dataset_name)
    student = Rater.load(get_model_path(dataset_name, "student"), threads=1)
    candidates, scored = split_labels(dataset_name, split, [aspect.name for aspect in student.aspects])
    runs = []
    for seed in SEEDS if strategy in ("random", "pick") else SEEDS[:1]:
        rater, run = student, {}
        if strategy != "none":
            labels = select_labels(student, candidates, strategy, seed)
            with record_cpu_time(run):
                rater = correct_opinions(student, get_train_options(dataset_name)["reviews"], labels, seed=seed)
            learned_scores = score_opinions(labels.mask, predict_opinions(rater, labels.texts))
            run["learned_percent"] = 100 * learned_scores["passed"] / learned_scores["total"]
        runs.append(run | score_opinions(scored.mask, predict_opinions(rater, scored.texts)))
    return {"runs": runs}


def main(dataset_names: list[str], strategies: list[str], split: str) -> None:
    rows = {}
    for dataset_name in dataset_names:
        ensure_model(dataset_name, "student")
        for strategy in ("none", *strategies):
            result = run_cached(evaluate_corrections, dataset_name, strategy, split)
            runs = pl.DataFrame(result["runs"])
            f1_scores = ", ".join(f"{score:.1f}" for score in runs["opinion_f1"]) if len(runs) > 1 else ""
            summary = runs.mean().row(0, named=True) | {"f1_scores": f1_scores}
            rows[f"{dataset_name}, {STRATEGY_TITLES[strategy]}"] = result | summary
    columns = {
        "Opinion F1": "{opinion_f1:.1f}",
        "By seed": "{f1_scores}",
        "Complaint F1": "{complaint_f1:.1f}",
        "Polarity": "{polarity_accuracy:.1f}",
        "Labels reproduced, %": "{learned_percent:.1f}",
        "Seconds": "{seconds:.0f}",
        "GB": "{peak_gb:.1f}",
    }
    print_table(f"Corrections ({split})", columns, rows.items())


if __name__ == "__main__":
    main(**parse_arguments(__doc__, DATASET_NAMES, "--strategies", list(STRATEGY_TITLES)[1:]))
