"""`aspectra pick`."""

from pathlib import Path
from typing import Annotated

import typer

from aspectra.atomic_write import check_can_overwrite
from aspectra.cli import options
from aspectra.progress import logger


def run_pick(
    model: options.Model,
    file: options.File,
    output: options.Output,
    count: Annotated[int, typer.Option("--count", "-n", help="How many reviews or sentences to pick.")] = 200,
    opinions: Annotated[
        bool,
        typer.Option("--opinions", help="Pick sentences, filled in with the model's opinions, for `train --opinions`."),
    ] = False,
    exclude: Annotated[
        Path | None, typer.Option(metavar="LABELS", help="With --opinions, skip the sentences in this file of labels.")
    ] = None,
    text: options.Text = None,
    force: options.Force = False,
    raw: options.Raw = False,
    seed: options.Seed = 0,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
) -> None:
    """Choose the reviews most worth rating by hand, or the sentences most worth checking."""
    from aspectra.data import ReadOptions, open_table, write_table
    from aspectra.inference.rater import Rater
    from aspectra.workflows.pick import pick
    from aspectra.workflows.pick_opinions import pick_opinions

    if exclude and not opinions:
        raise typer.BadParameter("It needs --opinions.", param_hint="--exclude")
    rater, table = Rater.load(model), open_table(file, ReadOptions(encoding, sheet, separator))
    check_can_overwrite(output, force, *table.paths, *filter(None, [exclude]))
    if opinions:
        sentences = pick_opinions(rater, table, count, options.parse_names(text), exclude=exclude, seed=seed)
        write_table(output, [sentences], source=table, raw=raw)
        logger.info(
            f"Wrote {sentences['text'].n_unique():,} sentences to {output}, with the model's guesses. Correct them: "
            "one row for each opinion, and an empty aspect and polarity for a sentence without any. Delete those that "
            f"you do not check. Then add this to your train or analyse command:\n--opinions {output}"
        )
        return
    selected_reviews = pick(rater, table, count, options.parse_names(text), seed=seed)
    row_count = write_table(output, [selected_reviews], source=table, raw=raw)
    scales = ", ".join(f"{aspect.column or aspect.name} {aspect.scale}" for aspect in rater.aspects)
    logger.info(
        f"Wrote {row_count:,} reviews to {output}. Rate them ({scales}), leaving empty what a review does not tell. "
        f"Then:\naspectra train {output} -o NEW_MODEL --init {model}"
    )
