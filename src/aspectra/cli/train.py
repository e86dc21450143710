"""`aspectra train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aspectra.cli import options
from aspectra.cli.tables import print_scores, print_table

if TYPE_CHECKING:
    from aspectra.inference.rater import Rater


def run_train(
    file: options.File,
    output: options.ModelOutput,
    text: options.Text = None,
    aspects: Annotated[str | None, typer.Option(metavar="X,Y", help="The aspects' rating columns.")] = None,
    config: Annotated[Path | None, typer.Option(help="An aspects.toml, instead of --aspects.")] = None,
    overall: Annotated[str | None, typer.Option(metavar="COL", help="The overall stars.")] = None,
    dev: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Rated reviews to stop and calibrate on. [default: a tenth of FILE]"),
    ] = None,
    unlabelled: Annotated[str | None, typer.Option(metavar="FILE", help="More reviews, for their text.")] = None,
    opinions: options.Opinions = None,
    llm: options.Llm = None,
    llm_model: options.LlmModel = None,
    llm_budget: options.LlmBudget = None,
    init: options.Init = None,
    missing: Annotated[list[float] | None, typer.Option(help="A number that means 'not rated'. Repeatable.")] = None,
    scale: Annotated[
        str | None, typer.Option(metavar="LOW:HIGH", help="The aspects' scale. [default: from the data]")
    ] = None,
    network: Annotated[str | None, typer.Option(help="fast, comprehension or transformer. [default: fast]")] = None,
    preset: Annotated[str, typer.Option(help="quick, default or best: trades time for accuracy.")] = "default",
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME_OR_FOLDER", help="The transformer's Hugging Face encoder.")
    ] = None,
    settings: options.Set = None,
    epochs: options.Epochs = None,
    teacher: Annotated[
        bool,
        typer.Option(help="Pretrain on pseudo-labels. --no-teacher implies --no-pretrained."),
    ] = True,
    pretrained: Annotated[
        bool, typer.Option(help="Learn opinions from pretrained teachers, which are downloaded on first use.")
    ] = True,
    sentiment_model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_FOLDER",
            help="A Hugging Face sentiment model that rates the aspects without ratings.",
        ),
    ] = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    resume: options.Resume = False,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
) -> None:
    """Learn to rate aspects from a table of reviews."""
    from aspectra.data import ReadOptions
    from aspectra.workflows.train import train

    rater = train(
        file,
        options.parse_names(text),
        options.parse_names(aspects),
        config=config,
        overall=overall,
        dev=dev,
        unlabelled=unlabelled,
        opinions=opinions,
        llm=llm,
        llm_model=llm_model,
        llm_budget=llm_budget,
        init=init,
        missing=missing,
        scale=scale,
        network=network,
        preset=preset,
        encoder=encoder,
        settings=options.parse_settings(settings),
        epochs=epochs,
        teacher=teacher,
        pretrained=pretrained,
        sentiment_model=sentiment_model,
        seed=seed,
        device=device,
        output=output,
        resume=resume,
        read=ReadOptions(encoding, sheet, separator),
    )
    print_model_summary(rater, output)


def print_model_summary(rater: "Rater", model_directory: Path) -> None:
    """Print the aspects, keywords and dev scores of `rater`, which was saved as `model_directory`."""
    print(f"Saved the model as {model_directory}\n")
    rows = []
    for aspect in rater.aspects:
        keywords = " ".join(f'"{word}"' if " " in word else word for word in aspect.learned_keywords)
        keywords = keywords or "(none found, so no mentions or evidence: give keywords in aspects.toml)"
        if aspect.unused_keywords:
            keywords += f"\n(not used in the text: {', '.join(aspect.unused_keywords)})"
        rows.append([aspect.name, str(aspect.scale), aspect.supervision, keywords])
    print_table(["Aspect", "Scale", "Learned from", "Keywords"], rows, left_aligned=range(4))
    print_opinion_validation(rater)
    dev_scores, scores_with_overall = rater.rating.dev, rater.rating.dev_with_overall
    if dev_scores is None:
        print("\nThere were no aspect ratings to check the model against, so its ratings are unvalidated.")
        return
    print(f"\nOn {dev_scores.reviews:,} dev reviews, from the text alone:")
    print_scores(dev_scores)
    if scores_with_overall:
        accuracy, mse = scores_with_overall.accuracy, scores_with_overall.mse
        print(f"With the overall stars as well: accuracy {accuracy:.1f}%, MSE {mse:.3f}.")


def print_opinion_validation(rater: "Rater") -> None:
    """Print the scores of `rater` on people's held-out labels, if it has any."""
    if (validation := rater.rating.opinion_validation) is None:
        return
    print(f"\nOn {validation.held_out_sentences:,} held-out of {validation.labelled_sentences:,} labelled sentences:")
    rows = (
        [label, *("-" if score is None else f"{score:.1f}" for score in (scores.opinion_f1, scores.complaint_f1))]
        for label, scores in (("Before the corrections", validation.before), ("After", validation.after))
    )
    print_table(["", "Opinion F1", "Complaint F1"], rows)
