"""What the jobs do: call a workflow, and publish its outcome in the transaction that marks the job as succeeded."""

import json
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from pydantic_core import to_json

from aspectra.analysis.themes.state import ThemeState
from aspectra.atomic_write import write_atomically, write_directory_atomically
from aspectra.data import Table
from aspectra.data.aspects_file import write_aspects_file
from aspectra.data.columns import make_unique_name
from aspectra.errors import AspectraError
from aspectra.progress import report_warning, set_callback, track_stage
from aspectra.server.messages import MessageCollector
from aspectra.webapp.aspects import append_proposals, build_aspects_config
from aspectra.webapp.columns import check_scope
from aspectra.webapp.corrections import build_label_records
from aspectra.webapp.inputs import ProjectInputs
from aspectra.webapp.jobs import finish_job
from aspectra.webapp.projects import load_project, update_project
from aspectra.webapp.records import Columns, Job, LabelledSentence, Opinion, ReportOptions, Result
from aspectra.webapp.results import MODEL_ARCHIVE, PICKS_FILE, THEME_ROWS_FILE
from aspectra.webapp.reviews import TABLE_NAME
from aspectra.webapp.stored_rows import StoredRows
from aspectra.webapp.theme_edits import apply_theme_edits, delete_theme_edits
from aspectra.webapp.workspace import ProjectDirectory, Workspace
from aspectra.workflows.analyse import FileAnalysis, analyse_file
from aspectra.workflows.analysis_directory import (
    ASPECTS_FILE,
    MODEL_DIRECTORY,
    OPINIONS_FILE,
    PAGE_FILE,
    RATINGS_FILE,
    THEMES_FILE,
    WORKBOOK_FILE,
)
from aspectra.workflows.pick_opinions import pick_opinions
from aspectra.workflows.propose import propose_aspects

_UPLOAD_COLUMN = "Upload"
_UPLOAD_VALUES = ["Earlier", "New"]


def run_proposal(workspace: Workspace, job: Job, inputs: ProjectInputs, rows: StoredRows) -> None:
    """Propose aspects from `rows`, the reviews of `inputs`, and append them to the project's."""
    columns = inputs.require_columns()
    proposals = propose_aspects(rows.to_table(TABLE_NAME), columns.text, overall=columns.overall)
    if len(append_proposals(inputs.project.aspects, proposals)) == len(inputs.project.aspects):
        report_warning("No further aspects were added: the list already has those that were found, or is full.")
    with workspace.open_transaction(is_write=True) as connection:
        if finish_job(connection, job.id, "succeeded"):
            aspects = load_project(connection, job.project_id).aspects
            update_project(connection, job.project_id, aspects=append_proposals(aspects, proposals))


def run_analysis(
    workspace: Workspace, job: Job, inputs: ProjectInputs, rows: StoredRows, messages: Sequence[dict[str, str]]
) -> None:
    """Analyse `rows`, the reviews of `inputs`, and replace the project's result. `messages` has the job's warnings."""
    project, columns = inputs.project, inputs.require_columns()
    directory = workspace.get_project_directory(project.id)
    new_files = [file for file in project.files if project.result and file.id not in project.result.file_ids]
    is_new = rows.locations["file_id"].is_in([file.id for file in new_files])
    table, options = _add_comparison(rows, is_new, columns, project.report_options)
    _write_inputs(directory, inputs, columns)
    analysis = analyse_file(
        table,
        directory.analysis,
        retrain=job.kind == "retrain",
        text=columns.text,
        overall=columns.overall or False,
        date=columns.date or False,
        date_order=columns.date_order,
        by=columns.by or False,
        title=project.name,
        **dict(options),
    )
    if not analysis.was_trained and 2 * is_new.sum() > len(is_new):
        report_warning(
            "Most of the reviews are newer than the model. To learn from them too, open “Filter and compare” and "
            "choose `retrain=True`.",
            retrain=False,
        )
    aspect_ids = {aspect.name: aspect.id for aspect in project.aspects}
    picks = _pick_sentences(analysis, table, inputs, aspect_ids)
    result_directory = directory.get_result_directory(job.id)
    with track_stage("Saving the results", None):
        _write_result(result_directory, analysis, picks)
    validation = analysis.rater.rating.opinion_validation
    result = Result(
        job_id=job.id,
        finished_at=time.time(),
        file_ids=tuple(file.id for file in project.files),
        review_count=rows.frame.height,
        new_review_count=is_new.sum(),
        skipped_count=sum(file.skipped_count for file in new_files),
        aspect_ids=aspect_ids,
        checksums=inputs.compute_checksums(),
        messages=tuple(messages),
        validation=validation and validation.model_dump(mode="json"),
    )
    with workspace.open_transaction(is_write=True) as connection:
        if not finish_job(connection, job.id, "succeeded"):
            return
        update_project(connection, project.id, result=result)
        delete_theme_edits(connection, project.id, inputs.theme_edits)
    for path in set(result_directory.parent.iterdir()) - {result_directory}:
        shutil.rmtree(path, ignore_errors=True)


def _add_comparison(
    rows: StoredRows, is_new: pl.Series, columns: Columns, options: ReportOptions
) -> tuple[Table, ReportOptions]:
    """Return the table and the report's options, which show what changed if there are new reviews and no comparison.

    With dates, the last period is set against the one before; without, the new reviews against the earlier ones.
    """
    table = rows.to_table(TABLE_NAME)
    if options.compare or not is_new.any():
        return table, options
    compared_table, compared_options = table, options.model_copy(update={"compare": "last"})
    if not columns.date:
        name = make_unique_name(_UPLOAD_COLUMN, table.columns)
        frame = rows.frame.hstack([pl.Series(name, _UPLOAD_VALUES).gather(is_new.cast(pl.UInt8))])
        compared_table = replace(rows, frame=frame).to_table(TABLE_NAME)
        compared_options = options.model_copy(update={"compare": {name: _UPLOAD_VALUES}})
    try:
        check_scope(compared_table, columns, compared_options)
    except AspectraError:  # a side has too few reviews
        return table, options
    return compared_table, compared_options


def _write_inputs(directory: ProjectDirectory, inputs: ProjectInputs, columns: Columns) -> None:
    """Write the aspects, the labels and the edited themes where `analyse_file` reads them."""
    project = inputs.project
    aspects = build_aspects_config(project.aspects, columns).aspects
    header = ["Written by `aspectra app` before each analysis. Edit the aspects there."]
    write_aspects_file(directory.analysis / ASPECTS_FILE, header, [((), aspect) for aspect in aspects])
    records = build_label_records(inputs.corrections, project.aspects)
    with write_atomically(directory.analysis / OPINIONS_FILE) as path:
        if any(record["opinions"] for record in records):
            path.write_text("".join(f"{json.dumps(record)}\n" for record in records), encoding="utf-8")
        elif records:
            report_warning("No corrected sentence has an opinion, so there is nothing to learn from them yet.")
    if project.result:
        state = ThemeState.load(directory.get_result_directory(project.result.job_id) / THEMES_FILE)
        apply_theme_edits(state, inputs.theme_edits.values()).save(directory.analysis / THEMES_FILE)


def _pick_sentences(
    analysis: FileAnalysis, table: Table, inputs: ProjectInputs, aspect_ids: dict[str, str]
) -> list[LabelledSentence]:
    labelled_texts = [correction["text"] for correction in inputs.corrections]
    try:
        # Its warnings would repeat those of the analysis, with the counts of a sample.
        with track_stage("Picking sentences to check", None), set_callback(MessageCollector()):
            picks = pick_opinions(analysis.rater, table, text=analysis.columns.text, exclude=labelled_texts or None)
    except AspectraError as error:  # the report is of use without them
        report_warning(f"No sentences were picked for checking. {error}", **error.parameters)
        return []
    opinions_by_text: dict[str, list[Opinion]] = {}
    for text, aspect, polarity in picks["text", "aspect", "polarity"].rows():
        opinions = opinions_by_text.setdefault(text, [])
        if aspect in aspect_ids:
            opinions.append(Opinion(aspect_id=aspect_ids[aspect], polarity=polarity))
    return [LabelledSentence(text=text, opinions=tuple(opinions)) for text, opinions in opinions_by_text.items()]


def _write_result(path: Path, analysis: FileAnalysis, picks: Sequence[LabelledSentence]) -> None:
    themes = analysis.report.tables.get("themes")
    theme_rows: list[dict[str, Any]] = [] if themes is None else themes.fill_nan(None).to_dicts()
    with write_directory_atomically(path) as staging_directory:
        for name in (RATINGS_FILE, PAGE_FILE, WORKBOOK_FILE, THEMES_FILE):
            shutil.copyfile(analysis.directory / name, staging_directory / name)
        archive_path = (staging_directory / MODEL_ARCHIVE).with_suffix("")
        shutil.make_archive(str(archive_path), "zip", analysis.directory, MODEL_DIRECTORY)
        (staging_directory / THEME_ROWS_FILE).write_bytes(to_json(theme_rows))
        (staging_directory / PICKS_FILE).write_bytes(to_json(picks))
