"""A project's aspects."""

from typing import Annotated, Any

from fastapi import APIRouter, Body

from aspectra.schema.aspects import MAX_ASPECTS
from aspectra.webapp.projects import load_project, update_project
from aspectra.webapp.records import AspectDraft, Phrases
from aspectra.webapp.reviews import load_sentences
from aspectra.webapp.routes.context import Context, RowId
from aspectra.workflows.keyword_matches import KeywordMatches, find_keyword_matches

router = APIRouter(prefix="/projects/{project_id}")


@router.put("/aspects")
def set_aspects(
    context: Context,
    project_id: RowId,
    aspects: Annotated[list[AspectDraft], Body(max_length=MAX_ASPECTS)],
    revision: Annotated[int, Body()],
) -> dict[str, Any]:
    """Save the aspects as they are being edited. Their names are validated when a job is queued."""
    with context.lock_project(project_id), context.workspace.open_transaction(is_write=True) as connection:
        columns = load_project(connection, project_id, revision).columns
        rating_columns = tuple(aspect.column for aspect in aspects if aspect.column)
        columns = columns and columns.model_copy(update={"aspects": rating_columns})
        update_project(connection, project_id, aspects=aspects, columns=columns)
    return context.describe_project(project_id)


@router.post("/matches")
def find_matches(
    context: Context, project_id: RowId, keywords: Annotated[Phrases, Body()], exclude: Annotated[Phrases, Body()]
) -> KeywordMatches:
    """Return the share of reviews that have one of `keywords`, and some of their sentences."""
    directory = context.workspace.get_project_directory(project_id)
    return find_keyword_matches(load_sentences(directory, context.load_project(project_id).summary), keywords, exclude)
