"""Opinions on labelled sentences: the student beside its teacher alone and the keywords alone.

python -m benchmarks.opinions [restaurant] [laptop] [restaurant_es] [hotel]     (all four by default)
    [--methods student teacher keywords] [--split dev]

Models stay in the runs directory and are reused; delete one to train it again. An interrupted run resumes. Each data
set has its own cache of teacher outputs there, so that its first training is timed cold, unless ASPECTRA_CACHE_DIR is
set. Training times are wall-clock on two threads, and need an idle machine.
"""

import argparse
import json
import os
import time
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import mock

import numpy as np
import polars as pl

from aspectra.data.opinion_labels import OpinionLabels, read_opinion_labels
from aspectra.evaluation.opinions import compute_opinion_scores
from aspectra.schema.opinions import NEUTRAL
from benchmarks.datasets import load_dataset
from benchmarks.harness import (
    DATA_DIRECTORY,
    RUNS_DIRECTORY,
    Result,
    get_result_path,
    measure_throughput,
    print_table,
    run_cached,
    run_in_process,
)
from benchmarks.ratings import create_predictor, predict_confidence, score_test_split

if TYPE_CHECKING:
    from aspectra import Rater

DATASET_NAMES = ("restaurant", "laptop", "restaurant_es", "hotel")
METHOD_TITLES = {"student": "student", "teacher": "teacher alone", "keywords": "keywords alone"}
TRAINING_THREADS = 2
BEHAVIOUR = "behaviour"
_CACHE_VARIABLE = "ASPECTRA_CACHE_DIR"


class _TeacherReachedError(Exception):
    """Stops `train` before the teachers run. `args` are the arguments of `label_with_pretrained_models`."""


def get_model_path(dataset_name: str, method: str) -> Path:
    return RUNS_DIRECTORY / f"opinions-{dataset_name}-{method}"


def get_train_options(dataset_name: str) -> dict[str, Any]:
    """Return the arguments of `train` that give it the data set. All others keep their defaults."""
    if dataset_name == "hotel":
        dataset = load_dataset("hotel")
        options = {"reviews": dataset.train, "unlabelled": None, "overall": dataset.overall_column}
        return dataset.train_options | options
    directory = DATA_DIRECTORY / "opinions" / dataset_name
    return {
        "reviews": directory / "reviews.parquet",
        "text": "text",
        "config": directory / "aspects.toml",
        "overall": None if dataset_name == "restaurant_es" else "stars",
    }


def read_label_sets(dataset_name: str, split: str, aspects: list[str]) -> dict[str, OpinionLabels]:
    """Return, by name, the labelled sentences of `split` on which the model of `dataset_name` is scored."""
    if dataset_name == "hotel":
        return {"hotel": read_hotel_labels(split, aspects)}
    file_names = {dataset_name: split}
    if dataset_name == "restaurant":
        # The behaviour sentences are held out from tuning.
        file_names |= {"MAMS": f"mams_{split}"} | ({BEHAVIOUR: BEHAVIOUR} if split == "test" else {})
    directory = DATA_DIRECTORY / "opinions" / dataset_name
    return {name: read_opinion_labels(directory / f"{stem}.jsonl", aspects) for name, stem in file_names.items()}


def read_hotel_labels(split: str, aspects: list[str]) -> OpinionLabels:
    """Every third review is dev, and the others are test. `food` counts as `service`, as in the paper's seed words."""
    with (DATA_DIRECTORY / "hotel" / "marked.jsonl").open(encoding="utf-8") as file:
        reviews = [json.loads(line) for index, line in enumerate(file) if (index % 3 == 0) == (split == "dev")]
    labels = read_opinion_labels(reviews, [*aspects, "food"])
    mask = labels.mask[:, :-1].copy()
    mask[:, aspects.index("service")] |= labels.mask[:, -1]
    return replace(labels, mask=mask)


def score_opinions(y_true: np.ndarray, y_pred: np.ndarray) -> Result:
    """Score (sentences, aspects, 3) masks. A sentence passes if its praise and complaints are exactly the labelled."""
    is_passed = np.delete(y_true == y_pred, NEUTRAL, 2).all((1, 2))
    return compute_opinion_scores(y_true, y_pred).model_dump() | {"passed": int(is_passed.sum()), "total": len(y_true)}


def score_evidence(rater: "Rater", dataset_name: str, split: str = "test") -> dict[str, Result]:
    """Return the scores of `rater` on each label set of `dataset_name`."""
    from aspectra.workflows.evaluate_opinions import predict_opinions

    label_sets = read_label_sets(dataset_name, split, [aspect.name for aspect in rater.aspects])
    return {
        name: score_opinions(labels.mask, predict_opinions(rater, labels.texts)) for name, labels in label_sets.items()
    }


def select_teacher_cache(dataset_name: str) -> Path:
    """Make this process use the teacher cache of `dataset_name`, unless another is set, and return its directory."""
    return Path(os.environ.setdefault(_CACHE_VARIABLE, str(RUNS_DIRECTORY / f"teacher-cache-{dataset_name}")))


def train_opinion_model(dataset_name: str, method: str) -> Result:
    from aspectra import train

    output, is_student = get_model_path(dataset_name, method), method == "student"
    is_warm = is_student and any(select_teacher_cache(dataset_name).glob("*"))
    start_state = (
        "resumed" if output.with_name(f"{output.name}.checkpoints").exists() else "warm" if is_warm else "cold"
    )
    start_time = time.monotonic()
    train(**get_train_options(dataset_name), pretrained=is_student, output=output, resume=True)
    return {"seconds": time.monotonic() - start_time, "start_state": start_state}


def ensure_model(dataset_name: str, method: str) -> Result:
    """Train the model unless it exists, and return the cost of its training, if that was recorded."""
    result_path = get_result_path(train_opinion_model, dataset_name, method)
    if not get_model_path(dataset_name, method).exists():
        result_path.unlink(missing_ok=True)
    elif not result_path.exists():
        return {}
    return run_cached(train_opinion_model, dataset_name, method, threads=TRAINING_THREADS)


def capture_teacher_arguments(dataset_name: str) -> tuple[Any, ...]:
    """Run `train` up to `label_with_pretrained_models`, and return the arguments that it passes."""
    from aspectra import train

    def stop_training(*arguments: Any) -> None:
        raise _TeacherReachedError(*arguments)

    try:
        with mock.patch("aspectra.training.rater.label_with_pretrained_models", stop_training):
            train(**get_train_options(dataset_name))
    except _TeacherReachedError as error:
        return error.args
    raise RuntimeError("`train` did not call `label_with_pretrained_models`.")


def evaluate_teacher(dataset_name: str, split: str) -> Result:
    """Have the teachers label training's clause sample, followed by each labelled sentence as a review of its own."""
    from aspectra.inference.opinion_decoding import OpinionDecoder
    from aspectra.schema.manifest import OpinionThresholds
    from aspectra.training.opinions import create_pretrained_teacher, draw_clause_sample
    from aspectra.training.teachers.clause_sample import ClauseSample
    from aspectra.training.teachers.polarities import predict_polarities
    from aspectra.training.teachers.pretrained import compute_token_budget

    select_teacher_cache(dataset_name)
    models, config, data, aspect_keywords, context = capture_teacher_arguments(dataset_name)
    label_sets = read_label_sets(dataset_name, split, [aspect.name for aspect in config.aspects])
    texts = [text for labels in label_sets.values() for text in labels.texts]
    budget = compute_token_budget(models, len(data.reviews), config.teacher_effort)
    training_sample = draw_clause_sample(config, data, budget, context)
    test_sample = ClauseSample.from_texts(pl.DataFrame({"text": texts}), np.full(len(texts), np.nan), data.vocabulary)
    parts = training_sample, replace(test_sample, review_indices=test_sample.review_indices + len(data.reviews))
    sample = ClauseSample(
        *(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(ClauseSample))
    )
    is_test = np.arange(len(sample)) >= len(training_sample)

    teacher = create_pretrained_teacher(models, config, data, aspect_keywords)
    mentions = teacher.predict_clause_labels(sample).mentions
    # Training labels the polarity of only some clauses. Here all test clauses get one.
    names = [next(iter(query.phrases), "") for query in teacher.queries]
    polarities = predict_polarities(sample, is_test, mentions > 0.5, names, models)

    thresholds = OpinionThresholds()
    mention_mask = thresholds.mention <= mentions[is_test].T
    corpus = data.vocabulary.encode(pl.DataFrame({"text": texts}))
    probabilities = [mentions[is_test], polarities[is_test]]
    opinions = OpinionDecoder(thresholds).classify_polarities(probabilities, mention_mask, corpus)
    y_pred = np.zeros((len(texts), len(teacher.queries) + 1, 3), bool)  # the last aspect is `other`
    rows = test_sample.review_indices[opinions.clause_indices]
    y_pred[rows, opinions.aspect_indices, opinions.polarity_indices] = True
    set_predictions = np.split(y_pred[:, :-1], np.cumsum([len(labels.texts) for labels in label_sets.values()])[:-1])
    scores = {
        name: score_opinions(labels.mask, predictions)
        for (name, labels), predictions in zip(label_sets.items(), set_predictions, strict=True)
    }
    return {"scores": scores}


def evaluate_method(dataset_name: str, method: str, split: str) -> dict[str, Result]:
    """Return the scores of `method` on each label set. The data set's own also has the cost of training."""
    from aspectra import Rater

    if method == "teacher":
        return run_cached(evaluate_teacher, dataset_name, split, threads=TRAINING_THREADS)["scores"]
    training_cost = ensure_model(dataset_name, method)
    scores = score_evidence(Rater.load(get_model_path(dataset_name, method)), dataset_name, split)
    return scores | {dataset_name: scores[dataset_name] | training_cost}


def evaluate_hotel_ratings(methods: list[str], split: str) -> Result:
    """Score and time ratings from the text alone. The models are interleaved, so their ratio holds under load."""
    from aspectra import Rater
    from aspectra.evaluation.metrics import compute_calibration_error

    dataset = load_dataset("hotel")
    dataset = replace(dataset, test=getattr(dataset, split))
    raters = {method: Rater.load(get_model_path("hotel", method), threads=1) for method in methods}
    results = {
        method: score_test_split(create_predictor(rater, dataset), dataset)
        | {"calibration_error": compute_calibration_error(*predict_confidence(rater, dataset))}
        for method, rater in raters.items()
    }
    texts = dataset.test["text"]
    for _, key, method in product(range(5), ("speed", "evidence_speed"), methods):
        rate_texts = partial(raters[method].rate, texts, evidence=key == "evidence_speed")
        results[method][key] = max(results[method].get(key, 0), measure_throughput(rate_texts, len(texts), repeats=1))
    return results


def main(dataset_names: list[str], methods: list[str], split: str) -> None:
    scores_by_set: dict[str, dict[str, Result]] = {}
    for dataset_name, method in product(dataset_names, methods):
        if (dataset_name, method) != ("restaurant_es", "keywords"):  # without stars, only teachers can supervise
            for set_name, scores in evaluate_method(dataset_name, method, split).items():
                scores_by_set.setdefault(set_name, {})[METHOD_TITLES[method]] = scores
    behaviour_scores = scores_by_set.pop(BEHAVIOUR, {})
    columns = {
        "Opinion F1": "{opinion_f1:.1f}",
        "Complaint F1": "{complaint_f1:.1f}",
        "Polarity": "{polarity_accuracy:.1f}",
        "Training, s": "{seconds:,.0f} ({start_state})",
        "GB": "{peak_gb:.1f}",
    }
    rows = [(f"{name}, {title}", scores) for name in scores_by_set for title, scores in scores_by_set[name].items()]
    print_table(f"Opinions ({split})", columns, rows)
    if behaviour_scores:
        print_table("Behaviour sentences", {"Passed": "{passed} of {total}"}, behaviour_scores.items())
    if "hotel" in dataset_names and (model_methods := [method for method in methods if method != "teacher"]):
        results = run_in_process(evaluate_hotel_ratings, model_methods, split)
        columns = {
            "Accuracy": "{accuracy:.2f}",
            "MSE": "{mse:.3f}",
            "Calibration error": "{calibration_error:.3f}",
            "Reviews/s": "{speed:,.0f}",
            "With evidence": "{evidence_speed:,.0f}",
        }
        rows = [(METHOD_TITLES[method], results[method]) for method in model_methods]
        print_table(f"Hotel ratings ({split})", columns, rows)


def parse_arguments(description: str, dataset_names: Sequence[str], flag: str, choices: list[str]) -> dict[str, Any]:
    """Return the data sets, the split and the values of the list option `flag`, whose default is all `choices`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset_names", nargs="*", default=dataset_names, metavar="DATASET")
    parser.add_argument(flag, nargs="+", choices=choices, default=choices)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    arguments = parser.parse_args()
    if unknown_names := set(arguments.dataset_names) - set(dataset_names):
        parser.error(f"Unknown data set {min(unknown_names)!r}. Choose from {', '.join(dataset_names)}.")
    return vars(arguments)


if __name__ == "__main__":
    main(**parse_arguments(__doc__, DATASET_NAMES, "--methods", list(METHOD_TITLES)))
