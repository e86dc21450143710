"""Aspectra compared with baselines: accuracy, training time and peak memory.

python -m benchmarks.ratings [hotel] [beer] [airline]     (all three by default)
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from benchmarks.datasets import FOLD_COUNTS, Dataset, compute_scores, load_dataset, select_output
from benchmarks.harness import RUNS_DIRECTORY, Result, print_table, record_cpu_time, run_cached

if TYPE_CHECKING:
    from aspectra import Rater

PredictFunction = Callable[[pl.DataFrame], np.ndarray]  # returns (reviews, aspects) ratings
PRESETS = ("quick", "default", "best")

# fastText splits only at whitespace, and reads a line break as the end of a text.
_SEPARATORS = b".,!?;:()\"'/-\r\n"
_SEPARATORS_TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
# On hotel dev, this setting is within 0.6 points of 50 dimensions on Aspectra's tokens. Unless it is a multiple of ten
# and there are ten threads, fastText leaves part of its matrix uninitialized, and may fail with a NaN.
_FASTTEXT_DIMENSIONS = 10


def fit_majority(dataset: Dataset) -> PredictFunction:
    ratings = dataset.compute_majority_ratings()
    return lambda table: np.tile(ratings, (len(table), 1))


def fit_overall_offsets(dataset: Dataset) -> PredictFunction:
    """Predict the overall stars, rescaled to each aspect's scale, plus the aspect's mean offset."""
    y_true = dataset.get_ratings(dataset.train)
    max_ratings = np.nanmax(y_true, 0)
    train_overall = dataset.train[dataset.overall_column].cast(pl.Float64, strict=False)

    def compute_rescaled_overall(table: pl.DataFrame) -> np.ndarray:
        overall = table[dataset.overall_column].cast(pl.Float64, strict=False).fill_null(train_overall.mean())
        return overall.to_numpy()[:, None] * max_ratings / train_overall.max()

    offsets = np.nanmean(y_true - compute_rescaled_overall(dataset.train), 0)
    return lambda table: np.rint(compute_rescaled_overall(table) + offsets).clip(1, max_ratings)


def fit_svm(dataset: Dataset) -> PredictFunction:
    """Fit a linear SVM for each aspect on the TF-IDF of unigrams and bigrams."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.svm import LinearSVC

    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=3, sublinear_tf=True, dtype=np.float32)
    train_features = vectorizer.fit_transform(dataset.join_texts(dataset.train))
    models = [
        LinearSVC(C=0.1, random_state=0).fit(train_features[~np.isnan(ratings)], ratings[~np.isnan(ratings)])
        for ratings in dataset.get_ratings(dataset.train).T
    ]

    def predict_ratings(table: pl.DataFrame) -> np.ndarray:
        features = vectorizer.transform(dataset.join_texts(table))
        return np.column_stack([model.predict(features) for model in models])

    return predict_ratings


def fit_fasttext(dataset: Dataset) -> PredictFunction:
    """Fit one model with a label for each aspect and level, on lowercase words without punctuation."""
    import fasttext

    def format_texts(table: pl.DataFrame) -> list[str]:
        return [text.encode().lower().translate(_SEPARATORS_TO_SPACES).decode() for text in dataset.join_texts(table)]

    def format_labels(ratings: np.ndarray) -> str:
        return " ".join(f"__label__{index}_{rating:g}" for index, rating in enumerate(ratings) if not np.isnan(rating))

    examples = zip(dataset.get_ratings(dataset.train), format_texts(dataset.train), strict=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(f"{format_labels(ratings)} {text}\n" for ratings, text in examples)
        file.flush()
        model = fasttext.train_supervised(
            file.name, loss="ova", lr=0.1, epoch=25, dim=_FASTTEXT_DIMENSIONS, minCount=3, thread=10, verbose=0
        )
    aspect_indices, ratings = np.array([label.removeprefix("__label__").split("_") for label in model.labels], int).T
    aspect_masks = aspect_indices == np.arange(len(dataset.aspects))[:, None]  # (aspects, labels)
    label_vectors = model.get_output_matrix()

    def predict_ratings(table: pl.DataFrame) -> np.ndarray:
        # This is faster than `model.predict`, which sorts the labels and converts them to strings.
        scores = np.array([model.get_sentence_vector(text) for text in format_texts(table)]) @ label_vectors.T
        return np.column_stack([ratings[mask][scores[:, mask].argmax(1)] for mask in aspect_masks])

    return predict_ratings


BASELINES = {
    "majority": fit_majority,
    "stars": fit_overall_offsets,
    "svm": fit_svm,
    "fasttext": fit_fasttext,
}
BASELINE_TITLES = {
    "majority": "Majority",
    "stars": "The overall stars plus offsets",
    "svm": "TF-IDF and SVMs",
    "fasttext": "fastText, one pass",
}


def get_model_path(dataset_name: str, fold: int = 0, preset: str = "default", seed: int = 0) -> Path:
    return RUNS_DIRECTORY / f"model-{dataset_name}-{fold}-{preset}-{seed}"


def create_predictor(rater: "Rater", dataset: Dataset, *extra_columns: str) -> PredictFunction:
    """Wrap `rater`. A review without words gets the majority rating, so all methods are scored on the same pairs."""
    majority_ratings = dataset.compute_majority_ratings()

    def predict_ratings(table: pl.DataFrame) -> np.ndarray:
        y_pred = select_output(rater.rate(table[[*dataset.text_columns, *extra_columns]]), dataset.aspects, "pred")
        return np.where(np.isnan(y_pred), majority_ratings, y_pred)

    return predict_ratings


def score_test_split(predict: PredictFunction, dataset: Dataset) -> Result:
    return compute_scores(predict(dataset.test), dataset.get_ratings(dataset.test))


def predict_confidence(rater: "Rater", dataset: Dataset) -> np.ndarray:
    """Return (2, pairs): the confidence of `rater` in each rated pair of the test split, and 1 where it is right."""
    predictions = rater.rate(dataset.test[list(dataset.text_columns)])
    y_true = dataset.get_ratings(dataset.test)
    confidence, y_pred = (select_output(predictions, dataset.aspects, suffix) for suffix in ("confidence", "pred"))
    return np.stack([confidence, y_pred == y_true])[:, ~np.isnan(y_true + confidence)]


def evaluate_baseline(baseline: str, dataset_name: str, fold: int) -> Result:
    dataset, result = load_dataset(dataset_name, fold), {}
    with record_cpu_time(result):
        predict = BASELINES[baseline](dataset)
    result |= score_test_split(predict, dataset)
    return result | ({"seconds": None} if baseline in ("majority", "stars") else {})


def evaluate_preset(preset: str, dataset_name: str, fold: int, seed: int) -> Result:
    from aspectra import train

    dataset, result = load_dataset(dataset_name, fold), {}
    output = get_model_path(dataset_name, fold, preset, seed)
    with record_cpu_time(result):
        rater = train(dataset.train, **dataset.train_options, preset=preset, seed=seed, output=output)
    return result | score_test_split(create_predictor(rater, dataset), dataset)


def evaluate_with_extra_ratings() -> Result:
    """Evaluate `best` with the ratings of hotel's extra split. Their distribution differs, so they only pretrain."""
    from aspectra import train

    dataset, result = load_dataset("hotel"), {}
    options = dataset.train_options | {"overall": dataset.overall_column}
    with record_cpu_time(result):
        pretrained_rater = train(
            dataset.unlabelled_path,
            **options | {"unlabelled": dataset.train},
            settings={"width": 64, "convolutions": 3},
        )
        rater = train(dataset.train, **options, init=pretrained_rater, preset="best")
    result["with_overall"] = score_test_split(create_predictor(rater, dataset, dataset.overall_column), dataset)
    return result | score_test_split(create_predictor(rater, dataset), dataset)


def aggregate_runs(runs: list[Result]) -> Result:
    """Average each float in `runs`, weighted by the runs' numbers of rated pairs."""
    weights = [run["pair_count"] for run in runs]
    return {
        key: np.average([run[key] for run in runs], weights=weights)
        for key, value in runs[0].items()
        if isinstance(value, float)
    }


def ensure_default_models(dataset_name: str) -> list[Path]:
    """Return the path of the default model for each fold, after training those that are not cached."""
    folds = range(FOLD_COUNTS[dataset_name])
    for fold in folds:
        run_cached(evaluate_preset, "default", dataset_name, fold, 0)
    return [get_model_path(dataset_name, fold) for fold in folds]


def print_comparison(dataset_name: str) -> None:
    folds = range(FOLD_COUNTS[dataset_name])
    results = {
        baseline: aggregate_runs([run_cached(evaluate_baseline, baseline, dataset_name, fold) for fold in folds])
        for baseline in BASELINES
    }
    for preset in PRESETS:
        seeds = range(3 if dataset_name == "hotel" and preset != "best" else 1)
        runs = [run_cached(evaluate_preset, preset, dataset_name, fold, seed) for fold in folds for seed in seeds]
        results[preset] = aggregate_runs(runs)
    rows = {BASELINE_TITLES.get(method, f"`{method}`"): result for method, result in results.items()}
    if dataset_name == "hotel":
        extra_result = rows["`best`, with extra"] = run_cached(evaluate_with_extra_ratings)
        rows["`best`, with extra and the overall stars"] = extra_result["with_overall"]
    columns = {
        "Accuracy": "{accuracy:.2f}",
        "MSE": "{mse:.3f}",
        "Training, s": "{seconds:.0f}",
        "GB": "{peak_gb:.1f}",
    }
    print_table(dataset_name.capitalize(), columns, rows.items())


def main(dataset_names: list[str]) -> None:
    for dataset_name in dataset_names:
        print_comparison(dataset_name)


if __name__ == "__main__":
    main(sys.argv[1:] or list(FOLD_COUNTS))
