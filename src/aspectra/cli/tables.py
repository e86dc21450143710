"""Print results as tables."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from aspectra.progress import replace_control_characters

if TYPE_CHECKING:
    from aspectra.schema.scores import Evaluation, Scores

_REDIRECTED_WIDTH = 160  # line width when standard output is not a terminal


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], left_aligned: Sequence[int] = (0,)) -> None:
    """Print `rows` under `headers` without markup. Columns are right-aligned, except the indices in `left_aligned`."""
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _REDIRECTED_WIDTH
    columns = (
        Column(
            replace_control_characters(header), justify="left" if index in left_aligned else "right", overflow="fold"
        )
        for index, header in enumerate(headers)
    )
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(replace_control_characters, row))
    console.print(table)


def print_scores(evaluation: "Evaluation") -> None:
    """Print each aspect's accuracy and MSE beside the majority baseline, and name the aspects that do not beat it."""
    rows = [
        [
            name,
            f"{scores.n:,}",
            f"{scores.accuracy:.1f}",
            format_number(scores.majority_accuracy, 1),
            f"{scores.mse:.3f}",
            format_number(scores.majority_mse, 3),
        ]
        for name, scores in list_scores(evaluation)
    ]
    print_table(["Aspect", "Ratings", "Accuracy %", "(majority)", "MSE", "(majority)"], rows)
    if failing_aspects := [name for name, scores in evaluation.aspects.items() if not scores.beats_majority]:
        names = replace_control_characters(", ".join(failing_aspects))
        print(f"Does not beat the majority baseline on both accuracy and MSE: {names}.")
        print("Always giving the commonest rating does as well there. More ratings, or more text, would help.")


def list_scores(evaluation: "Evaluation") -> list[tuple[str, "Scores"]]:
    """Return each aspect's name and scores in `evaluation`, followed by the pooled scores under "all"."""
    return [*evaluation.aspects.items(), ("all", evaluation)]


def format_number(value: float | None, decimals: int) -> str:
    """Return `value` with `decimals` decimals, or "-" for None."""
    return "-" if value is None else f"{value:.{decimals}f}"
