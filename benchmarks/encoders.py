"""`transformer` compared with `fast` on small data, and across languages.

python -m benchmarks.encoders     (about an hour)
"""

from typing import Any

import numpy as np
import polars as pl

from benchmarks.datasets import Dataset, compute_scores, load_dataset, select_output
from benchmarks.harness import DATA_DIRECTORY, RUNS_DIRECTORY, Result, print_table, record_cpu_time, run_cached

NETWORKS = ("fast", "transformer")
HOTEL_SAMPLE_SIZE = 1000
NOT_MENTIONED = -2  # in the restaurant ratings, which are otherwise -1, 0 or 1
RESTAURANT_COLUMNS_BY_HOTEL_ASPECT = {
    "service": "service_waiters_attitude",
    "value": "price_cost_effective",
    "cleanliness": "environment_cleaness",
}


def read_restaurant_reviews() -> pl.DataFrame:
    return pl.read_csv(DATA_DIRECTORY / "restaurant_zh" / "reviews.csv").drop("index", "star")


def load_small_dataset(dataset_name: str, fold: int) -> tuple[Dataset, list[str], dict[str, Any]]:
    """Return a data set without unlabelled text, its aspects, and the options for `train`."""
    if dataset_name == "restaurant":
        reviews = read_restaurant_reviews()
        is_test, aspects = np.arange(len(reviews)) % 3 == fold, reviews.columns[1:]
        test_split = reviews.filter(is_test).with_columns(pl.col(aspects).replace(NOT_MENTIONED, None))
        dataset = Dataset(dataset_name, reviews.filter(~is_test), test_split, text_columns=("reviewbody",))
        return dataset, aspects, {"aspects": aspects, "missing": NOT_MENTIONED, "scale": "-1:1"}
    dataset = load_dataset(dataset_name, fold)
    if dataset_name == "hotel":
        dataset = Dataset(
            dataset_name,
            dataset.train.sample(HOTEL_SAMPLE_SIZE, seed=0),
            dataset.test.sample(HOTEL_SAMPLE_SIZE, seed=0),
        )
    return dataset, dataset.aspects, dataset.aspect_options


def evaluate_small_dataset(network: str, dataset_name: str, fold: int) -> Result:
    from aspectra import train

    (dataset, aspects, options), result = load_small_dataset(dataset_name, fold), {}
    output = RUNS_DIRECTORY / f"small-{network}-{dataset_name}-{fold}"
    with record_cpu_time(result):
        rater = train(dataset.train, dataset.text_columns, network=network, output=output, **options)
    with record_cpu_time(result, "rating_seconds"):
        predictions = rater.rate(dataset.test[list(dataset.text_columns)])
    y_pred = predictions.select(pl.col(f"{aspect.name}_pred").fill_null(aspect.majority) for aspect in rater.aspects)
    y_true = dataset.test.select(pl.col(aspects).cast(pl.Float64, strict=False))
    result["speed"] = len(dataset.test) / result["rating_seconds"]
    return result | compute_scores(y_pred.to_numpy(), y_true.to_numpy())


def evaluate_cross_lingual(network: str) -> Result:
    """Evaluate the model of English hotel reviews on Chinese restaurant reviews."""
    from sklearn.metrics import f1_score, roc_auc_score

    from aspectra import Rater

    reviews, aspects = read_restaurant_reviews(), list(RESTAURANT_COLUMNS_BY_HOTEL_ASPECT)
    predictions = Rater.load(RUNS_DIRECTORY / f"small-{network}-hotel-0").rate(reviews["reviewbody"])
    y_true = reviews[list(RESTAURANT_COLUMNS_BY_HOTEL_ASPECT.values())].to_numpy()
    y_expected, mentioned = (select_output(predictions, aspects, suffix) for suffix in ("expected", "mentioned"))
    aucs = [
        roc_auc_score(labels[abs(labels) == 1], scores[abs(labels) == 1])
        for labels, scores in zip(y_true.T, y_expected.T, strict=True)
    ]
    return {"auc": 100 * np.mean(aucs), "f1": f1_score(y_true.ravel() > NOT_MENTIONED, mentioned.ravel() > 0)}


def main() -> None:
    columns = {
        "Accuracy": "{accuracy:.1f}",
        "MSE": "{mse:.3f}",
        "Training, s": "{seconds:,.0f}",
        "Reviews/s": "{speed:,.0f}",
        "GB": "{peak_gb:.1f}",
    }
    rows = [
        (f"{dataset_name}, `{network}`", run_cached(evaluate_small_dataset, network, dataset_name, 0))
        for dataset_name in ("hotel", "airline", "restaurant")
        for network in NETWORKS
    ]
    print_table("Small data", columns, rows)
    columns = {"Praise or complaint, ROC AUC": "{auc:.1f}", "Mentions, F1": "{f1:.2f}"}
    rows = [(f"`{network}`", run_cached(evaluate_cross_lingual, network)) for network in NETWORKS]
    print_table("English to Chinese", columns, rows)


if __name__ == "__main__":
    main()
