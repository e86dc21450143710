"""The labelled sentences in an analysis directory, and how they follow edits of the aspects."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from aspectra.data.columns import format_names
from aspectra.data.opinion_labels import OpinionLabels
from aspectra.progress import report_info, report_warning
from aspectra.schema.aspects import Aspect, AspectsConfig, normalize_name
from aspectra.workflows.analysis_directory import ASPECTS_FILE, LLM_OPINIONS_FILE, OPINIONS_FILE, AnalysisDirectory
from aspectra.workflows.aspect_config import get_definition
from aspectra.workflows.training_labels import LabelSet


def read_stored_labels(directory: AnalysisDirectory, file_name: str) -> LabelSet:
    """Return the labels in the file `file_name` of `directory`; none if it is missing or blank.

    Raises:
        AspectraError: The file is invalid.
    """
    path = directory.path / file_name
    if not directory.has_entry(file_name) or (path.is_file() and not path.read_bytes().strip()):
        return LabelSet({}, str(path))
    return LabelSet.from_source(path)


def store_labels(
    directory: AnalysisDirectory, labels: LabelSet, new_labels: LabelSet | None, config: AspectsConfig
) -> None:
    """Record the aspects that `config` has renamed, and save `labels` as OPINIONS_FILE if they include `new_labels`.

    Raises:
        AspectraError: None of the opinions in `new_labels` is on an aspect of `config`. Nothing is saved then.
    """
    renames = _update_renames(directory, config)
    if new_labels:
        new_labels.rename_aspects(renames).check_aspects(config.aspects)
        labels.save(directory.path / OPINIONS_FILE)
    if renames != directory.state.aspect_renames:
        directory.update_state(aspect_renames=renames)


def select_stored_labels(
    directory: AnalysisDirectory, file_name: str, aspects: Sequence[Aspect]
) -> OpinionLabels | None:
    """Return the labels of `aspects` in the file `file_name`, or None if it has none. Other labels stay in the file."""
    labels = read_stored_labels(directory, file_name).rename_aspects(directory.state.aspect_renames)
    if labels.has_only_other_aspects(aspects):
        report_warning(
            f"{labels.source_name} is not used, because {ASPECTS_FILE} has none of its aspects: "
            f"{format_names(labels.list_aspects())}."
        )
        return None
    return labels.select_aspects(aspects) if labels else None


def select_llm_labels(directory: AnalysisDirectory, aspects: Sequence[Aspect]) -> OpinionLabels | None:
    """As `select_stored_labels` for the LLM's labels, without those that would undo a later edit of their aspect."""
    labels = select_stored_labels(directory, LLM_OPINIONS_FILE, aspects)
    if labels is None:
        return None
    definitions = set(map(get_definition, directory.state.llm_aspects or aspects))
    is_stale = np.array([get_definition(aspect) not in definitions for aspect in aspects]) & labels.mask.any((0, 2))
    if not is_stale.any():
        return labels
    names = [aspect.name for aspect in compress(aspects, is_stale)]
    report_info(
        f"The labels of {format_names(names)} in {LLM_OPINIONS_FILE} predate your edits, and are not used. With `llm`, "
        "they are made again.",
        llm=None,
    )
    mask = labels.mask & ~is_stale[:, None]
    return replace(labels, mask=mask) if mask.any() else None


def _update_renames(directory: AnalysisDirectory, config: AspectsConfig) -> dict[str, str]:
    """Return the directory's renames, with those between its model's aspects and `config`. Keys are normalized."""
    current_names = {normalize_name(aspect.name) for aspect in config.aspects}
    previous_aspects = directory.state.training.config.aspects if directory.state.training else ()
    new_renames = {}
    for previous in previous_aspects:
        successors = [aspect.name for aspect in config.aspects if _is_successor(aspect, previous)]
        if normalize_name(previous.name) not in current_names and len(successors) == 1:
            new_renames[normalize_name(previous.name)] = successors[0]
            report_info(f"The aspect {previous.name!r} is now {successors[0]!r}, which takes over any of its labels.")
    renames = {old: new_renames.get(normalize_name(new), new) for old, new in directory.state.aspect_renames.items()}
    return {old: new for old, new in (renames | new_renames).items() if old not in current_names}


def _is_successor(aspect: Aspect, previous: Aspect) -> bool:
    """Return whether `aspect` has the rating column of `previous`, or at least half of its keywords."""
    previous_keywords = set(map(normalize_name, previous.keywords))
    shared_keywords = previous_keywords.intersection(map(normalize_name, aspect.keywords))
    has_same_column = previous.column is not None and aspect.column == previous.column
    return has_same_column or 2 * len(shared_keywords) >= len(previous_keywords) > 0
