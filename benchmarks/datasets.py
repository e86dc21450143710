"""The rated data sets, their splits, and the scores that all rating benchmarks share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.harness import CONFIGS_DIRECTORY, DATA_DIRECTORY, Result

FOLD_COUNTS = {"hotel": 1, "beer": 1, "airline": 3}
ASPECTS = {
    "hotel": ["value", "rooms", "location", "cleanliness", "checkin", "service", "business"],
    "beer": ["appearance", "aroma", "palate", "taste"],
    "airline": [
        "SeatComfort",
        "CabinStaffService",
        "GroundService",
        "ValueForMoney",
        "Food&Beverages",
        "InflightEntertainment",
        "Wifi&Connectivity",
    ],
}


@dataclass(frozen=True)
class Dataset:
    """One data set's splits, and the options with which Aspectra reads them."""

    name: str
    train: pl.DataFrame
    test: pl.DataFrame
    dev: pl.DataFrame | None = None
    text_columns: tuple[str, ...] = ("text",)
    overall_column: str = "overall"

    @property
    def aspects(self) -> list[str]:
        return ASPECTS[self.name]

    @property
    def unlabelled_path(self) -> Path | None:
        return DATA_DIRECTORY / "hotel" / "extra.parquet" if self.name == "hotel" else None

    @property
    def aspect_options(self) -> dict[str, Any]:
        """The arguments of `train` that define the aspects: the papers' seed words if any, else the column names."""
        config_path = CONFIGS_DIRECTORY / f"{self.name}.toml"
        return {"config": config_path} if config_path.exists() else {"aspects": self.aspects}

    @property
    def train_options(self) -> dict[str, Any]:
        """All arguments of `train` except the reviews."""
        return {"text": self.text_columns, "dev": self.dev, "unlabelled": self.unlabelled_path, **self.aspect_options}

    def get_ratings(self, table: pl.DataFrame) -> np.ndarray:
        """Return the (reviews, aspects) ratings in `table`, with NaN where one is missing."""
        return table.select(pl.col(self.aspects).cast(pl.Float64, strict=False)).to_numpy()

    def join_texts(self, table: pl.DataFrame) -> list[str]:
        """Return each row's text columns in `table` as one string."""
        return table.select(pl.concat_str(self.text_columns, separator=" ", ignore_nulls=True)).to_series().to_list()

    def compute_majority_ratings(self) -> np.ndarray:
        """Return each aspect's most frequent rating in the training split."""
        columns = self.get_ratings(self.train).T
        return np.array([np.bincount(ratings[~np.isnan(ratings)].astype(int)).argmax() for ratings in columns])


def load_dataset(name: str, fold: int = 0) -> Dataset:
    """Load the data set `name`. Airline has no test split, so `fold` selects one; equal texts share a fold."""
    if name != "airline":
        splits = (pl.read_parquet(DATA_DIRECTORY / name / f"{split}.parquet") for split in ("train", "test", "dev"))
        return Dataset(name, *splits)
    reviews = pl.read_csv(DATA_DIRECTORY / "airline" / "reviews.csv", infer_schema=False)
    text_ids = reviews["ReviewBody"].rank("dense").to_numpy()
    is_test = np.random.default_rng(0).permutation(text_ids.max() + 1)[text_ids] % FOLD_COUNTS[name] == fold
    return Dataset(
        name,
        reviews.filter(~is_test),
        reviews.filter(is_test),
        text_columns=("ReviewHeader", "ReviewBody"),
        overall_column="OverallRating",
    )


def select_output(predictions: pl.DataFrame, aspects: list[str], suffix: str) -> np.ndarray:
    """Return the columns ASPECT_`suffix` of `predictions` for `aspects`, as (reviews, aspects)."""
    return predictions.select(f"{aspect}_{suffix}" for aspect in aspects).to_numpy().astype(float)


def compute_scores(y_pred: np.ndarray, y_true: np.ndarray) -> Result:
    """Return the accuracy and MSE of `y_pred`, over the pairs of review and aspect that `y_true` rates."""
    residuals = (y_pred - y_true)[~np.isnan(y_true)]
    return {"accuracy": 100 * np.mean(residuals == 0), "mse": np.mean(residuals**2), "pair_count": len(residuals)}
