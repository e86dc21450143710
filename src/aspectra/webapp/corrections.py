"""The table `corrections`: the user's labels, as a log that undo shortens."""

import json
from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import Any

from pydantic_core import to_json

from aspectra.webapp.records import AspectDraft, LabelledSentence


def add_correction(connection: Connection, project_id: int, sentence: LabelledSentence) -> None:
    """Append a correction, which overrides any earlier one of the same sentence."""
    query = "INSERT INTO corrections (project_id, text, opinions) VALUES (?, ?, ?)"
    connection.execute(query, (project_id, sentence.text, to_json(sentence.opinions).decode()))


def delete_correction(connection: Connection, project_id: int, correction_id: int) -> None:
    """Delete one correction, so that the one before it for that sentence, if any, applies again."""
    connection.execute("DELETE FROM corrections WHERE project_id = ? AND id = ?", (project_id, correction_id))


def list_corrections(connection: Connection, project_id: int) -> list[dict[str, Any]]:
    """Return the `id`, `text` and `opinions` of each sentence's last correction, the oldest first."""
    query = "SELECT max(id) AS id, text, opinions FROM corrections WHERE project_id = ? GROUP BY text ORDER BY id"
    return [dict(row) | {"opinions": json.loads(row["opinions"])} for row in connection.execute(query, (project_id,))]


def build_label_records(corrections: Iterable[dict[str, Any]], aspects: Sequence[AspectDraft]) -> list[dict[str, Any]]:
    """Return `corrections` as opinion labels under the current names of `aspects`, without deleted aspects."""
    names = {aspect_id: aspect.name for aspect in aspects for aspect_id in (aspect.id, *aspect.merged_ids)}
    records = []
    for correction in corrections:
        pairs = {(names.get(opinion["aspect_id"]), opinion["polarity"]) for opinion in correction["opinions"]}
        opinions = [{"aspect": name, "polarity": polarity} for name, polarity in sorted(filter(all, pairs))]
        records.append({"text": correction["text"], "opinions": opinions})
    return records
