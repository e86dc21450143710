"""Training with few aspect ratings, or none.

python -m benchmarks.few_ratings [few] [none] [pick]     (all three by default)
"""

import sys
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from benchmarks.datasets import Dataset, compute_scores, load_dataset, select_output
from benchmarks.harness import RUNS_DIRECTORY, Result, print_table, run_cached
from benchmarks.opinions import score_evidence

if TYPE_CHECKING:
    from aspectra import Rater

PICK_COUNT = 200
PICK_SEEDS = range(3)


def score_predictions(dataset: Dataset, table: pl.DataFrame, y_pred: np.ndarray, y_expected: np.ndarray) -> Result:
    """Score all rated pairs of `table`. A review without words gets the majority rating."""
    from aspectra.evaluation.metrics import compute_contrasts

    y_true, majority_ratings = dataset.get_ratings(table), dataset.compute_majority_ratings()
    y_pred, y_expected = (np.where(np.isnan(values), majority_ratings, values) for values in (y_pred, y_expected))
    scale_spans = np.nanmax(dataset.get_ratings(dataset.train), 0) - 1
    aucs, pair_counts = compute_contrasts((y_true - 1) / scale_spans, ((y_expected - 1) / scale_spans).round(6))
    return compute_scores(y_pred, y_true) | {
        "expected_mse": compute_scores(y_expected, y_true)["mse"],
        "contrast": 100 * np.average(aucs, weights=pair_counts),
    }


def score_rater(rater: "Rater", dataset: Dataset, table: pl.DataFrame) -> Result:
    predictions = rater.rate(table[list(dataset.text_columns)])
    y_pred, y_expected = (select_output(predictions, dataset.aspects, suffix) for suffix in ("pred", "expected"))
    return score_predictions(dataset, table, y_pred, y_expected)


def evaluate_few_ratings(review_count: int, use_teacher: bool) -> Result:
    """Train on `review_count` rated hotel reviews, with the rest of train and extra as text. Dev is only scored."""
    from aspectra import train

    dataset = load_dataset("hotel")
    shuffled = dataset.train.sample(fraction=1, shuffle=True, seed=0)
    extra_texts = pl.read_parquet(dataset.unlabelled_path, columns=["text"])
    unlabelled = pl.concat([shuffled[review_count:].select("text"), extra_texts])
    # Without the pretrained teachers, `use_teacher` switches only the linear teacher.
    options = dataset.aspect_options | {"teacher": use_teacher, "pretrained": False}
    rater = train(shuffled[:review_count], "text", unlabelled=unlabelled, **options)
    return score_rater(rater, dataset, dataset.dev)


def evaluate_without_ratings(dataset_name: str, supervision: str) -> Result:
    """Train without aspect ratings. `supervision` is `stars` (the overall stars) or `model` (a sentiment model)."""
    from aspectra import train
    from aspectra.data.aspects_file import read_aspects_file
    from aspectra.schema.aspects import Aspect, AspectsConfig
    from aspectra.schema.scale import Scale
    from aspectra.workflows.supervision import SUGGESTED_SENTIMENT_MODEL

    dataset = load_dataset(dataset_name)
    config_path = dataset.aspect_options.get("config")
    seeds = {aspect.name: aspect.keywords for aspect in read_aspects_file(config_path).aspects} if config_path else {}
    # The scales are given, so that the estimates can be scored.
    max_ratings = np.nanmax(dataset.get_ratings(dataset.train), 0)
    aspects = tuple(
        Aspect(name=name, column=None, keywords=seeds.get(name, ()), scale=Scale(low=1, high=max_rating))
        for name, max_rating in zip(dataset.aspects, max_ratings, strict=True)
    )
    rater = train(
        dataset.train.drop(dataset.aspects),
        dataset.text_columns,
        config=AspectsConfig(aspects=aspects),
        overall=dataset.overall_column if supervision == "stars" else None,
        sentiment_model=SUGGESTED_SENTIMENT_MODEL if supervision == "model" else None,
        unlabelled=pl.read_parquet(dataset.unlabelled_path, columns=["text"]) if dataset.unlabelled_path else None,
        output=RUNS_DIRECTORY / f"model-{dataset_name}-{supervision}",
    )
    opinion_scores = score_evidence(rater, "hotel")["hotel"] if dataset_name == "hotel" else {}
    return score_rater(rater, dataset, dataset.test) | opinion_scores


def evaluate_overall_baseline(dataset_name: str) -> Result:
    """Predict the overall stars by ridge regression on TF-IDF, and rescale them to every aspect's scale."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline

    dataset = load_dataset(dataset_name)
    column = dataset.overall_column
    train_split = dataset.train.with_columns(pl.col(column).cast(pl.Float64, strict=False)).drop_nulls(column)
    overall = train_split[column].to_numpy()
    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), min_df=3, sublinear_tf=True), Ridge(2))
    pipeline.fit(dataset.join_texts(train_split), (overall - 1) / (overall.max() - 1))
    unit_ratings = pipeline.predict(dataset.join_texts(dataset.test)).clip(0, 1)
    y_expected = 1 + unit_ratings[:, None] * (np.nanmax(dataset.get_ratings(dataset.train), 0) - 1)
    return score_predictions(dataset, dataset.test, np.rint(y_expected), y_expected)


def evaluate_selection(strategy: str, seed: int) -> Result:
    """Fine-tune the overall-stars model on PICK_COUNT rated reviews, which `strategy` selects from half of train."""
    from aspectra import Rater, pick, train

    dataset, initial_rater = load_dataset("hotel"), Rater.load(RUNS_DIRECTORY / "model-hotel-stars")
    candidates = dataset.train.sample(fraction=0.5, shuffle=True, seed=seed)
    if strategy == "random":
        selected = candidates[:PICK_COUNT]
    else:
        row_numbers = pick(initial_rater, candidates.select("text"), PICK_COUNT, seed=seed)["row"].to_numpy()
        selected = candidates[row_numbers - 1]
    return score_rater(train(selected.drop("overall"), init=initial_rater, seed=seed), dataset, dataset.test)


def main(sections: list[str]) -> None:
    columns = {
        "Accuracy": "{accuracy:.1f}",
        "MSE": "{mse:.3f}",
        "MSE of `_expected`": "{expected_mse:.3f}",
        "Contrast": "{contrast:.1f}",
    }
    if "few" in sections:
        rows = {}
        for review_count in (200, 1000):
            for use_teacher in (False, True):
                label = f"{review_count:,}, {'with' if use_teacher else 'without'} the vectors"
                rows[label] = run_cached(evaluate_few_ratings, review_count, use_teacher)
        print_table("Rated hotel reviews (dev)", columns, rows.items())
    if "none" in sections:
        rows = {}
        for name in ("hotel", "beer", "airline"):
            rows[f"{name}: predicted stars, copied"] = run_cached(evaluate_overall_baseline, name)
            rows[f"{name}: from overall stars"] = run_cached(evaluate_without_ratings, name, "stars")
            if name == "hotel":
                rows[f"{name}: model-labelled"] = run_cached(evaluate_without_ratings, name, "model")
        print_table("No aspect ratings (test)", columns | {"Opinion F1": "{opinion_f1:.1f}"}, rows.items())
    if "pick" in sections:
        rows = {"None": run_cached(evaluate_without_ratings, "hotel", "stars")}
        for strategy in ("random", "pick"):
            runs = pl.DataFrame([run_cached(evaluate_selection, strategy, seed) for seed in PICK_SEEDS])
            rows[f"{PICK_COUNT} by {strategy}"] = runs.mean().row(0, named=True) | {"std": runs["expected_mse"].std()}
        print_table("Hotel reviews rated (test)", columns | {"Its standard deviation": "{std:.3f}"}, rows.items())


if __name__ == "__main__":
    main(sys.argv[1:] or ["few", "none", "pick"])
