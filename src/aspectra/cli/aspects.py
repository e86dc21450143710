"""`aspectra aspects`."""

from pathlib import Path
from typing import Annotated

import typer

from aspectra.atomic_write import check_can_overwrite
from aspectra.cli import options
from aspectra.cli.tables import print_table


def run_aspects(
    file: options.File,
    output: Annotated[Path, typer.Option("--output", "-o", help="The aspects.toml to write.")],
    text: options.Text = None,
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=100, help="The most aspects to propose.")] = 12,
    overall: Annotated[str | None, typer.Option(metavar="COL", help="The overall stars, to weigh complaints.")] = None,
    llm: options.Llm = None,
    llm_model: options.LlmModel = None,
    llm_budget: options.LlmBudget = None,
    force: options.Force = False,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
) -> None:
    """Propose the aspects that the reviews speak of, with keywords."""
    from aspectra.data import ReadOptions, open_table
    from aspectra.workflows.propose import propose_aspects, write_proposals

    table = open_table(file, ReadOptions(encoding, sheet, separator))
    check_can_overwrite(output, force, *table.paths)
    proposals = propose_aspects(
        table,
        options.parse_names(text),
        count,
        overall=overall,
        llm=llm,
        llm_model=llm_model,
        llm_budget=llm_budget,
        seed=seed,
        device=device,
    )
    write_proposals(proposals, output)
    rows = ([proposal.name, f"{proposal.share:.0%}", ", ".join(proposal.keywords)] for proposal in proposals)
    print_table(["Aspect", "Reviews", "Keywords"], rows, left_aligned=[0, 2])
    print(f"\nWrote {output}, with sample clauses. Edit it, then train with --config.")
