"""Everything from an export to its report: columns, aspects, model, rated table and report, in one directory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from aspectra.analysis.selection import DateLimit, RowFilter
from aspectra.analysis.sides import Comparison
from aspectra.data import ReadOptions, Source, Table, check_column_conflicts, open_table
from aspectra.errors import AspectraError, get_choice, require_extra
from aspectra.inference.model import ColumnNames
from aspectra.inference.predictions import get_output_columns
from aspectra.inference.rater import Rater
from aspectra.llm.opinions import check_endpoint
from aspectra.llm.session import LlmSession
from aspectra.progress import ProgressCallback, report_info, report_warning, set_callback, suppress_repeated_messages
from aspectra.schema.aspects import AspectsConfig
from aspectra.schema.scale import Scale
from aspectra.workflows.analysis_aspects import create_aspects, read_existing_aspects
from aspectra.workflows.analysis_corrections import ModelCorrector
from aspectra.workflows.analysis_directory import (
    ASPECTS_FILE,
    MODEL_DIRECTORY,
    OPINIONS_FILE,
    UNCORRECTED_MODEL_DIRECTORY,
    AnalysisDirectory,
    AspectOptions,
    TrainingOptions,
    TrainingRecord,
)
from aspectra.workflows.analysis_labels import read_stored_labels, store_labels
from aspectra.workflows.analysis_model import compute_text_checksum, find_training_reason, load_model, train_model
from aspectra.workflows.analysis_results import (
    check_input_is_elsewhere,
    check_results_are_replaceable,
    load_theme_state,
    write_results,
)
from aspectra.workflows.aspect_config import parse_missing, parse_scale
from aspectra.workflows.column_choice import ColumnOptions, choose_columns, report_columns
from aspectra.workflows.inspect import Inspection, inspect_table
from aspectra.workflows.propose import DEFAULT_ASPECT_COUNT, Proposal, name_proposals, propose_aspects
from aspectra.workflows.report import Report, analyse, check_report_options
from aspectra.workflows.theme_names import create_theme_namer
from aspectra.workflows.training_corrections import check_correctable
from aspectra.workflows.training_labels import LabelSet


@dataclass(frozen=True)
class FileAnalysis:
    """The result of `analyse_file`.

    Attributes:
        directory: Holds `aspects.toml`, `model`, `rated.csv`, `report.html` and `report.xlsx`.
        columns: The `text`, `overall`, `date` and `by` columns that were used.
        rater: The model.
        report: The report, with its `tables`.
        was_trained: False if the directory's model was kept, or only corrected.
        was_corrected: Whether this call applied labels to the model, or removed them from it.
    """

    directory: Path
    columns: ColumnOptions
    rater: Rater
    report: Report
    was_trained: bool
    was_corrected: bool


def analyse_file(
    reviews: Source,
    output: str | Path,
    *,
    retrain: bool = False,
    text: ColumnNames = None,
    overall: str | Literal[False] | None = None,
    date: str | Literal[False] | None = None,
    date_order: str | None = None,
    by: str | Sequence[str] | Literal[False] | None = None,
    aspects: str | Sequence[str] | Literal[False] | None = None,
    count: int | None = None,
    missing: float | Sequence[float] | None = None,
    scale: str | Sequence[float] | Scale | None = None,
    opinions: Source | None = None,
    llm: str | None = None,
    llm_model: str | None = None,
    llm_budget: int | None = None,
    preset: str | None = None,
    pretrained: bool | None = None,
    seed: int | None = None,
    device: str = "auto",
    where: RowFilter | None = None,
    since: DateLimit = None,
    until: DateLimit = None,
    period: str | None = None,
    compare: Comparison | None = None,
    deduplicate: bool = False,
    quotes: bool = True,
    title: str | None = None,
    raw: bool = False,
    read: ReadOptions | None = None,
    callback: ProgressCallback | None = None,
) -> FileAnalysis:
    """Find the columns and the aspects of a table of reviews, train a model, rate every row, and write the report.

    A later call with the same `output` keeps its aspects, with any edits to `aspects.toml`, and its themes' ids and
    names. It trains again only if the aspects or a choice that training uses have changed. The parameters from `text`
    to `seed`, except the LLM's, default to the last call's choices, and else to what is detected.

    Args:
        reviews: A path, a list of texts or of records, or a Polars, pandas or Arrow table.
        output: The directory. No file in it is replaced, unless an earlier call wrote it and it is unchanged.
        retrain: If True, train on `reviews` although the directory's model could be kept.
        text: The text columns.
        overall: The column of overall stars, or False for none.
        date: The column of dates, or False for none.
        date_order: "dmy", "mdy" or "ymd", for ambiguous dates.
        by: The columns to compare segments by, or False for none.
        aspects: The aspects' rating columns, or False to propose aspects from the text.
        count: The maximum number of proposed aspects.
        missing: As in `train`, like `scale`, `preset`, `pretrained`, `seed`, `device` and `read`.
        opinions: People's labels, as in `train`. They are added to the directory's `opinions.jsonl`, where they replace
            older labels of the same sentences. If only labels have changed, the model is corrected without training.
        llm: As in `train`, like `llm_model` and `llm_budget`. The LLM also names proposed aspects and new themes. Its
            labels and names are kept, but its address is not, so a call without `llm` sends nothing.
        where: As in `analyse`, like `since`, `until`, `period`, `compare`, `deduplicate` and `title`. They apply to
            the report alone: all rows are trained on and rated.
        quotes: If False, the report and `aspects.toml` quote no review, and no themes are found.
        raw: If True, do not escape the cells of `rated.csv` that a spreadsheet would run as formulas.
        callback: Receives progress and messages, the choices among them, and can cancel.

    Returns:
        The model, the report and the chosen columns.

    Raises:
        AspectraError: A parameter or the data is invalid, or `output` has a file that may not be replaced.
        CancelledError: `callback` cancelled the workflow. The aspects and the model are kept if they were finished.
    """
    requested = ColumnOptions(
        text=_parse_names(text) or None, overall=overall, date=date, date_order=date_order, by=_parse_names(by)
    )
    aspect_options = AspectOptions(
        aspects=_parse_names(aspects), count=count, missing=parse_missing(missing) or None, scale=parse_scale(scale)
    )
    with set_callback(callback), suppress_repeated_messages():
        llm_session = LlmSession.from_parameters(llm, llm_model, llm_budget)
        directory = AnalysisDirectory(output)
        check_input_is_elsewhere(reviews, directory)
        table = open_table(reviews, read or ReadOptions())
        check_results_are_replaceable(directory, table, quotes)
        config = read_existing_aspects(directory, aspect_options)
        new_labels = None if opinions is None else LabelSet.from_source(opinions)
        labels = read_stored_labels(directory, OPINIONS_FILE).merge(new_labels)

        inspection = inspect_table(table)
        columns = _choose_columns(directory, table, inspection, requested, config, aspect_options)
        report_columns(inspection, columns)
        report_options: dict[str, Any] = {
            "date": columns.date or None,
            "date_order": columns.date_order,
            "by": columns.by or None,
            "where": where,
            "since": since,
            "until": until,
            "period": period,
            "compare": compare,
            "deduplicate": deduplicate,
        }
        assert columns.text is not None
        check_report_options(table, columns.text, **report_options)
        options = _merge_training_options(directory, preset=preset, pretrained=pretrained, seed=seed)
        if new_labels or llm_session:
            check_correctable(options.pretrained)
        if llm_session:
            check_endpoint(llm_session)

        if config is None or _are_aspects_from_other_text(directory, table, requested, columns):
            directory.check_replaceable(MODEL_DIRECTORY)
            _report_rating_problems(inspection, aspect_options)
            propose = partial(_propose_aspects, table, columns, options, count, quotes, device, llm_session)
            config = create_aspects(
                directory,
                table,
                inspection,
                columns,
                aspect_options,
                labels.rename_aspects(directory.state.aspect_renames),
                propose,
            )
        _report_aspects(config, directory)
        check_column_conflicts(table, get_output_columns(config.aspects, True))

        record = TrainingRecord(
            config=config,
            text=columns.text,
            overall=columns.overall or None,
            options=options,
            text_checksum=compute_text_checksum(table, columns.text),
        )
        store_labels(directory, labels, new_labels, config)
        corrector = ModelCorrector(directory, table, record, llm_session, device)
        reason = find_training_reason(directory, table, record, requested) or corrector.find_training_reason()
        was_trained = retrain or reason is not None
        if was_trained:
            directory.check_replaceable(MODEL_DIRECTORY, UNCORRECTED_MODEL_DIRECTORY)
            directory.update_state(columns=columns)
            report_info(f"Training a model, since {reason}." if reason else "Training a new model.")
            rater = train_model(directory, table, record, device, reuse_vectors=not retrain)
        else:
            rater = load_model(directory, record)
        corrected_rater = corrector.update_model(rater)
        rater = corrected_rater or rater

        theme_state = load_theme_state(directory) if quotes else None
        report_options |= {"quotes": quotes, "title": title, "theme_state": theme_state}
        report_options["theme_namer"] = create_theme_namer(llm_session)
        report = analyse(rater, table, columns.text, overall=record.overall, **report_options)
        write_results(directory, table, rater, report, columns, raw)
        return FileAnalysis(directory.path, columns, rater, report, was_trained, corrected_rater is not None)


def _parse_names(names: str | Sequence[str] | Literal[False] | None) -> tuple[str, ...] | Literal[False] | None:
    """Return `names` as a tuple. No names are False, and None stays None."""
    if names is None or names is False:
        return names
    return (names,) if isinstance(names, str) else tuple(names) or False


def _choose_columns(
    directory: AnalysisDirectory,
    table: Table,
    inspection: Inspection,
    requested: ColumnOptions,
    config: AspectsConfig | None,
    aspect_options: AspectOptions,
) -> ColumnOptions:
    """As `choose_columns`, with the rating columns and the stars that an existing `aspects.toml` names."""
    rating_columns = aspect_options.aspects or ()
    if config:
        rating_columns = tuple(aspect.column for aspect in config.aspects if aspect.column)
        file_overall = config.overall and config.overall.column
        if requested.overall is None and file_overall and table.has_column(file_overall):
            requested = requested.model_copy(update={"overall": file_overall})
    return choose_columns(table, inspection, requested, directory.state.columns, rating_columns)


def _merge_training_options(directory: AnalysisDirectory, **values: object) -> TrainingOptions:
    """Return the options of the directory's model, or else the defaults, updated by the `values` that are not None."""
    previous = directory.state.training.options if directory.state.training else TrainingOptions()
    options = previous.model_copy(update={name: value for name, value in values.items() if value is not None})
    if options.preset != previous.preset:  # checked here, since proposals come before training
        with require_extra("train"):
            from aspectra.networks.fast import FastNetwork

        get_choice("preset", options.preset, FastNetwork.presets)
    return options


def _are_aspects_from_other_text(
    directory: AnalysisDirectory, table: Table, requested: ColumnOptions, columns: ColumnOptions
) -> bool:
    """Return whether the caller has corrected the text columns, from which the unedited aspects may be proposed."""
    previous_text = directory.state.columns.text
    return bool(
        requested.text
        and previous_text
        and previous_text != columns.text
        and all(map(table.has_column, previous_text))
        and directory.is_unmodified(ASPECTS_FILE)
    )


def _report_rating_problems(inspection: Inspection, options: AspectOptions) -> None:
    if options.aspects is None and options.missing is None and options.scale is None:
        for problem in inspection.rating_problems:
            report_warning(problem.text, **problem.parameters)


def _propose_aspects(
    table: Table,
    columns: ColumnOptions,
    options: TrainingOptions,
    count: int | None,
    quotes: bool,
    device: str,
    llm_session: LlmSession | None,
) -> list[Proposal]:
    if not options.pretrained:
        raise AspectraError(
            f"Proposing aspects needs the pretrained models. Leave out `pretrained=False`, or write {ASPECTS_FILE} in "
            "the output directory yourself.",
            pretrained=False,
        )
    proposals = propose_aspects(
        table,
        columns.text,
        DEFAULT_ASPECT_COUNT if count is None else count,
        overall=columns.overall or None,
        quotes=quotes,
        seed=options.seed,
        device=device,
    )
    return name_proposals(llm_session, proposals) if llm_session else proposals


def _report_aspects(config: AspectsConfig, directory: AnalysisDirectory) -> None:
    names = ", ".join(aspect.name for aspect in config.aspects)
    report_info(f"Aspects: {names}. To change them, edit {directory.path / ASPECTS_FILE} and run this again.")
