"""Fu and Cheng's Tables 2 and 3: a linear SVM on review vectors that were trained without labels.

python -m benchmarks.vectors [imdb] [beer] [cnn] [weight]     (all four by default; `cnn` takes over two hours)
"""

import sys
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from benchmarks import embedding_baselines
from benchmarks.embedding_baselines import EmbedFunction
from benchmarks.harness import (
    DATA_DIRECTORY,
    RUNS_DIRECTORY,
    Result,
    measure_throughput,
    print_table,
    record_cpu_time,
    run_cached,
)

if TYPE_CHECKING:
    from aspectra import Embedder

SETTINGS = ("seen", "unseen")  # whether the vectors are trained on the test split's text too
SAMPLE_SIZE = 2000  # of train and of test, for MiniLM
SUBSET_SIZE, SUBSET_EPOCHS, SUBSET_WIDTH = 10_000, 2, 128  # for the comparison of loss weights
CNN_EPOCHS = {"unseen": 5, "seen": 1}
BEER_MAX_RATINGS = {"appearance": 5, "aroma": 10, "palate": 5, "taste": 10, "overall": 20}
METHOD_TITLES = {
    "doc2vec": "Doc2Vec",
    "doc2vecc": "Doc2VecC",
    "bag": "Bag of words",
    "ngram-100": "`ngram`",
    "ngram-300": "`ngram`, 300 dimensions",
}


def load_imdb(setting: str) -> tuple[list[str], pl.DataFrame, pl.DataFrame]:
    """Return the unlabelled texts and the labelled train and test splits, shuffled because the file is sorted."""
    reviews = pl.read_parquet(DATA_DIRECTORY / "imdb" / "reviews.parquet").sample(fraction=1, shuffle=True, seed=0)
    unlabelled = reviews if setting == "seen" else reviews.filter(pl.col("split") != "test")
    return unlabelled["text"].to_list(), reviews.filter(split="train"), reviews.filter(split="test")


def compute_probe_accuracy(x_train: np.ndarray, y_train: pl.Series, x_test: np.ndarray, y_test: pl.Series) -> float:
    from scipy.sparse import issparse
    from sklearn.svm import LinearSVC

    from aspectra.evaluation.probe import fit_linear_probe

    fit_classifier = LinearSVC(C=0.3).fit if issparse(x_train) else fit_linear_probe
    return 100 * fit_classifier(x_train, y_train.to_numpy()).score(x_test, y_test.to_numpy())


def score_embeddings(
    embed: EmbedFunction, train: pl.DataFrame, test: pl.DataFrame, lookup_vectors: EmbedFunction | None = None
) -> Result:
    """Measure accuracy and speed. `lookup_vectors`, if given, returns the vectors learned for the training texts."""
    x_train, x_test = ((lookup_vectors or embed)(split["text"].to_list()) for split in (train, test))
    y_train, y_test = train["label"], test["label"]
    timed_texts = test["text"][:1000].to_list()
    return {
        "accuracy": compute_probe_accuracy(x_train, y_train, x_test, y_test),
        "sample_accuracy": compute_probe_accuracy(
            x_train[:SAMPLE_SIZE], y_train[:SAMPLE_SIZE], x_test[:SAMPLE_SIZE], y_test[:SAMPLE_SIZE]
        ),
        "speed": measure_throughput(lambda: embed(timed_texts), len(timed_texts), repeats=2),
    }


def wrap_embedder(embedder: "Embedder") -> EmbedFunction:
    return lambda texts: np.nan_to_num(embedder.embed_batch(pl.DataFrame({"text": texts})).to_numpy())


def fit_method(method: str, train_texts: list[str], result: Result) -> tuple[EmbedFunction, EmbedFunction | None]:
    """Train `method`, store its time in `result`, and return `embed` and `lookup_vectors` for `score_embeddings`."""
    from aspectra import train_vectors
    from benchmarks.doc2vecc import fit_doc2vecc

    with record_cpu_time(result):
        if method.startswith("ngram"):
            return wrap_embedder(train_vectors(train_texts, settings={"dimensions": int(method.split("-")[1])})), None
        if method != "doc2vec":
            return {"bag": embedding_baselines.fit_bag_of_words, "doc2vecc": fit_doc2vecc}[method](train_texts), None
        embed, vectors = embedding_baselines.fit_doc2vec(train_texts)
    vectors_by_text = dict(zip(train_texts, vectors, strict=True))

    def lookup_vectors(texts: list[str]) -> np.ndarray:
        return np.stack([vectors_by_text[text] if text in vectors_by_text else embed([text])[0] for text in texts])

    return embed, lookup_vectors


def evaluate_imdb_method(method: str, setting: str) -> Result:
    texts, train, test = load_imdb(setting)
    result: Result = {}
    embed, lookup_vectors = fit_method(method, texts, result)
    return result | score_embeddings(embed, train, test, lookup_vectors)


def evaluate_imdb_word2vec(setting: str) -> Result:
    texts, train, test = load_imdb(setting)
    result: Result = {}
    with record_cpu_time(result):
        embed_functions = embedding_baselines.fit_word2vec(texts)
    return {pooling: result | score_embeddings(embed, train, test) for pooling, embed in embed_functions.items()}


def evaluate_imdb_minilm() -> Result:
    train, test = (split[:SAMPLE_SIZE] for split in load_imdb("unseen")[1:])
    embed, timing = embedding_baselines.load_minilm(), {}
    with record_cpu_time(timing):
        x_train, x_test = (embed(split["text"].to_list()) for split in (train, test))
    return {
        "sample_accuracy": compute_probe_accuracy(x_train, train["label"], x_test, test["label"]),
        "speed": 2 * SAMPLE_SIZE / timing["seconds"],
    }


def train_cnn(setting: str) -> Result:
    """Train `sentence-cnn`; `seen` continues from the `unseen` model. An interrupted run resumes."""
    from aspectra import train_vectors

    reviews = pl.read_parquet(DATA_DIRECTORY / "imdb" / "reviews.parquet")
    options = {"init": RUNS_DIRECTORY / "cnn-unseen"} if setting == "seen" else {"network": "sentence-cnn"}
    output = RUNS_DIRECTORY / f"cnn-{setting}"
    result: Result = {}
    with record_cpu_time(result):
        unlabelled = reviews if setting == "seen" else reviews.filter(pl.col("split") != "test")
        train_vectors(unlabelled, "text", **options, epochs=CNN_EPOCHS[setting], output=output, resume=True)
    return result


def evaluate_imdb_cnn(setting: str) -> Result:
    from aspectra import Embedder

    _, train, test = load_imdb(setting)
    return score_embeddings(wrap_embedder(Embedder.load(RUNS_DIRECTORY / f"cnn-{setting}")), train, test)


def evaluate_context_weight(context_weight: float, epochs: int) -> Result:
    from aspectra import train_vectors

    _, train, test = load_imdb("unseen")
    settings = {"context_weight": context_weight, "width": SUBSET_WIDTH}
    embedder = train_vectors(train[:SUBSET_SIZE], "text", network="sentence-cnn", settings=settings, epochs=epochs)
    return score_embeddings(wrap_embedder(embedder), train[:5000], test[:5000])


def evaluate_untrained_cnn() -> Result:
    from aspectra import train_vectors

    texts, train, test = load_imdb("unseen")
    embed = wrap_embedder(train_vectors(texts, network="sentence-cnn", epochs=0))
    return {"sample_accuracy": score_embeddings(embed, train[:SAMPLE_SIZE], test[:SAMPLE_SIZE])["sample_accuracy"]}


def evaluate_beer_method(method: str) -> Result:
    """For each aspect, classify balanced sets of ratings of at most 70% and at least 90% of the maximum.

    Half of each class trains the SVM, and the other half tests it.
    """
    split_paths = (DATA_DIRECTORY / "beer" / f"{split}.parquet" for split in ("train", "dev", "test"))
    reviews = pl.concat(map(pl.read_parquet, split_paths))
    reviews = reviews.with_columns(pl.col("text").fill_null("")).sample(fraction=1, shuffle=True, seed=0)
    result: Result = {}
    embed, lookup_vectors = fit_method(method, reviews["text"].to_list(), result)
    for aspect, max_rating in BEER_MAX_RATINGS.items():
        classes = [
            reviews.filter(pl.col(aspect) <= 0.7 * max_rating + 1e-9),
            reviews.filter(pl.col(aspect) >= 0.9 * max_rating - 1e-9),
        ]
        class_size = min(map(len, classes))
        train, test = (
            pl.concat(rows[:class_size].with_columns(label=label)[offset::2] for label, rows in enumerate(classes))
            for offset in (0, 1)
        )
        x_train, x_test = ((lookup_vectors or embed)(split["text"].to_list()) for split in (train, test))
        result[aspect] = compute_probe_accuracy(x_train, train["label"], x_test, test["label"])
        result[f"{aspect}_reviews"] = 2 * class_size
    return result


def print_imdb_table(results_by_title: dict[str, list[Result]]) -> None:
    """Print a row for each pair of results, which are in the order of SETTINGS."""
    columns = {
        "Test text seen": "{seen_accuracy:.2f}",
        "Unseen": "{accuracy:.2f}",
        "Unseen, sample": "{sample_accuracy:.1f}",
        "Training, s": "{seconds:,.0f}",
        "GB": "{peak_gb:.1f}",
        "Reviews/s": "{speed:,.0f}",
    }
    rows = {
        title: unseen
        | {"seen_accuracy": seen.get("accuracy"), "seconds": seen.get("seconds"), "peak_gb": seen.get("peak_gb")}
        for title, (seen, unseen) in results_by_title.items()
    }
    print_table("IMDB", columns, rows.items())


def print_imdb_results() -> None:
    word2vec_runs = [run_cached(evaluate_imdb_word2vec, setting) for setting in SETTINGS]
    results_by_title = {
        f"word2vec, {pooling}": [run[pooling] | {"peak_gb": run["peak_gb"]} for run in word2vec_runs]
        for pooling in ("averaged", "IDF-weighted")
    }
    results_by_title["MiniLM"] = [{}, run_cached(evaluate_imdb_minilm)]
    for method, title in METHOD_TITLES.items():
        results_by_title[title] = [run_cached(evaluate_imdb_method, method, setting) for setting in SETTINGS]
    print_imdb_table(results_by_title)


def print_beer_results() -> None:
    methods = ("doc2vec", "doc2vecc", "ngram-100")
    rows = {METHOD_TITLES[method]: run_cached(evaluate_beer_method, method) for method in methods}
    rows["Reviews"] = {aspect: rows["Doc2Vec"][f"{aspect}_reviews"] for aspect in BEER_MAX_RATINGS}
    columns = {aspect: f"{{{aspect}:,.4g}}" for aspect in BEER_MAX_RATINGS} | {"Training, s": "{seconds:.0f}"}
    print_table("Beer", columns, rows.items())


def print_cnn_results() -> None:
    training_runs = [run_cached(train_cnn, setting) for setting in ("unseen", "seen")]
    cost = {"seconds": sum(run["seconds"] for run in training_runs), "peak_gb": training_runs[1].get("peak_gb")}
    print_imdb_table(
        {
            "`sentence-cnn`": [run_cached(evaluate_imdb_cnn, "seen") | cost, run_cached(evaluate_imdb_cnn, "unseen")],
            "`sentence-cnn`, untrained": [{}, run_cached(evaluate_untrained_cnn)],
        }
    )


def main(sections: list[str]) -> None:
    if "imdb" in sections:
        print_imdb_results()
    if "beer" in sections:
        print_beer_results()
    if "cnn" in sections:
        print_cnn_results()
    if "weight" in sections:
        rows = ((f"{weight:g}", run_cached(evaluate_context_weight, weight, SUBSET_EPOCHS)) for weight in (0, 0.7, 1))
        print_table("Weight of the context loss", {"Accuracy": "{accuracy:.1f}"}, rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ["imdb", "beer", "cnn", "weight"])
