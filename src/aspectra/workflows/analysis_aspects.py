"""The `aspects.toml` of an analysis directory: written once, from columns, labels or proposals, then the user's."""

from collections.abc import Callable, Sequence

from aspectra.data import Table
from aspectra.data.aspects_file import read_aspects_file, write_aspects_file
from aspectra.errors import AspectraError
from aspectra.progress import report_info
from aspectra.schema.aspects import Aspect, AspectsConfig
from aspectra.workflows.analysis_directory import ASPECTS_FILE, AnalysisDirectory, AspectOptions
from aspectra.workflows.column_choice import ColumnOptions
from aspectra.workflows.inspect import Inspection
from aspectra.workflows.labelled_aspects import find_labelled_aspects
from aspectra.workflows.propose import Proposal, write_proposals
from aspectra.workflows.training_labels import LabelSet

_HEADER_LINES = (
    "The aspects of the rating columns and of any labelled opinions. Edit this file, and run `aspectra analyse` again.",
    'Without keywords, an aspect is found by its name. Give some, such as ["bed", "room service"], if that is unclear.',
    "For an aspect that no column rates, add a section with `column = false` and keywords.",
)


def read_existing_aspects(directory: AnalysisDirectory, options: AspectOptions) -> AspectsConfig | None:
    """Return the aspects in `directory`, or None if there are none, or if `options` ask for other ones.

    Raises:
        AspectraError: The file is invalid, or `options` ask for other aspects although the user wrote or edited it.
    """
    if not directory.has_entry(ASPECTS_FILE):
        return None
    previous_options = directory.state.aspect_options or AspectOptions()
    changed_options = {
        name: value for name, value in options if value is not None and value != getattr(previous_options, name)
    }
    if not changed_options:
        return read_aspects_file(directory.path / ASPECTS_FILE)
    if directory.is_unmodified(ASPECTS_FILE):
        return None
    raise AspectraError(
        f"{directory.path / ASPECTS_FILE} holds your edits, which `{next(iter(changed_options))}` would replace. "
        "Leave that out and edit the file, or delete the file.",
        **changed_options,
    )


def create_aspects(
    directory: AnalysisDirectory,
    table: Table,
    inspection: Inspection,
    columns: ColumnOptions,
    options: AspectOptions,
    labels: LabelSet,
    propose: Callable[[], Sequence[Proposal]],
) -> AspectsConfig:
    """Write the aspects file of `directory`, and return its aspects.

    Args:
        directory: The analysis directory.
        table: The reviews.
        inspection: Supplies the rating columns, and how to read them, where `options` do not.
        columns: The columns that have other roles.
        options: The caller's choices.
        labels: People's labels, whose aspects are added to those of the rating columns.
        propose: Returns proposals from the text. It is called only if no column or label names an aspect.

    Raises:
        AspectraError: A column is missing, no aspect is found, or the file cannot be written.
    """
    if options.aspects is None:
        used_columns = {*(columns.text or ()), columns.overall, columns.date, *(columns.by or ())}
        rating_columns = [name for name in inspection.aspects if name not in used_columns]
    else:
        rating_columns = list(map(table.find_column, options.aspects or ()))
    missing, scale = options.missing or inspection.missing, options.scale or inspection.scale
    aspects = [Aspect(name=name.strip(), column=name, missing=missing, scale=scale) for name in rating_columns]
    aspects += find_labelled_aspects(labels, aspects)
    if not aspects:
        report_info("No column rates an aspect, so the aspects are proposed from the text.")
    proposals = [] if aspects else propose()
    with directory.write_outputs(aspect_options=options) as staging_directory:
        path = staging_directory / ASPECTS_FILE
        if aspects:
            questions = [inspection.questions.get(aspect.column or "") for aspect in aspects]
            comments = [[question] if question else [] for question in questions]
            write_aspects_file(path, _HEADER_LINES, zip(comments, aspects, strict=True))
        else:
            write_proposals(proposals, path)
    return read_aspects_file(directory.path / ASPECTS_FILE)
