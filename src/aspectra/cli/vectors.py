"""`aspectra vectors`."""

import json
from dataclasses import asdict
from functools import partial
from typing import Annotated

import typer

from aspectra.cli import options
from aspectra.cli.tables import print_table
from aspectra.errors import AspectraError
from aspectra.progress import logger

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Review vectors, learned without labels.")


@app.command("train")
def run_train(
    file: options.File,
    output: options.ModelOutput,
    text: options.Text = None,
    network: Annotated[str | None, typer.Option(help="ngram or sentence-cnn. [default: ngram]")] = None,
    settings: options.Set = None,
    epochs: options.Epochs = None,
    init: options.Init = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    resume: options.Resume = False,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
) -> None:
    """Learn vectors from the text of reviews."""
    from aspectra.data import ReadOptions
    from aspectra.workflows.vectors import train_vectors

    embedder = train_vectors(
        file,
        options.parse_names(text),
        network=network,
        settings=options.parse_settings(settings),
        epochs=epochs,
        init=init,
        seed=seed,
        device=device,
        output=output,
        resume=resume,
        read=ReadOptions(encoding, sheet, separator),
    )
    print(f"Saved {embedder.dimensions}-dimensional vectors, from {embedder.manifest.reviews:,} reviews, as {output}")


@app.command("embed")
def run_embed(
    model: options.Model,
    file: options.File,
    output: options.Output,
    text: options.Text = None,
    sentences: Annotated[bool, typer.Option("--sentences", help="Write a row for each sentence instead.")] = False,
    raw: options.Raw = False,
    threads: options.Threads = None,
    ray: options.Ray = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
) -> None:
    """Add the column `vector` to every row."""
    from aspectra.data import ReadOptions, open_table
    from aspectra.distributed.runner import run_on_ray
    from aspectra.inference.embedder import Embedder
    from aspectra.workflows.vectors import embed_file

    if ray and sentences:
        raise AspectraError("--ray writes a row for each review, so it cannot go with --sentences. Leave one out.")
    embedder, table = Embedder.load(model, threads), open_table(file, ReadOptions(encoding, sheet, separator))
    text_columns = embedder.resolve_text_columns(table, options.parse_names(text))  # once, for all of Ray's shards
    job = partial(embed_file, text=text_columns.assignments, sentences=sentences, raw=raw)
    row_count = run_on_ray(job, embedder, table, output, ray, threads) if ray else job(embedder, table, output)
    logger.info(f"Wrote {row_count:,} row(s) to {'standard output' if output == '-' else output}.")


@app.command("similar")
def run_similar(
    model: options.Model,
    file: options.File,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="The text to look for.")],
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="How many reviews to list.")] = 10,
    text: options.Text = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
) -> None:
    """List the reviews nearest to a query."""
    from aspectra.data import ReadOptions, open_table
    from aspectra.inference.embedder import Embedder

    embedder, table = Embedder.load(model), open_table(file, ReadOptions(encoding, sheet, separator))
    text_columns = embedder.resolve_text_columns(table, options.parse_names(text))
    nearest = embedder.similar(table, query, count, text_columns.assignments)
    rows = (
        [str(row_index + 1), f"{similarity:.3f}", " ".join(str(cell) for cell in cells if cell) + "\n"]
        for row_index, similarity, *cells in nearest[[*nearest.columns[:2], *text_columns.names]].rows()
    )
    print_table(["Review", "Similarity", "Text"], rows, left_aligned=[2])


@app.command("probe")
def run_probe(
    model: options.Model,
    train: Annotated[str, typer.Argument(metavar="TRAIN", help="Labelled reviews to fit on.")],
    test: Annotated[str, typer.Argument(metavar="TEST", help="Labelled reviews to score on.")],
    label: Annotated[str, typer.Option(metavar="COL", help="The column to predict.")],
    text: options.Text = None,
    as_json: options.Json = False,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
) -> None:
    """Measure how well a linear SVM on the vectors predicts a label."""
    from aspectra.data import ReadOptions, open_table
    from aspectra.inference.embedder import Embedder
    from aspectra.workflows import probe

    embedder, read_options = Embedder.load(model), ReadOptions(encoding, sheet, separator)
    train_table, test_table = open_table(train, read_options), open_table(test, read_options)
    result = probe.run_probe(embedder, train_table, test_table, label, options.parse_names(text))
    if as_json:
        print(json.dumps(asdict(result)))
    else:
        print(
            f"Accuracy {result.accuracy:.2f}% on {result.test:,} reviews (majority: {result.majority:.2f}%), "
            f"fitted on {result.train:,}."
        )
