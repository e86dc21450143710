"""What the database stores as JSON. The field names are stored keys: renaming or removing one needs a migration."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from aspectra.data import ReadOptions

MAX_NAME_CHARACTERS = 200

JobKind = Literal["propose", "analyse", "retrain"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled", "interrupted"]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_CHARACTERS)]
Phrases = Annotated[tuple[Name, ...], Field(max_length=200)]
Messages = tuple[dict[str, str], ...]  # as in MessageCollector


class Record(BaseModel):
    """An immutable model that rejects unknown fields. Unlike FrozenModel it is built eagerly, as FastAPI needs."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class ReviewFile(Record):
    """An uploaded file.

    Attributes:
        id: The name of its directory.
        name: The name under which it was uploaded.
        options: The user's choices for reading it.
        sheets: The sheets of a workbook, of which `sheet` was read.
        messages: From reading it.
        error: Why it cannot be read.
        row_count: The rows that it has, of which earlier files already had `skipped_count`.
        merge_messages: From merging it with the earlier files. One of level "error" means that it is left out.
    """

    id: str
    name: str
    options: ReadOptions = Field(default_factory=ReadOptions)
    sheets: tuple[str, ...] = ()
    sheet: str | None = None
    messages: Messages = ()
    error: str | None = None
    row_count: int = 0
    skipped_count: int = 0
    merge_messages: Messages = ()

    @property
    def is_usable(self) -> bool:
        """Whether its rows are part of the project's reviews."""
        return self.error is None and all(message["level"] != "error" for message in self.merge_messages)


class ColumnPreview(Record):
    """A column's detected `role`, its first `cells`, and its most frequent `values` if they form groups."""

    name: str
    role: str
    cells: tuple[str, ...]
    values: tuple[str, ...] = ()


class TableSummary(Record):
    """The merged reviews. `version` names their files, and changes whenever they do."""

    version: str
    row_count: int
    columns: tuple[ColumnPreview, ...]
    messages: Messages = ()


class Columns(Record):
    """The role of each column. The fields are as in `analyse_file`, where None means none.

    Attributes:
        id: The column that identifies a review across files. None matches whole rows.
        is_confirmed: False while the choices are only detected, and are detected again when the files change.
    """

    text: tuple[str, ...] = ()
    overall: str | None = None
    date: str | None = None
    date_order: str | None = None
    by: tuple[str, ...] = ()
    aspects: tuple[str, ...] = ()
    missing: tuple[float, ...] = ()
    scale: str | None = None
    id: str | None = None
    is_confirmed: bool = False


class AspectDraft(Record):
    """An aspect as the user edits it. Corrections refer to its `id`, so they survive a rename.

    Attributes:
        merged_ids: The ids of the aspects that were merged into it, whose corrections it takes.
    """

    id: Name
    name: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_NAME_CHARACTERS)] = ""
    column: str | None = None
    keywords: Phrases = ()
    description: str = Field("", max_length=200)
    exclude: Phrases = ()
    merged_ids: tuple[Name, ...] = ()


class ReportOptions(Record):
    """The parameters of `analyse_file` that apply to the report alone."""

    where: dict[str, list[str]] = Field(default_factory=dict)
    since: str | None = None
    until: str | None = None
    period: str | None = None
    compare: Literal["last"] | dict[str, list[str]] | None = None
    deduplicate: bool = False


class Result(Record):
    """A finished analysis, whose files are in a directory named after `job_id`.

    Attributes:
        file_ids: The files that it covers, which have `review_count` reviews.
        new_review_count: The reviews from files that the result before it lacked.
        skipped_count: The rows of those files that were already there.
        aspect_ids: The id of each of the model's aspects, by name.
        checksums: Of each input, to tell what has changed since.
        messages: The job's warnings.
        validation: The model's `opinion_validation`, as JSON.
    """

    job_id: int
    finished_at: float
    file_ids: tuple[str, ...]
    review_count: int
    new_review_count: int
    skipped_count: int
    aspect_ids: dict[str, str]
    checksums: dict[str, str]
    messages: Messages
    validation: dict[str, object] | None


class Project(Record):
    """A row of `projects`. `revision` increases with each change that another tab must not overwrite."""

    id: int
    revision: int
    name: str
    files: tuple[ReviewFile, ...]
    summary: TableSummary | None
    columns: Columns | None
    aspects: tuple[AspectDraft, ...]
    report_options: ReportOptions
    result: Result | None


class Stage(Record):
    """A stage of a job, with `completed` of its `total` steps done. `total` is None if it is unknown."""

    name: str
    total: int | None = None
    completed: int = 0
    is_finished: bool = False


class JobProgress(Record):
    """A job's stages and warnings so far."""

    stages: tuple[Stage, ...] = ()
    messages: Messages = ()


class Job(Record):
    """A row of `jobs`."""

    id: int
    project_id: int
    kind: JobKind
    status: JobStatus
    created_at: float
    progress: JobProgress
    error: str | None


class Opinion(Record):
    """A polarity for the aspect whose id is `aspect_id`."""

    aspect_id: Name
    polarity: Literal["negative", "neutral", "positive"]


class LabelledSentence(Record):
    """A sentence with all its opinions, from the user or guessed by the model."""

    text: Annotated[str, StringConstraints(pattern=r"\S", max_length=10_000)]
    opinions: tuple[Opinion, ...]


class ThemeEdit(Record):
    """A call of a method of ThemeState. A merge takes all `theme_ids`, and the other actions the first."""

    action: Literal["rename", "merge", "hide", "show"]
    theme_ids: tuple[int, ...] = Field(min_length=1)
    name: Name | None = None
