"""Inspect a table of reviews before training: column roles, data problems, and the commands to run next."""

import csv
import io
import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from os import PathLike, fspath

import numpy as np
import polars as pl

from aspectra.data import ReadOptions, RowBatch, Source, Table, infer_scale, open_table
from aspectra.data.parsing.cells import cast_to_text
from aspectra.data.parsing.labels import describe_labels
from aspectra.data.parsing.placeholders import describe_placeholders
from aspectra.data.parsing.ratings import parse_ratings
from aspectra.data.role_detection import Role, detect_roles
from aspectra.data.scale_detection import DateOrderings, sort_rows_by_dates
from aspectra.data.segment_detection import rank_date_columns, rank_segment_columns
from aspectra.errors import AspectraError, Message
from aspectra.schema.aspects import MAX_ASPECTS, OVERALL, Aspect
from aspectra.schema.scale import Scale
from aspectra.workflows.recommendation import Recommendation, recommend_network
from aspectra.workflows.supervision import MIN_RATINGS

MAX_SAMPLE_BYTES = 256 << 20

_MAX_EXAMPLE_CHARACTERS = 200
_DEFAULT_READ_OPTIONS = ReadOptions()
_COLUMN_OMITTED = " The command leaves this column out."


@dataclass(frozen=True)
class ColumnSummary:
    """A column's detected role. `filled_count` counts its non-null cells or, for a rating column, its ratings."""

    name: str
    role: Role
    filled_count: int
    example: str
    scale: Scale | None = None


@dataclass(frozen=True)
class Inspection:
    """The result of `inspect_table`, computed on the first `examined_row_count` of `row_count` rows.

    `commands` are quoted for a shell and run in order. `text`, `aspects` and `overall` name the columns that they use.
    `notes` say how cells are read: the values of ratings in words, decimal scores and placeholders. `questions` has
    the question text of each column of a survey export whose column names are codes.

    `dates` and `segments` are candidates for a report, the best first. `missing` and `scale` say how to read the
    columns of `aspects`. `rating_problems` are the `problems` that concern ratings. `analyse_command` does all
    that `commands` do, and writes a report.
    """

    name: str
    row_count: int
    examined_row_count: int
    columns: tuple[ColumnSummary, ...]
    text: tuple[str, ...]
    aspects: tuple[str, ...]
    overall: str | None
    dates: tuple[str, ...]
    problems: tuple[Message, ...]
    commands: tuple[str, ...]
    recommendation: Recommendation | None
    notes: tuple[str, ...]
    questions: dict[str, str]
    segments: tuple[str, ...]
    missing: tuple[float, ...]
    scale: Scale | None
    rating_problems: tuple[Message, ...]
    analyse_command: str | None


@dataclass(frozen=True)
class _RatingOptions:
    """Values for the `missing` and `scale` parameters of `train`."""

    missing: tuple[float, ...] = ()
    scale: Scale | None = None


def inspect_table(source: Source, options: ReadOptions = _DEFAULT_READ_OPTIONS) -> Inspection:
    """Detect the roles and scales of a table's columns, and suggest how to train on it.

    Args:
        source: A path or an in-memory table.
        options: The encoding, sheet and separator of a file.

    Returns:
        The inspection. Invalid cells are listed in its `problems`, and raise nothing.

    Raises:
        AspectraError: The table cannot be read.
    """
    table = open_table(source, options)
    batch, row_count = _read_sample(table)
    roles = detect_roles(batch.frame, table.column_labels)

    def get_columns(role: Role) -> list[str]:
        return [name for name in roles if roles[name] == role]

    text_columns, rating_columns, overall_columns = get_columns("text"), get_columns("rating"), get_columns("overall")
    problems: list[Message] = []
    # Matching a name takes time in proportion to the columns, so each column is examined in a batch of its own.
    column_batches = {cells.name: replace(batch, frame=cells.to_frame()) for cells in batch.frame}
    rating_options = _infer_rating_options([batch.frame.get_column(name) for name in rating_columns], problems)
    candidates = [
        Aspect(name=name, column=name, missing=rating_options.missing, scale=rating_options.scale)
        for name in rating_columns
    ]
    candidates += [Aspect(name=OVERALL, column=name) for name in overall_columns]
    date_orderings = sort_rows_by_dates(map(batch.frame.get_column, get_columns("date")))
    valid_aspects = _validate_aspects(column_batches, candidates, date_orderings, problems)
    aspect_columns = [name for name in rating_columns if name in valid_aspects][:MAX_ASPECTS]
    overall_column = next((name for name in overall_columns if name in valid_aspects), None)
    path = fspath(source) if isinstance(source, str | PathLike) else "FILE"
    return Inspection(
        name=table.name,
        row_count=row_count,
        examined_row_count=batch.frame.height,
        columns=tuple(
            _summarize_column(column_batches[name], name, role, valid_aspects.get(name)) for name, role in roles.items()
        ),
        text=tuple(text_columns),
        aspects=tuple(aspect_columns),
        overall=overall_column,
        dates=tuple(rank_date_columns(batch.frame, roles)),
        problems=(*_find_text_problems(batch, text_columns), *problems),
        commands=_build_commands(path, options, text_columns, aspect_columns, overall_column, rating_options),
        recommendation=recommend_network(batch.get_texts(text_columns), row_count) if text_columns else None,
        notes=tuple(filter(None, _iter_notes(batch, text_columns, valid_aspects))),
        questions=dict(table.column_labels),
        segments=tuple(rank_segment_columns(batch.frame, roles)),
        missing=rating_options.missing,
        scale=rating_options.scale,
        rating_problems=tuple(problems),
        analyse_command=_format_command("analyse", path, "analysis", **asdict(options)) if text_columns else None,
    )


def _read_sample(table: Table) -> tuple[RowBatch, int]:
    """Return the rows that fit in MAX_SAMPLE_BYTES, and the row count. The full scan also finds malformed rows."""
    batches, sample_bytes, row_count = [], 0.0, 0
    for batch in table.iter_batches():
        row_count += batch.frame.height
        if sample_bytes < MAX_SAMPLE_BYTES:
            batches.append(batch)
            sample_bytes += batch.frame.estimated_size()
    return RowBatch.concatenate(batches), row_count


def _find_text_problems(batch: RowBatch, text_columns: list[str]) -> Iterator[Message]:
    if not text_columns:
        has_rows = batch.frame.height > 0
        yield Message("No column looks like review text." if has_rows else "There are column names, but no rows.")
        return
    texts = batch.get_texts(text_columns)
    texts.columns = [str(index) for index in range(texts.width)]
    is_blank_cell = pl.all().fill_null("").str.contains(r"^\s*$")
    is_empty = texts.select(pl.all_horizontal(is_blank_cell)).to_series().to_numpy()
    is_duplicate = ~texts.hash_rows().is_first_distinct().to_numpy() & ~is_empty
    for mask, description in ((is_empty, "have no text"), (is_duplicate, "repeat the text of an earlier row")):
        if mask.any():
            first_row = batch.describe_row(int(mask.argmax()))
            yield Message(f"{mask.sum():,} row(s) {description}, first {first_row}. Results keep those rows.")


def _iter_notes(batch: RowBatch, text_columns: list[str], aspects: dict[str, Aspect]) -> Iterator[str | None]:
    if text_columns:
        yield describe_placeholders(batch.get_texts(text_columns, keep_placeholders=True))
    for name, aspect in aspects.items():
        yield describe_labels(batch.frame.get_column(name), aspect.labels)
        if aspect.continuous:
            yield f"Column {name!r} has decimal scores. Training rounds them to the scale {aspect.scale}."


def _infer_rating_options(rating_columns: list[pl.Series], problems: list[Message]) -> _RatingOptions:
    """Infer whether zero and negative values are ratings or missing markers, and append the guess to `problems`."""
    column_values = {cells.name: parse_ratings(cells).values for cells in rating_columns}
    ambiguous_values = {name: values for name, values in column_values.items() if (values <= 0).any()}
    if not ambiguous_values:
        return _RatingOptions()
    values = np.concatenate(list(ambiguous_values.values()))
    lowest, *higher_values = np.unique(values[~np.isnan(values)]).tolist()
    highest = max(higher_values, default=lowest)
    if len(ambiguous_values) == len(column_values) and lowest == 0 and highest == 10:
        options = _RatingOptions(scale=Scale(low=0, high=10))
    elif highest in range(1, 11) and lowest == -highest and 0 in higher_values and higher_values[0] - lowest <= 1:
        options = _RatingOptions(scale=Scale(low=lowest, high=highest))
    elif highest in range(1, 11) and higher_values[0] in range(-10, 1):
        options = _RatingOptions((lowest,), Scale(low=higher_values[0], high=highest))
    else:
        options = _RatingOptions((lowest,))

    assumptions = []
    if options.missing:
        assumptions.append(f"{lowest:g} for 'not rated' (`missing`)")
    if options.scale:
        assumptions.append(f"the scale as {options.scale}")
    problems.append(
        Message(
            f"{len(ambiguous_values)} column(s), first {next(iter(ambiguous_values))!r}, have {(values <= 0).sum():,} "
            "zero or negative values, which may be ratings or mean 'not rated'. "
            f"The command takes {' and '.join(assumptions)}. "
            "Check that, and change `missing` or `scale` if it is wrong.",
            {"missing": None, "scale": None},
        )
    )
    return options


def _validate_aspects(
    column_batches: dict[str, RowBatch],
    candidates: list[Aspect],
    date_orderings: DateOrderings,
    problems: list[Message],
) -> dict[str, Aspect]:
    """Return, by column, the `candidates` that training would accept, with scales. Append the others to `problems`."""
    valid_aspects = {}
    for candidate in candidates:
        batch = column_batches[str(candidate.column)]
        try:
            aspect = infer_scale(batch, candidate, date_orderings)
        except AspectraError as error:
            problems.append(error.with_context("", _COLUMN_OMITTED).message)
            continue
        if (rating_count := _count_ratings(batch, aspect)) < MIN_RATINGS:
            problems.append(
                Message(
                    f"Column {aspect.column!r} has {rating_count} rating(s), too few to learn from. "
                    f"Rate at least {MIN_RATINGS}.{_COLUMN_OMITTED}"
                )
            )
        else:
            valid_aspects[str(aspect.column)] = aspect
    return valid_aspects


def _count_ratings(batch: RowBatch, aspect: Aspect) -> int:
    return int((~np.isnan(batch.parse_ratings(aspect))).sum())


def _summarize_column(batch: RowBatch, name: str, role: Role, aspect: Aspect | None) -> ColumnSummary:
    cells = batch.get_column(name).drop_nulls()
    first_cell = (cast_to_text(cells.head(1)).item() or "") if len(cells) else ""
    example = " ".join(first_cell[:_MAX_EXAMPLE_CHARACTERS].split())
    if aspect is None:
        return ColumnSummary(name, role, len(cells), example)
    return ColumnSummary(name, role, _count_ratings(batch, aspect), example, aspect.scale)


def _build_commands(
    path: str,
    read_options: ReadOptions,
    text_columns: list[str],
    aspect_columns: list[str],
    overall_column: str | None,
    rating_options: _RatingOptions,
) -> tuple[str, ...]:
    """Return the shell commands that train on `path`. Without `aspect_columns`, the first proposes aspects."""
    if not text_columns:
        return ()
    text, read_flags = _join_names(text_columns), asdict(read_options)
    if not aspect_columns:
        return (
            _format_command("aspects", path, "aspects.toml", text=text, overall=overall_column, **read_flags),
            _format_command(
                "train", path, "model", text=text, config="aspects.toml", overall=overall_column, **read_flags
            ),
        )
    missing, scale = rating_options.missing, rating_options.scale
    return (
        _format_command(
            "train",
            path,
            "model",
            text=text,
            aspects=_join_names(aspect_columns),
            overall=overall_column,
            **read_flags,
            missing=f"{missing[0]:g}" if missing else None,
            scale=f"{scale.low:g}:{scale.high:g}" if scale else None,
        ),
    )


def _join_names(names: list[str]) -> str:
    """Join `names` as a CSV row, which is how the command line parses them."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="").writerow(names)
    return buffer.getvalue()


def _format_command(command: str, path: str, output: str, **flags: str | None) -> str:
    arguments = ["aspectra", command, f"./{path}" if path.startswith("-") and path != "-" else path, "-o", output]
    for name, value in flags.items():
        if value is not None:
            arguments += [f"--{name}", value]
    return shlex.join(arguments)
