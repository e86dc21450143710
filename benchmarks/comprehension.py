"""Yin, Song and Zhang's Tables 2 and 3 and Figure 5. Every model is trained on the training split only.

python -m benchmarks.comprehension [full] [subset] [settings] [epoch]     (all four by default)

Without a GPU this takes about six hours. An interrupted run resumes from its checkpoint.
"""

import re
import sys
import time
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import ttest_ind

from aspectra import Rater, train
from aspectra.errors import Message
from aspectra.progress import TerminalCallback
from aspectra.schema.manifest import Calibration
from benchmarks import embedding_baselines
from benchmarks.datasets import Dataset, compute_scores, load_dataset
from benchmarks.harness import RUNS_DIRECTORY, Result, print_table, record_cpu_time, run_cached
from benchmarks.ratings import create_predictor, evaluate_baseline

SEEDS = range(3)
SUBSET_SIZE = 4000
SUBSET_EPOCHS, SUBSET_DEV_SIZE = 3, 300  # with Muon and so small a dev set, a run takes about ten minutes
ADADELTA_EPOCHS = 5  # of the default 20, which take six hours on one thread
WORD_HOPS = {"hotel": 4, "beer": 6}
# The values to compare with the paper's 4 word hops, 2 sentence hops and 20 keywords.
ABLATIONS = {"word_hops": (1, 6), "sentence_hops": (1, 3), "keywords": (0, 35)}


class EpochRecorder(TerminalCallback):
    """Parses the summary of the training stage on the true ratings into `result`."""

    def __init__(self) -> None:
        super().__init__()
        self.result: Result = {}

    def on_info(self, message: Message) -> None:
        if match := re.match(r"Ratings: (\d+) epochs in (\d+) s, kept epoch (\d+)", message.text):
            epochs, seconds, best_epoch = map(int, match.groups())
            self.result = {"epochs": epochs, "epoch_seconds": seconds / epochs, "best_epoch": best_epoch}


def train_model(dataset: Dataset, run_name: str, network: str, **options: Any) -> tuple[Rater, Result]:
    """Call `aspectra.train` with `options`. Times are wall-clock, and `seconds` excludes the time before a resume."""
    import torch

    from aspectra.training.rater import RATING_NETWORKS
    from benchmarks.hierarchical import MhanNetwork, MhlstmNetwork

    RATING_NETWORKS.update({baseline.name: baseline for baseline in (MhlstmNetwork, MhanNetwork)})
    options = dataset.train_options | {"unlabelled": None, "pretrained": False} | options  # as in the paper
    device = "GPU" if torch.cuda.is_available() else "processor"
    recorder, output, start_time = EpochRecorder(), RUNS_DIRECTORY / f"model-{run_name}", time.monotonic()
    rater = train(dataset.train, **options, network=network, output=output, resume=True, callback=recorder)
    return rater, recorder.result | {"device": device, "seconds": time.monotonic() - start_time}


def score_rater(rater: Rater, dataset: Dataset, table: pl.DataFrame, *, use_decision_rule: bool = False) -> Result:
    """Score `rater` on `table`, decoding by argmax or, if `use_decision_rule`, by Aspectra's decision rule."""
    if not use_decision_rule:
        rater = copy(rater)
        rater.rating = rater.rating.model_copy(update={"calibration": Calibration(squared_weight=0)})
    return compute_scores(create_predictor(rater, dataset)(table), dataset.get_ratings(table))


def evaluate_full_training(dataset_name: str, method: str) -> Result:
    """Train on the whole training split. `method` is `fast`, or the optimizer for `comprehension`."""
    dataset = load_dataset(dataset_name)
    if method == "fast":
        rater, result = train_model(dataset, f"{dataset_name}-alone", "fast")
    else:
        settings = {"word_hops": WORD_HOPS[dataset_name], "optimiser": method}
        epochs = ADADELTA_EPOCHS if method == "adadelta" else None
        run_name = f"{dataset_name}-{method}"
        rater, result = train_model(dataset, run_name, "comprehension", settings=settings, epochs=epochs)
    result["rule"] = score_rater(rater, dataset, dataset.test, use_decision_rule=True)
    return result | score_rater(rater, dataset, dataset.test)


def evaluate_subset_training(network: str, seed: int, setting: str = "", value: int = 0) -> Result:
    """Train on a subset that `seed` samples. The remaining training reviews supply only text, for word vectors."""
    dataset = load_dataset("hotel")
    shuffled = dataset.train.sample(fraction=1, shuffle=True, seed=seed)
    dev_end = SUBSET_SIZE + SUBSET_DEV_SIZE
    rater, result = train_model(
        replace(dataset, train=shuffled[:SUBSET_SIZE], dev=shuffled[SUBSET_SIZE:dev_end]),
        f"subset-{network}-{seed}-{setting}{value}",
        network,
        unlabelled=shuffled[dev_end:]["text"],
        seed=seed,
        epochs=SUBSET_EPOCHS,
        settings={"optimiser": "muon"} | ({setting: value} if setting else {}),
    )
    if (network, seed) == ("comprehension", 0):
        result["dev"] = score_rater(rater, dataset, dataset.dev)
    return result if setting else result | score_rater(rater, dataset, dataset.test)


def evaluate_nbow(dataset_name: str) -> Result:
    """Evaluate a linear SVM for each aspect on the mean of 200-dimensional skip-gram vectors."""
    from aspectra.evaluation.probe import fit_linear_probe

    dataset, result = load_dataset(dataset_name), {}
    with record_cpu_time(result):
        embed = embedding_baselines.fit_word2vec(dataset.join_texts(dataset.train), 200, epochs=5)["averaged"]
        train_vectors = embed(dataset.join_texts(dataset.train))
        models = [
            fit_linear_probe(train_vectors[~np.isnan(ratings)], ratings[~np.isnan(ratings)])
            for ratings in dataset.get_ratings(dataset.train).T
        ]
    test_vectors = embed(dataset.join_texts(dataset.test))
    y_pred = np.column_stack([model.predict(test_vectors) for model in models])
    return result | compute_scores(y_pred, dataset.get_ratings(dataset.test))


def measure_epoch_time(threads: int) -> Result:
    """Measure the wall-clock time of an epoch on hotel, on an idle machine. `threads` only keys the cache."""
    dataset, recorder = load_dataset("hotel"), EpochRecorder()
    options = dataset.train_options | {"unlabelled": None}
    train(dataset.train, **options, network="comprehension", epochs=1, callback=recorder)
    return recorder.result


def print_full_results(dataset_name: str) -> None:
    rows = {
        "Majority": run_cached(evaluate_baseline, "majority", dataset_name, 0),
        "SVM": run_cached(evaluate_baseline, "svm", dataset_name, 0),
        "NBoW": run_cached(evaluate_nbow, dataset_name),
        "`fast`": run_cached(evaluate_full_training, dataset_name, "fast"),
    }
    if dataset_name == "hotel":
        rows["`comprehension`, Adadelta"] = run_cached(evaluate_full_training, dataset_name, "adadelta")
    rows["`comprehension`, Muon"] = run_cached(evaluate_full_training, dataset_name, "muon")
    columns = {
        "Accuracy": "{accuracy:.2f}",
        "MSE": "{mse:.3f}",
        "Accuracy by the rule": "{rule[accuracy]:.2f}",
        "MSE by the rule": "{rule[mse]:.3f}",
        "Epoch kept": "{best_epoch} of {epochs}",
        "An epoch, s": "{epoch_seconds:,.0f}",
        "Training, s": "{seconds:,.0f}",
        "On": "{device}",
    }
    print_table(dataset_name.capitalize(), columns, rows.items())


def print_subset_results() -> None:
    scores_by_network = {
        network: pl.DataFrame(run_cached(evaluate_subset_training, network, seed) for seed in SEEDS)["accuracy", "mse"]
        for network in ("MHLSTM", "MHAN", "comprehension")
    }
    rows = {
        network: {"mean": scores.mean().row(0), "std": scores.std().row(0)}
        | ({"p": ttest_ind(scores, scores_by_network["comprehension"]).pvalue} if network != "comprehension" else {})
        for network, scores in scores_by_network.items()
    }
    columns = {
        "Accuracy": "{mean[0]:.2f} ({std[0]:.2f})",
        "MSE": "{mean[1]:.3f} ({std[1]:.3f})",
        "p, accuracy": "{p[0]:.1g}",
        "p, MSE": "{p[1]:.1g}",
    }
    print_table(f"{SUBSET_SIZE:,} hotel reviews (test)", columns, rows.items())


def print_ablations() -> None:
    rows = {"The paper's": run_cached(evaluate_subset_training, "comprehension", 0)}
    for setting, values in ABLATIONS.items():
        for value in values:
            rows[f"`{setting}={value}`"] = run_cached(evaluate_subset_training, "comprehension", 0, setting, value)
    print_table("Settings (dev)", {"Accuracy": "{dev[accuracy]:.2f}", "MSE": "{dev[mse]:.3f}"}, rows.items())


def main(sections: list[str]) -> None:
    if "full" in sections:
        for dataset_name in WORD_HOPS:
            print_full_results(dataset_name)
    if "subset" in sections:
        print_subset_results()
    if "settings" in sections:
        print_ablations()
    if "epoch" in sections:
        rows = [("2", run_cached(measure_epoch_time, 2, threads=2))]
        print_table("Threads", {"Seconds an epoch": "{epoch_seconds:,.0f}"}, rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ["full", "subset", "settings", "epoch"])
