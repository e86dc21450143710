"""`aspectra inspect`."""

from aspectra.cli import options
from aspectra.cli.messages import format_message
from aspectra.progress import replace_control_characters

_OTHER_COLUMNS_WIDTH = 64  # terminal cells reserved for the columns before "Example"
_MIN_EXAMPLE_WIDTH = 12


def run_inspect(
    file: options.File,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
) -> None:
    """Show a file's columns, scales and problems, and the command to run next."""
    from rich.console import Console
    from rich.table import Column, Table

    from aspectra.data import ReadOptions
    from aspectra.workflows.inspect import inspect_table

    inspection = inspect_table(file, ReadOptions(encoding, sheet, separator))
    console = Console(markup=False, emoji=False, highlight=False)
    size = f"{inspection.row_count:,} rows"
    if inspection.examined_row_count < inspection.row_count:
        size += f" (the first {inspection.examined_row_count:,} examined)"
    console.print(f"{inspection.name}: {size}, {len(inspection.columns)} columns\n", soft_wrap=True)

    table = Table(Column("Column", overflow="fold"), "Looks like", Column("Filled", justify="right"), "Scale", box=None)
    table.add_column("Example", no_wrap=True, max_width=max(console.width - _OTHER_COLUMNS_WIDTH, _MIN_EXAMPLE_WIDTH))
    for column in inspection.columns:
        cells = (column.name, column.role, f"{column.filled_count:,}", str(column.scale or ""), column.example)
        table.add_row(*map(replace_control_characters, cells))
    console.print(table)

    sections = {
        "Questions": [f"- {name}: {question}" for name, question in inspection.questions.items()],
        "Read as": [f"- {note}" for note in inspection.notes],
        "Problems": [f"- {format_message(problem)}" for problem in inspection.problems],
    }
    if recommendation := inspection.recommendation:
        flags = f"--network {recommendation.network} --preset {recommendation.preset}"
        sections["Recommended"] = [flags, recommendation.reason]
    sections["Next"] = list(filter(None, [inspection.analyse_command]))
    sections["Or, to train alone"] = list(inspection.commands)
    for title, lines in sections.items():
        if lines:
            console.print(f"\n{title}", style="bold")
            # Unwrapped, so that a command can be copied.
            console.print(replace_control_characters("\n".join(lines)), soft_wrap=True)
