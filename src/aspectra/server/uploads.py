"""The file upload routes. An upload is stored in a temporary directory for the duration of its request."""

import copy
import json
import os
import shutil
from collections import deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Form, Header, Response, UploadFile
from fastapi.responses import JSONResponse
from pydantic import TypeAdapter, ValidationError

from aspectra.analysis.sides import parse_comparison
from aspectra.data import ReadOptions, Table, open_table
from aspectra.data.role_detection import detect_roles
from aspectra.errors import AspectraError
from aspectra.inference.rater import Rater
from aspectra.progress import set_callback
from aspectra.server.messages import CONTROL_LABELS, MessageCollector, format_form_field, format_page_control
from aspectra.server.table_preview import describe_sheets, format_preview_cells, iter_limited_batches
from aspectra.server.workers import run_in_worker
from aspectra.workflows.rate import rate_file
from aspectra.workflows.report import analyse

_MAX_HEADER_BYTES = 2000  # proxies reject a response with large headers
_READ_FIELDS = ("sheet", "encoding", "separator")

StringField = Annotated[str | None, Form()]
StringListField = Annotated[list[str] | None, Form()]
BooleanField = Annotated[bool, Form()]
# Takes the table, and the list that receives the request's messages.
TableHandler = Callable[[Table, list[dict[str, str]]], Response]


@dataclass
class _Upload:
    """The parts of a request that all upload routes take."""

    file: UploadFile
    sheet: StringField = None
    encoding: StringField = None
    separator: StringField = None
    aspectra_client: Annotated[str | None, Header(include_in_schema=False)] = None


Upload = Annotated[_Upload, Depends()]


def create_upload_router(rater: Rater, executor: ThreadPoolExecutor, max_mb: int) -> APIRouter:
    """Create the routes `/files/columns`, `/files/rate` and `/files/report`.

    Args:
        rater: The model that rates the uploads.
        executor: Reads and rates the uploads, outside the event loop.
        max_mb: The maximum size of a request body, in megabytes.

    Returns:
        The router, to include in an application.
    """
    router = APIRouter(prefix="/files")

    @router.post("/columns", name="columns")
    async def list_columns(upload: Upload) -> Response:
        """Return the table's columns, each with its detected role and first cells, and how the file was read."""

        def describe_columns(table: Table, messages: list[dict[str, str]]) -> Response:
            frame = next(table.iter_batches()).frame
            roles = detect_roles(frame, table.column_labels)
            columns = [
                {"name": cells.name, "role": roles[cells.name], "cells": format_preview_cells(cells)} for cells in frame
            ]
            text = _find_text_columns(rater, table, [name for name in roles if roles[name] == "text"])
            sheets = describe_sheets(table.paths[0], table)
            return JSONResponse({"columns": columns, "text": text, "messages": messages} | sheets)

        return await run_in_worker(executor, _process_upload, upload, describe_columns, max_mb, ())

    @router.post("/rate", name="rate", response_class=Response)
    async def rate_upload(
        upload: Upload,
        text: StringListField = None,
        evidence: BooleanField = False,
        overall: StringField = None,
        output: Annotated[Literal["csv", "tsv", "xlsx", "parquet", "jsonl"], Form()] = "csv",
        raw: BooleanField = False,
    ) -> Response:
        """Return the table with its ratings added, as `aspectra rate` writes it."""

        def rate_table(table: Table, messages: list[dict[str, str]]) -> Response:
            output_path = table.paths[0].with_name(f"rated.{output}")
            assignments = rater.resolve_text_columns(table, text).assignments
            stars = _parse_overall(table, overall)
            model = rater if stars is True else _replace_overall_column(rater, stars or None)
            rate_file(model, table, output_path, assignments, evidence=evidence, raw=raw)
            return _create_download_response(output_path, assignments, messages)

        fields = ("text", "evidence", "overall", "output", "raw")
        return await run_in_worker(executor, _process_upload, upload, rate_table, max_mb, fields)

    @router.post("/report", name="report", response_class=Response)
    async def analyse_upload(
        upload: Upload,
        text: StringListField = None,
        overall: StringField = None,
        date: StringField = None,
        date_order: StringField = None,
        by: StringListField = None,
        period: StringField = None,
        compare: StringField = None,
        deduplicate: BooleanField = False,
        quotes: BooleanField = True,
        output: Annotated[Literal["html", "xlsx"], Form()] = "html",
    ) -> Response:
        """Return the report on the table, as `aspectra report` writes it."""
        options: dict[str, Any] = {
            "date": date,
            "date_order": date_order,
            "by": by,
            "period": period,
            "deduplicate": deduplicate,
            "quotes": quotes,
        }

        def analyse_table(table: Table, messages: list[dict[str, str]]) -> Response:
            output_path = table.paths[0].with_name(f"report.{output}")
            assignments = rater.resolve_text_columns(table, text).assignments
            stars = _parse_overall(table, overall)
            report = analyse(
                rater if stars else _replace_overall_column(rater, None),
                table,
                assignments,
                overall=stars if isinstance(stars, str) else None,
                title=upload.file.filename,
                compare=parse_comparison(compare),
                **options,
            )
            report.save(output_path)
            return _create_download_response(output_path, assignments, messages)

        fields = (*options, "text", "overall", "compare")
        return await run_in_worker(executor, _process_upload, upload, analyse_table, max_mb, fields)

    return router


def _process_upload(upload: _Upload, handle_table: TableHandler, max_mb: int, fields: Collection[str]) -> Response:
    """Run `handle_table` on the upload. Messages refer only to `fields`, or to the page's controls for them."""
    fields = {*fields, *_READ_FIELDS}
    with TemporaryDirectory(prefix="aspectra-") as directory:
        # The format is detected from the content, so the client's file name is used only in messages.
        path = Path(directory, "upload")
        with path.open("wb") as file:
            shutil.copyfileobj(upload.file.file, file)
        replacements = {str(path): upload.file.filename or "The file", directory + os.sep: ""}
        collector = MessageCollector(fields, format_form_field, replacements)
        if upload.aspectra_client == "page":
            collector = MessageCollector(CONTROL_LABELS.keys() & fields, format_page_control, replacements)
        try:
            with set_callback(collector):
                table = open_table(path, ReadOptions(upload.encoding, upload.sheet, upload.separator))
                deque(iter_limited_batches(table, max_mb), maxlen=0)
                return handle_table(table, collector.messages)
        except AspectraError as error:
            sheets = describe_sheets(path, None) if "sheet" in error.parameters or upload.sheet else {}
            return JSONResponse({"detail": collector.format_message(error)} | sheets, 422)


def _find_text_columns(rater: Rater, table: Table, detected_columns: list[str]) -> Sequence[str]:
    """Return the model's text columns if `table` has them, or else `detected_columns`, in the model's order."""
    for text in (None, detected_columns):
        with suppress(AspectraError):
            return rater.resolve_text_columns(table, text).names
    return detected_columns


def _parse_overall(table: Table, overall: str | None) -> str | bool:
    """Return the column that the form field `overall` names, or True for the model's column, or False for none."""
    if overall is None:
        return True
    if not table.has_column(overall):
        with suppress(ValidationError):
            return TypeAdapter(bool).validate_python(overall)
    return table.find_column(overall)


def _replace_overall_column(rater: Rater, column: str | None) -> Rater:
    """Return a shallow copy of `rater` that reads the overall stars from `column`, or reads none."""
    rater = copy.copy(rater)
    if rater.rating.overall:
        overall = rater.rating.overall.model_copy(update={"column": column})
        rater.rating = rater.rating.model_copy(update={"overall": overall})
    return rater


def _create_download_response(
    path: Path, text_assignments: Sequence[str], messages: Sequence[dict[str, str]]
) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{path.name}"', "Cache-Control": "no-store"}
    if len(assignments_json := json.dumps(text_assignments)) <= _MAX_HEADER_BYTES:  # names can be whole questions
        headers["Aspectra-Text"] = assignments_json
    headers["Aspectra-Messages"] = _serialize_messages(messages)
    return Response(path.read_bytes(), headers=headers, media_type="application/octet-stream")


def _serialize_messages(messages: Sequence[dict[str, str]]) -> str:
    """Return as JSON those `messages` that fit in a header, warnings first, and a count of the others."""
    included: list[dict[str, str]] = []
    for message in sorted(messages, key=lambda message: message["level"] != "warning"):
        if len(json.dumps([*included, message])) <= _MAX_HEADER_BYTES:
            included.append(message)
    if omitted_count := len(messages) - len(included):
        included.append({"level": "warning", "text": f"{omitted_count:,} further message(s) did not fit."})
    return json.dumps(included)
