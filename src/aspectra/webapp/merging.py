"""Merging overlapping exports, so that a review that several of them have is counted once."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from aspectra.data.columns import format_names
from aspectra.data.parsing.cells import cast_to_text
from aspectra.data.parsing.dates import detect_dates
from aspectra.errors import AspectraError
from aspectra.progress import report_warning
from aspectra.schema.aspects import normalize_name
from aspectra.webapp.records import Columns
from aspectra.webapp.stored_rows import StoredRows

_MAX_LISTED_COLUMNS = 8
_MIN_DISTINCTIVE_CHARACTERS = 40  # two people may well write the same shorter text
_MIN_REPEATED_TEXTS = 5
_MAX_NUMBER_LENGTH = 15
_MIN_REUSED_IDS = 10  # fewer reviews with a known id and another text may be edits


def append_new_rows(merged: StoredRows | None, rows: StoredRows, name: str, columns: Columns) -> StoredRows:
    """Append the rows of one file that earlier files lack.

    Rows match by `columns.id` if they have one, and otherwise by all the columns that both sides have. Of several
    equal rows, as many are kept as any one file has.

    Args:
        merged: The rows of the earlier files, or None for the first.
        rows: The file's rows.
        name: Identifies the file in messages.
        columns: The project's choices.

    Returns:
        All rows, with the columns of either side.

    Raises:
        AspectraError: The file lacks a text column.
    """
    frame = _rename_columns(rows.frame, merged.frame.columns if merged else columns.text)
    if missing_columns := [column for column in columns.text if column not in frame.columns]:
        raise AspectraError(
            f"{name} lacks the review text, which is in {format_names(missing_columns)}. It has "
            f"{format_names(frame.columns, _MAX_LISTED_COLUMNS)}. Remove it, or rename its column and add it again."
        )
    if merged is None:
        return StoredRows(frame, rows.locations, rows.column_labels)
    if missing_columns := [column for column in merged.frame.columns if column not in frame.columns]:
        report_warning(f"{name} lacks {format_names(missing_columns, _MAX_LISTED_COLUMNS)}. Its rows are empty there.")

    old_keys, new_keys = _compute_keys(merged.frame, frame, name, columns)
    old_counts = new_keys.to_frame("key").join(
        old_keys.alias("key").value_counts(), on="key", how="left", maintain_order="left"
    )
    keep_mask = old_counts.select(pl.int_range(pl.len()).over("key") >= pl.col("count").fill_null(0)).to_series()
    new_frame = frame.filter(keep_mask)
    _report_repeated_texts(merged.frame, new_frame, name, columns.text)
    return StoredRows(
        _concatenate_frames(merged.frame, new_frame),
        pl.concat([merged.locations, rows.locations.filter(keep_mask)]),
        rows.column_labels | merged.column_labels,
    )


def _report_repeated_texts(old: pl.DataFrame, new: pl.DataFrame, name: str, text_columns: Sequence[str]) -> None:
    """Warn if rows of `new` look like those of `old` with another value in some column."""
    if not text_columns:
        return
    lengths = np.sum([_normalize_cells(new.get_column(column)).str.len_chars() for column in text_columns], axis=0)
    hashes = _hash_rows(new, text_columns).filter(lengths >= _MIN_DISTINCTIVE_CHARACTERS)
    if (count := hashes.is_in(_hash_rows(old, text_columns).implode()).sum()) >= _MIN_REPEATED_TEXTS:
        report_warning(
            f"{count:,} rows of {name} have the text of an earlier review, but differ in another column, so they count "
            "as new. If they are the same reviews, replace it by an export whose other columns are unchanged."
        )


def _rename_columns(frame: pl.DataFrame, known_names: Sequence[str]) -> pl.DataFrame:
    """Give the columns of `frame` the spelling of `known_names`, where only case or spacing differs."""
    spellings = {normalize_name(name): name for name in known_names if name not in frame.columns}
    return pl.DataFrame(
        cells if cells.name in known_names else cells.alias(spellings.pop(normalize_name(cells.name), cells.name))
        for cells in frame
    )


def _compute_keys(old: pl.DataFrame, new: pl.DataFrame, name: str, columns: Columns) -> tuple[pl.Series, pl.Series]:
    """Return a hash for each row of `old` and of `new`, which is equal for the same review."""
    # Each export numbers its rows anew, so a row number would make equal rows differ.
    shared_names = [cells.name for cells in new if cells.name in old.columns and not _is_row_number(cells)]
    for shared_name in set(shared_names) - {*columns.text, columns.id}:
        old_cells, new_cells = _unify_formats(old.get_column(shared_name), new.get_column(shared_name))
        old, new = old.with_columns(old_cells), new.with_columns(new_cells)
    old_keys, new_keys = (_hash_rows(frame, [*columns.text, *shared_names]) for frame in (old, new))
    if columns.id is None or columns.id not in old.columns or columns.id not in new.columns:
        return old_keys, new_keys

    old_ids, new_ids = (
        pl.DataFrame({"id": _normalize_cells(frame.get_column(columns.id)), "text": _hash_rows(frame, columns.text)})
        for frame in (old, new)
    )
    matches = new_ids.filter(pl.col("id") != "").join(old_ids.unique("id", keep="first"), on="id")
    changed_count = int((matches["text"] != matches["text_right"]).sum())
    is_renumbered = changed_count >= _MIN_REUSED_IDS or _is_row_number(new.get_column(columns.id))
    if is_renumbered and 2 * changed_count > matches.height:
        report_warning(f"{name} uses the values of {columns.id!r} for other reviews, so it is matched by whole rows.")
        return old_keys, new_keys
    old_keys, new_keys = (
        ids["id"].hash().zip_with(ids["id"] != "", keys) for ids, keys in ((old_ids, old_keys), (new_ids, new_keys))
    )
    return old_keys, new_keys


def _unify_formats(old: pl.Series, new: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return one column of two exports as dates or numbers, if it has such values in different formats."""
    texts = [_normalize_cells(cells).replace("", None) for cells in (old, new)]
    old_numbers, new_numbers = (cells.str.replace(",", ".").cast(pl.Float64, strict=False) for cells in texts)
    # Long numbers are identifiers, which a float would round.
    is_short = all(cells.str.len_chars().le(_MAX_NUMBER_LENGTH).all() for cells in texts)
    if is_short and [old_numbers.count(), new_numbers.count()] == [cells.count() for cells in texts]:
        return old_numbers.alias(old.name), new_numbers.alias(new.name)
    old_formats, new_formats = (
        set(cells.drop_nulls().str.replace_all(r"\d+", "0").str.replace_all(r"\p{L}+", "a").unique()) for cells in texts
    )
    if old_formats != new_formats:  # otherwise the time of day still tells rows apart
        old_dates, new_dates = map(detect_dates, texts)
        if old_dates is not None and new_dates is not None:
            return old_dates.alias(old.name), new_dates.alias(new.name)
    return old, new


def _hash_rows(frame: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    columns = {str(index): _normalize_cells(frame.get_column(name)) for index, name in enumerate(dict.fromkeys(names))}
    return pl.DataFrame(columns or {"none": pl.repeat("", frame.height, eager=True)}).hash_rows()


def _normalize_cells(cells: pl.Series) -> pl.Series:
    """Return `cells` as text that is the same whether the export was CSV, a workbook or Parquet."""
    texts = cast_to_text(cells.alias(""))  # Polars would take a name such as "^a$" for a pattern
    texts = texts.fill_null("").str.normalize("NFKC").str.strip_chars().str.replace_all(r"\s+", " ")
    texts = texts.str.replace_all("[‘’]", "'").str.replace_all("[“”]", '"')
    texts = texts.str.replace(r"^(\d{4}-\d\d-\d\d)[ T]", "${1} ").str.replace(r"^([-\d :]+)\.0+$", "${1}")
    return texts.str.strip_suffix(" 00:00:00")


def _is_row_number(cells: pl.Series) -> bool:
    numbers = cast_to_text(cells).cast(pl.Float64, strict=False).to_numpy()
    return len(numbers) > 2 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _concatenate_frames(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of both frames. A column whose dtypes differ becomes text."""
    mixed_names = {name for name, dtype in first.schema.items() if second.schema.get(name, dtype) != dtype}
    frames = [
        pl.DataFrame(cast_to_text(cells) if cells.name in mixed_names else cells for cells in frame)
        for frame in (first, second)
    ]
    return pl.concat(frames, how="diagonal")
