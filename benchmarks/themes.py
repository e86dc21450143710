"""Themes: how many dissatisfied reviews they cover, and whether a known cause is one theme.

python -m benchmarks.themes [app] [airline] [laptop] [restaurant] [--model MODEL] [--members N]

Each data set, by default the first two, goes through `analyse` with no option, unless `--model` names a trained model.
Whether a theme names a cause takes reading, so the largest complaint themes are listed, each with random members.
"""

import argparse

import numpy as np
import polars as pl

from aspectra import Rater, analyse, analyse_file
from aspectra.analysis.results import AnalysisResults
from aspectra.analysis.themes import find_themes, get_coverage_rows
from benchmarks.harness import DATA_DIRECTORY, RUNS_DIRECTORY, Result, print_table, record_cpu_time

DATASET_PATHS = {
    "app": "app/reviews.csv",
    "airline": "airline/reviews.csv",
    "laptop": "opinions/laptop/reviews.parquet",
    "restaurant": "opinions/restaurant/reviews.parquet",
}
KNOWN_CAUSES = {"app": ("malicious", "device environment")}
MIN_WORD_COUNT = 8  # of the low-star reviews that coverage is measured on
LISTED_THEME_COUNT = 20


def analyse_dataset(dataset_name: str, model: str | None) -> tuple[AnalysisResults, Rater]:
    path = DATA_DIRECTORY / DATASET_PATHS[dataset_name]
    if model:
        report = analyse(Rater.load(model), path)
    else:
        output_directory = RUNS_DIRECTORY / f"themes-{dataset_name}"  # a second run reuses its model
        (output_directory / "themes.json").unlink(missing_ok=True)
        report = analyse_file(path, output_directory).report
    return report.findings, report.rater


def measure_themes(results: AnalysisResults, rater: Rater, causes: tuple[str, ...]) -> tuple[Result, dict[str, Result]]:
    """Return the coverage figures, and the theme that holds most low-star reviews with each phrase of `causes`."""
    dataset, themes = results.dataset, results.themes
    assert themes is not None
    assert dataset.overall is not None
    texts = dataset.texts.select(pl.concat_str(pl.all(), separator=" ", ignore_nulls=True)).to_series()
    rows = get_coverage_rows(dataset, themes)
    low_star_rows = rows["low_star_reviews"]
    long_rows = low_star_rows[texts.str.count_matches(r"\S+").to_numpy()[low_star_rows] >= MIN_WORD_COUNT]
    top_star_rows = np.flatnonzero(dataset.overall.ratings == dataset.overall.scale.high)
    complaint_themes = themes.table.filter(polarity="negative")
    result = {name: np.isin(long_rows, rows[name]).mean() for name in ("with_complaint", "with_theme")}
    result |= {"top_star": np.isin(top_star_rows, rows["complaining_reviews"]).mean(), "count": len(complaint_themes)}
    with record_cpu_time(result):
        find_themes(dataset, rater.sentence_encoder)

    cause_results = {}
    for cause in causes:
        cause_rows = np.intersect1d(low_star_rows, texts.str.to_lowercase().str.contains(cause).arg_true())
        members = themes.members.filter(pl.col("row").is_in(cause_rows)).join(complaint_themes, on="theme")
        name, count = members["name"].value_counts(sort=True).row(0)
        cause_results[cause] = {"reviews": len(cause_rows), "name": name, "share": count / len(cause_rows)}
    return result, cause_results


def print_largest_themes(results: AnalysisResults, member_count: int) -> None:
    assert results.themes is not None
    print()
    largest_themes = results.themes.table.filter(polarity="negative").head(LISTED_THEME_COUNT)
    for rank, theme in enumerate(largest_themes.iter_rows(named=True), 1):
        print(f"{rank}. {theme['name']} ({theme['aspect']}, {theme['reviews']:,} reviews)")
        spans = results.themes.spans.filter(theme=theme["theme"]).unique("row", keep="first", maintain_order=True)
        for text in spans["text"].sample(min(member_count, spans.height), seed=rank):
            print(f"    - {text}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("datasets", nargs="*", default=("app", "airline"), metavar="DATASET")
    parser.add_argument("--model", help="a model that was trained on the data set")
    parser.add_argument("--members", type=int, default=10, help="random members to list for each theme")
    arguments = parser.parse_args()
    if unknown_names := set(arguments.datasets) - set(DATASET_PATHS):
        parser.error(f"unknown data set {min(unknown_names)!r}; choose among {', '.join(DATASET_PATHS)}")
    coverage_results, cause_results = {}, {}
    for name in arguments.datasets:
        results, rater = analyse_dataset(name, arguments.model)
        coverage_results[name], causes = measure_themes(results, rater, KNOWN_CAUSES.get(name, ()))
        cause_results |= causes
        print_largest_themes(results, arguments.members)
    columns = {
        "Low stars: a complaint": "{with_complaint:.1%}",
        "Low stars: a theme": "{with_theme:.1%}",
        "Top stars: a complaint": "{top_star:.1%}",
        "Complaint themes": "{count}",
        "CPU seconds": "{seconds:.1f}",
    }
    print_table("Reviews", columns, coverage_results.items())
    if cause_results:
        columns = {"Low-star reviews": "{reviews}", "Theme": "{name}", "In that theme": "{share:.0%}"}
        print_table("Phrase", columns, cause_results.items())


if __name__ == "__main__":
    main()
