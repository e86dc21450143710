"""`aspectra evaluate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from aspectra.cli import options
from aspectra.cli.tables import format_number, list_scores, print_scores, print_table
from aspectra.errors import AspectraError

if TYPE_CHECKING:
    from aspectra.schema.opinions import OpinionEvaluation
    from aspectra.schema.scores import Evaluation

_MAX_CONFUSION_LEVELS = 20  # a wider confusion matrix is printed only with --json


def run_evaluate(
    model: options.Model,
    file: options.File,
    text: options.Text = None,
    no_overall: options.NoOverall = False,
    opinions: Annotated[
        bool, typer.Option("--opinions", help="FILE has sentences labelled with opinions; score the evidence.")
    ] = False,
    as_json: options.Json = False,
    threads: options.Threads = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
) -> None:
    """Score a model against the ratings of reviews that it was not trained on, or against labelled opinions."""
    from aspectra.data import ReadOptions, open_table
    from aspectra.inference.rater import Rater

    if opinions and text:
        raise AspectraError(
            "`text` does not apply to `opinions`, whose labels have the column 'text'. Omit it.",
            text=text,
            opinions=opinions,
        )
    rater, table = Rater.load(model, threads), open_table(file, ReadOptions(encoding, sheet, separator))
    if opinions:
        from aspectra.workflows.evaluate_opinions import evaluate_opinions

        opinion_evaluation = evaluate_opinions(rater, table)
        if as_json:
            print(opinion_evaluation.model_dump_json())
        else:
            _print_opinion_scores(opinion_evaluation)
        return
    evaluation = rater.evaluate(table, options.parse_names(text), overall=not no_overall)
    if as_json:
        print(evaluation.model_dump_json())
        return
    print(
        f"Scored {evaluation.reviews:,} reviews. Left out {evaluation.left_out:,} that the model was trained on, "
        f"and {evaluation.without_text:,} without text.\n"
    )
    print_scores(evaluation)
    print()
    _print_detailed_scores(evaluation)
    _print_confusion_matrices(evaluation)


def _print_opinion_scores(evaluation: "OpinionEvaluation") -> None:
    print(f"Scored {evaluation.sentences:,} sentences.")
    named_scores = [*evaluation.aspects.items(), ("all", evaluation)]
    for kind in ("opinion", "complaint"):
        rows = [
            [
                name,
                *(format_number(getattr(scores, f"{kind}_{metric}"), 1) for metric in ("f1", "precision", "recall")),
                *(f"{getattr(scores, f'{kind}_{count}'):,}" for count in ("labelled", "predicted", "correct")),
            ]
            for name, scores in named_scores
        ]
        print()
        print_table([f"{kind.title()}s", "F1 %", "Precision %", "Recall %", "Labelled", "Predicted", "Correct"], rows)
    print()
    print_table(
        ["Polarity", "Accuracy %", "Pairs"],
        [
            [name, format_number(scores.polarity_accuracy, 1), f"{scores.polarity_pairs:,}"]
            for name, scores in named_scores
        ],
    )


def _print_detailed_scores(evaluation: "Evaluation") -> None:
    rows = [
        [
            name,
            "{:.1f}-{:.1f}".format(*scores.accuracy_interval),
            "{:.2f}-{:.2f}".format(*scores.mse_interval),
            f"{scores.mae:.3f}",
            f"{scores.within_one:.1f}",
            format_number(scores.calibration_error, 3),
            format_number(scores.contrast, 1),
        ]
        for name, scores in list_scores(evaluation)
    ]
    print_table(["Aspect", "Accuracy 95%", "MSE 95%", "MAE", "Within 1 %", "Calibration", "Contrast"], rows)


def _print_confusion_matrices(evaluation: "Evaluation") -> None:
    for name, scores in evaluation.aspects.items():
        if len(scores.levels) <= _MAX_CONFUSION_LEVELS:
            labels = [f"{value:g}" for value in scores.levels]
            rows = (
                [f"rated {label}", *map(str, counts)] for label, counts in zip(labels, scores.confusion, strict=True)
            )
            print()
            print_table([f"{name}, predicted:", *labels], rows)
