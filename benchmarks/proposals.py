"""Proposed aspects against labelled ones, with no option and no editing.

python -m benchmarks.proposals [restaurant] [laptop] [hotel] [restaurant_es]     (the first three by default)

A proposal matches a labelled aspect if its mention F1 on the dev sentences is at least 0.4, one to one. Mentions come
from the mention teacher, which labels the sentences among some of the reviews' clauses; no student is trained.
"""

import argparse
from dataclasses import fields, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from benchmarks.datasets import ASPECTS
from benchmarks.harness import DATA_DIRECTORY, Result, print_table, record_cpu_time, run_cached
from benchmarks.opinions import get_train_options, read_label_sets

if TYPE_CHECKING:
    from aspectra.workflows.propose import Proposal

DATASET_NAMES = ("restaurant", "laptop", "hotel")
MIN_MENTION_F1 = 0.4
PAIR_BUDGET = 3000  # entailment tests


def list_labelled_aspects(dataset_name: str) -> list[str]:
    from aspectra.data.aspects_file import read_aspects_file

    if dataset_name == "hotel":
        return ASPECTS["hotel"]
    config = read_aspects_file(DATA_DIRECTORY / "opinions" / dataset_name / "aspects.toml")
    return [aspect.name for aspect in config.aspects]


def predict_mentions(dataset_name: str, proposals: list["Proposal"], sentences: list[str]) -> np.ndarray:
    """Return the (sentences, proposals) mask of the mentions that the teacher finds, each sentence being a review."""
    from aspectra.data import open_table
    from aspectra.training.context import TrainingContext
    from aspectra.training.pretrained.language import choose_teacher_language
    from aspectra.training.pretrained.models import load_pretrained_models
    from aspectra.training.teachers.clause_sample import ClauseSample
    from aspectra.training.teachers.mentions import AspectQuery, predict_mention_logits
    from aspectra.workflows.proposal_data import ProposalData

    options, context = get_train_options(dataset_name), TrainingContext()
    data = ProposalData.from_table(open_table(options["reviews"]), ["text"], options["overall"], context)
    models = load_pretrained_models(choose_teacher_language(data.texts), context.device)
    review_sample = data.draw_clauses(models, context)
    dev_sample = ClauseSample.from_texts(
        pl.DataFrame({"text": sentences}), np.full(len(sentences), np.nan), data.vocabulary
    )
    parts = review_sample, replace(dev_sample, review_indices=dev_sample.review_indices + len(data.texts))
    sample = ClauseSample(
        *(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(ClauseSample))
    )
    queries = [AspectQuery(proposal.name, proposal.keywords, proposal.description) for proposal in proposals]
    logits = predict_mention_logits(sample, queries, models, PAIR_BUDGET)[len(review_sample) :]
    y_pred = np.zeros((len(sentences), len(proposals)), bool)
    np.logical_or.at(y_pred, dev_sample.review_indices, logits > 0)
    return y_pred


def evaluate_proposals(dataset_name: str) -> Result:
    from aspectra import propose_aspects

    options, result = get_train_options(dataset_name), {}
    with record_cpu_time(result):
        proposals = propose_aspects(options["reviews"], options["text"], overall=options["overall"])
    aspects = list_labelled_aspects(dataset_name)
    labels = read_label_sets(dataset_name, "dev", aspects)[dataset_name]
    y_true, y_pred = labels.mask.any(2).astype(int), predict_mentions(dataset_name, proposals, labels.texts)
    f1 = 2 * (y_true.T @ y_pred) / (y_true.sum(0)[:, None] + y_pred.sum(0)).clip(1)  # (aspects, proposals)
    # The assignment has the most matches, and among those the highest sum of F1.
    pairs = zip(*linear_sum_assignment(len(aspects) * (f1 >= MIN_MENTION_F1) + f1, maximize=True), strict=True)
    matches = {aspects[row]: {"proposal": proposals[column].name, "f1": f1[row, column]} for row, column in pairs}
    is_opinion = y_true.any(1)
    return result | {
        "proposals": [", ".join(proposal.keywords) for proposal in proposals],
        "matches": matches,
        "match_count": sum(int(match["f1"] >= MIN_MENTION_F1) for match in matches.values()),
        "aspect_count": len(aspects),
        "coverage": float(y_pred[is_opinion].any(1).mean()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("datasets", nargs="*", default=DATASET_NAMES)
    results = {name: run_cached(evaluate_proposals, name) for name in parser.parse_args().datasets}
    for name, result in results.items():
        print_table(name, {"Proposal": "{proposal}", "Mention F1": "{f1:.2f}"}, result["matches"].items())
        print("", *(f"- {keywords}" for keywords in result["proposals"]), sep="\n")
    columns = {"Matched": "{match_count} of {aspect_count}", "Labelled sentences with a proposal": "{coverage:.0%}"}
    print_table("Reviews", columns, results.items())


if __name__ == "__main__":
    main()
