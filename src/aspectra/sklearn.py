"""Aspectra as scikit-learn estimators. They need the `train` extra."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from aspectra.data import open_table
from aspectra.data.readers.memory import is_library_instance
from aspectra.errors import AspectraError, get_choice, require_extra
from aspectra.inference.model import Model
from aspectra.schema.aspects import Aspect, AspectsConfig, normalize_name
from aspectra.workflows.train import train
from aspectra.workflows.vectors import train_vectors

with require_extra("train"):
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, RegressorMixin, TransformerMixin
    from sklearn.metrics import r2_score
    from sklearn.utils import Tags, check_array, check_consistent_length
    from sklearn.utils.validation import check_is_fitted


class _TextEstimator(BaseEstimator):
    """Base class for estimators whose `X` is a list, array or Series of texts, or a table of only text columns."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _get_model(self) -> Model:
        """Return the fitted model."""
        raise NotImplementedError

    def _validate_texts(self, X: Any, reset: bool) -> pl.DataFrame:
        """Return `X` as text columns. If `reset`, record their names; otherwise align them with the recorded ones."""
        if isinstance(X, str):
            raise ValueError("X is one string. Give a list of texts.")
        if is_matrix := isinstance(X, np.ndarray) and X.ndim == 2:
            X = pl.DataFrame(
                [open_table(cells).read().frame.to_series().alias(f"text{index}") for index, cells in enumerate(X.T)]
            )
        table = open_table(X)
        texts = table.read().get_texts(table.columns)
        if reset:
            self.text_columns_ = texts.columns
            return texts
        check_is_fitted(self)
        if texts.width != len(self.text_columns_):
            raise ValueError(f"X has {texts.width} text column(s), and the fit had {len(self.text_columns_)}.")
        if not is_matrix:  # the columns of a matrix have only positions
            texts = texts[list(self._get_model().resolve_text_columns(open_table(texts), texts.columns).names)]
        return texts.rename(dict(zip(texts.columns, self.text_columns_, strict=True)))


class AspectRater(RegressorMixin, _TextEstimator):
    """Predicts a (reviews, aspects) matrix of ratings from texts. In `y`, NaN means not rated.

    `scale`, `network`, `preset`, `settings`, `epochs`, `pretrained` and `seed` are as in `aspectra.train`.

    Args:
        aspects: Names for the columns of `y`, or a mapping from each name to its keywords. By default, `y`'s names.
            A column that has one of these names is that aspect; the other columns take the other names in order.
        output: "pred" for levels of the scale, or "expected" for expected values.

    Attributes:
        rater_: The fitted `Rater`, with evidence, confidence and `save`. Its aspects, like the columns that `predict`
            returns, are in the order of the columns of `y` in `fit`.
    """

    def __init__(
        self,
        aspects: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
        *,
        output: Literal["pred", "expected"] = "pred",
        scale: Sequence[float] | None = None,
        network: str = "fast",
        preset: str = "default",
        settings: Mapping[str, Any] | None = None,
        epochs: int | None = None,
        pretrained: bool = True,
        seed: int = 0,
    ) -> None:
        self.aspects = aspects
        self.output = output
        self.scale = scale
        self.network = network
        self.preset = preset
        self.settings = settings
        self.epochs = epochs
        self.pretrained = pretrained
        self.seed = seed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Train on the texts `X` and the ratings `y`, and return self. Rows without a rating are unlabelled text.

        Raises:
            AspectraError: A parameter or the data is invalid.
        """
        self._get_output_suffix()  # validates `output` before training
        texts, ratings = self._validate_texts(X, reset=True), _validate_ratings(y)
        check_consistent_length(texts, ratings)
        self._is_single_output = np.ndim(y) == 1
        names = self._resolve_aspect_names(y, ratings.shape[1])
        self._fit_labels = _get_column_labels(y, len(names))
        keywords = self.aspects if isinstance(self.aspects, Mapping) else {}
        aspects = tuple(Aspect(name=name, column=name, keywords=tuple(keywords.get(name, ()))) for name in names)
        self.rater_ = train(
            texts.hstack(pl.from_numpy(ratings, names, orient="row")),
            texts.columns,
            config=AspectsConfig(aspects=aspects),
            scale=self.scale,
            preset=self.preset,
            network=self.network,
            settings=self.settings,
            epochs=self.epochs,
            pretrained=self.pretrained,
            seed=self.seed,
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the ratings of the texts `X`, with as many dimensions as `y` had. A text without words gets NaN."""
        texts, suffix = self._validate_texts(X, reset=False), self._get_output_suffix()
        columns = [f"{aspect.name}_{suffix}" for aspect in self.rater_.aspects]
        ratings = self.rater_.rate(texts)[columns].cast(pl.Float64).to_numpy()
        return ratings[:, 0] if self._is_single_output else ratings

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the mean over aspects of the weighted R², each on the rows with words in `X` and a rating in `y`.

        The columns of `y` are matched by name to those of `fit`, or to the aspects, and otherwise in order.

        Raises:
            ValueError: `y` has another number of columns than in `fit`.
        """
        y_pred, y_true = self.predict(X), _validate_ratings(y)
        names = [aspect.name for aspect in self.rater_.aspects]
        if y_true.shape[1] != len(names):
            raise ValueError(f"y has {y_true.shape[1]} column(s), and the fit had {len(names)}: {', '.join(names)}.")
        aspect_indices = _match_labels(_get_column_labels(y, len(names)), self._fit_labels, names)
        y_pred = y_pred.reshape(y_true.shape)[:, aspect_indices]
        weights = np.ones(len(y_true)) if sample_weight is None else np.asarray(sample_weight)
        scores = [
            r2_score(y_true[mask, aspect_index], y_pred[mask, aspect_index], sample_weight=weights[mask])
            for aspect_index, mask in enumerate(~np.isnan(y_true + y_pred).T)
            if mask.sum() > 1
        ]
        return float(np.mean(scores))

    def _resolve_aspect_names(self, y: Any, column_count: int) -> list[str]:
        """Return a name for each column of `y`: from `aspects`, else from `y`, else from the column's index."""
        column_labels = _get_column_labels(y, column_count)
        labels = column_labels if self.aspects is None else self.aspects
        names = [label if isinstance(label, str) else f"aspect{label}" for label in labels]
        if len(names) != column_count:
            raise AspectraError(
                f"`aspects` has {len(names)} name(s), and y has {column_count} column(s).", aspects=self.aspects
            )
        return [names[index] for index in _match_labels(column_labels, names)]

    def _get_model(self) -> Model:
        return self.rater_

    def _get_output_suffix(self) -> str:
        return get_choice("output", self.output, {suffix: suffix for suffix in ("pred", "expected")})


class ReviewVectorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _TextEstimator):
    """Learns review vectors from unlabelled texts.

    `network`, `settings`, `epochs` and `seed` are as in `aspectra.train_vectors`.

    Args:
        dimensions: The length of each vector.

    Attributes:
        embedder_: The fitted `Embedder`.
    """

    def __init__(
        self,
        dimensions: int = 100,
        *,
        network: str = "ngram",
        settings: Mapping[str, Any] | None = None,
        epochs: int | None = None,
        seed: int = 0,
    ) -> None:
        self.dimensions = dimensions
        self.network = network
        self.settings = settings
        self.epochs = epochs
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on the texts `X`, and return self. `y` is ignored.

        Raises:
            AspectraError: A parameter or the data is invalid.
        """
        texts, settings = self._validate_texts(X, reset=True), {"dimensions": self.dimensions, **(self.settings or {})}
        self.embedder_ = train_vectors(
            texts, texts.columns, network=self.network, settings=settings, epochs=self.epochs, seed=self.seed
        )
        self._n_features_out = self.embedder_.dimensions
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the (reviews, dimensions) vectors of `X`. A text with no known word gets zeros rather than NaN."""
        texts = self._validate_texts(X, reset=False)
        return np.nan_to_num(self.embedder_.embed_batch(texts).to_numpy())

    def _get_model(self) -> Model:
        return self.embedder_


def _get_column_labels(y: Any, column_count: int) -> list[Any]:
    """Return the label of each column of a pandas, Polars or Arrow `y`, or else its index."""
    if np.ndim(y) == 1:
        return [getattr(y, "name", None) or 0]
    is_arrow = is_library_instance(y, "pyarrow", "Table", "RecordBatch")
    return list(y.column_names if is_arrow else getattr(y, "columns", range(column_count)))


def _match_labels(labels: Sequence[Any], *candidate_lists: Sequence[Any]) -> list[int]:
    """Return a permutation with, for each of `labels`, its index in the first of `candidate_lists` that has it.

    Labels that are not strings, or are in no list, take the remaining indices in order.
    """
    indices: dict[int, int] = {}
    for candidates in candidate_lists:
        for (position, label), (index, candidate) in product(enumerate(labels), enumerate(candidates)):
            is_match = isinstance(label, str) and normalize_name(label) == normalize_name(str(candidate))
            if is_match and position not in indices and index not in indices.values():
                indices[position] = index
    free_indices = (index for index in range(len(labels)) if index not in indices.values())
    return [indices[position] if position in indices else next(free_indices) for position in range(len(labels))]


def _validate_ratings(y: Any) -> np.ndarray:
    """Return `y` as a (reviews, aspects) matrix, with NaN for not rated."""
    ratings = check_array(y, dtype=float, ensure_2d=False, ensure_all_finite="allow-nan", input_name="y")
    return ratings.reshape(len(ratings), -1)
