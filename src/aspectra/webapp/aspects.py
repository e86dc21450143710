"""A project's aspects, from rating columns, proposals and the user's edits."""

import hashlib
import secrets
from collections.abc import Sequence

from aspectra.errors import AspectraError
from aspectra.schema.aspects import MAX_ASPECTS, Aspect, AspectsConfig, normalize_name
from aspectra.webapp.records import MAX_NAME_CHARACTERS, AspectDraft, Columns
from aspectra.workflows.aspect_config import parse_scale
from aspectra.workflows.propose import Proposal


def synchronize_rated_aspects(aspects: Sequence[AspectDraft], columns: Columns) -> tuple[AspectDraft, ...]:
    """Return `aspects` with one for each rating column in `columns`.

    An aspect that loses its column is kept only if the user has given it keywords.
    """
    drafts = {
        aspect.id: aspect if aspect.column in columns.aspects else aspect.model_copy(update={"column": None})
        for aspect in aspects
        if aspect.column in (None, *columns.aspects) or aspect.keywords
    }
    used_columns = {draft.column for draft in drafts.values()}
    for column in columns.aspects:
        if column not in used_columns:
            aspect_id = hashlib.sha256(column.encode()).hexdigest()[:16]  # so that its corrections return with it
            draft = drafts.get(aspect_id, AspectDraft(id=aspect_id, name=column[:MAX_NAME_CHARACTERS]))
            drafts[aspect_id] = draft.model_copy(update={"column": column})
    return tuple(drafts.values())


def append_proposals(aspects: Sequence[AspectDraft], proposals: Sequence[Proposal]) -> tuple[AspectDraft, ...]:
    """Return `aspects`, followed by those `proposals` whose name none of them has as its name or a keyword."""
    known_words = {normalize_name(word) for aspect in aspects for word in (aspect.name, *aspect.keywords)}
    drafts = [
        AspectDraft(
            id=secrets.token_hex(8), name=proposal.name, keywords=proposal.keywords, description=proposal.description
        )
        for proposal in proposals
        if normalize_name(proposal.name) not in known_words
    ]
    return (*aspects, *drafts)[:MAX_ASPECTS]


def build_aspects_config(aspects: Sequence[AspectDraft], columns: Columns) -> AspectsConfig:
    """Return the aspects to train on.

    Raises:
        AspectraError: There are none, or a name is empty or used twice.
    """
    if not aspects:
        raise AspectraError("There are no aspects. Add one, or have some proposed, under “Aspects”.")
    return AspectsConfig(
        aspects=tuple(
            Aspect(
                **aspect.model_dump(exclude={"id", "merged_ids"}),
                missing=columns.missing if aspect.column else (),
                scale=parse_scale(columns.scale) if aspect.column else None,
            )
            for aspect in aspects
        )
    )
