"""Evidence with and without seed words, a deletion test of it, and the calibration of confidence.

python -m benchmarks.evidence
"""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from benchmarks.datasets import ASPECTS, FOLD_COUNTS, load_dataset
from benchmarks.harness import DATA_DIRECTORY, RUNS_DIRECTORY, Result, measure_throughput, print_table, run_cached
from benchmarks.opinions import score_evidence
from benchmarks.ratings import ensure_default_models, predict_confidence

if TYPE_CHECKING:
    from aspectra import Rater

HOTEL_ASPECTS = ASPECTS["hotel"]


def load_hotel_rater() -> "Rater":
    from aspectra import Rater

    return Rater.load(ensure_default_models("hotel")[0])


def evaluate_evidence_from_seeds() -> Result:
    return score_evidence(load_hotel_rater(), "hotel")["hotel"]


def evaluate_evidence_from_names() -> Result:
    from aspectra import train

    dataset, output = load_dataset("hotel"), RUNS_DIRECTORY / "model-names"
    rater = train(
        dataset.train, "text", HOTEL_ASPECTS, dev=dataset.dev, unlabelled=dataset.unlabelled_path, output=output
    )
    return score_evidence(rater, "hotel")["hotel"]


def measure_deletion_effect() -> Result:
    """Measure the mean change of `_expected` on deleting an aspect's evidence, or as many other characters."""
    rater, rng = load_hotel_rater(), np.random.default_rng(0)
    texts = load_dataset("hotel").test["text"][:1000]
    predictions = rater.rate(texts, evidence=True)
    sentences_by_row = rater.embedder.embed_sentences(texts).drop("vector").rows_by_key("row")
    changes = []
    for aspect in HOTEL_ASPECTS:
        rows, masked_texts = [], []
        for row, (text, spans) in enumerate(zip(texts, predictions[f"{aspect}_evidence"].to_list(), strict=True)):
            evidence_mask, control_mask = np.zeros((2, len(text)), bool)
            for span in spans or []:
                evidence_mask[span["start"] : span["end"]] = True
            if 0 < evidence_mask.sum() <= len(text) / 2:
                # The control deletes characters outside the evidence, from sentences in random order.
                sentences = sentences_by_row[row]
                positions = np.concatenate([np.arange(*sentences[i][1:3]) for i in rng.permutation(len(sentences))])
                control_mask[positions[~evidence_mask[positions]][: evidence_mask.sum()]] = True
                rows.append(row)
                masked_texts += ["".join(np.where(mask, " ", list(text))) for mask in (evidence_mask, control_mask)]
        masked_ratings = rater.rate(masked_texts)[f"{aspect}_expected"].to_numpy().reshape(-1, 2)
        changes.append(np.abs(masked_ratings - predictions[f"{aspect}_expected"].to_numpy()[rows, None]))
    evidence_change, control_change = np.nanmean(np.concatenate(changes), 0).tolist()
    base_speed, evidence_speed = (
        measure_throughput(partial(rater.rate, texts, evidence=evidence), len(texts)) for evidence in (False, True)
    )
    return {
        "evidence": evidence_change,
        "control": control_change,
        "ratio": evidence_change / control_change,
        "speed": evidence_speed / base_speed,
    }


def evaluate_confidence(dataset_name: str) -> Result:
    from aspectra import Rater
    from aspectra.evaluation.metrics import compute_calibration_error

    fold_outputs = [
        predict_confidence(Rater.load(model_path), load_dataset(dataset_name, fold))
        for fold, model_path in enumerate(ensure_default_models(dataset_name))
    ]
    confidence, is_correct = np.hstack(fold_outputs)
    quintiles = np.array_split(is_correct[np.argsort(confidence)], 5)
    return {
        "error": compute_calibration_error(confidence, is_correct),
        "bottom_quintile": 100 * quintiles[0].mean(),
        "top_quintile": 100 * quintiles[-1].mean(),
    }


def measure_ood_rates() -> Result:
    """Measure the percentage of each domain's texts that the hotel model flags as out of distribution."""
    from aspectra.data import open_table

    rater = load_hotel_rater()
    texts_by_domain = {dataset.name: dataset.join_texts(dataset.test) for dataset in map(load_dataset, FOLD_COUNTS)}
    film_reviews = pl.read_parquet(DATA_DIRECTORY / "imdb" / "reviews.parquet")
    texts_by_domain["films"] = film_reviews["text"].sample(2000, seed=0).to_list()
    texts_by_domain["Chinese"] = pl.read_csv(DATA_DIRECTORY / "restaurant_zh" / "reviews.csv")["reviewbody"].to_list()
    return {
        domain: 100 * next(rater.predict_table(open_table(texts)))[1].is_ood.mean()
        for domain, texts in texts_by_domain.items()
    }


def main() -> None:
    for dataset_name in FOLD_COUNTS:
        ensure_default_models(dataset_name)
    rows = {
        "Given the seed words": run_cached(evaluate_evidence_from_seeds),
        "Given only names": run_cached(evaluate_evidence_from_names),
    }
    columns = {
        "Opinion F1": "{opinion_f1:.1f}",
        "Complaint F1": "{complaint_f1:.1f}",
        "Polarity": "{polarity_accuracy:.1f}",
    }
    print_table("Evidence", columns, rows.items())
    columns = {
        "Evidence deleted": "{evidence:.3f}",
        "Other text deleted": "{control:.3f}",
        "Ratio": "{ratio:.1f}",
        "Speed with evidence": "{speed:.0%}",
    }
    print_table("Move of `_expected`", columns, [("hotel", run_cached(measure_deletion_effect))])
    columns = {
        "Calibration error": "{error:.3f}",
        "Least sure fifth, % right": "{bottom_quintile:.1f}",
        "Surest fifth": "{top_quintile:.1f}",
    }
    print_table("Confidence", columns, ((name, run_cached(evaluate_confidence, name)) for name in FOLD_COUNTS))
    ood_rates = run_cached(measure_ood_rates)
    columns = {domain: f"{{{domain}:.1f}}" for domain in ood_rates if domain != "peak_gb"}
    print_table("Called unknown, %", columns, [("hotel model", ood_rates)])


if __name__ == "__main__":
    main()
