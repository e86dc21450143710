"""Formatting CSV and TSV, with protection against spreadsheet formula injection."""

from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from aspectra.data.parsing.cells import cast_to_text
from aspectra.progress import report_info
from aspectra.text.formulas import FORMULA_ESCAPE, detect_formulas, escape_formulas

# The fields of a span of another cell in the same row, as in a list of evidence.
_SPAN_FIELDS = {"column": pl.String(), "start": pl.Int64(), "end": pl.Int64(), "text": pl.String()}


def format_delimited(frames: Iterable[pl.DataFrame], separator: str, *, raw: bool, include_bom: bool) -> Iterator[str]:
    """Yield the header line, and then the text of each frame.

    Args:
        frames: Frames with one schema.
        separator: The field separator.
        raw: If False, a cell or column name that a spreadsheet would run as a formula gets a leading `'`, and spans
            that refer to it are adjusted.
        include_bom: Whether to start with a byte-order mark.
    """
    escaped_count = 0
    for frame_index, frame in enumerate(frames):
        if frame_index == 0 and frame.width:
            names = pl.Series(frame.columns)
            header = (names if raw else escape_formulas(names)).to_frame().transpose()
            escaped_count += 0 if raw else int(detect_formulas(names).sum())
            yield "\ufeff" * include_bom + header.write_csv(separator=separator, include_header=False)
        text_frame = pl.DataFrame([cells if cells.dtype.is_numeric() else cast_to_text(cells) for cells in frame])
        if not raw:
            text_frame, count = _escape_frame(text_frame, frame)
            escaped_count += count
        # In a single-column table a null would be a blank line, which other readers skip.
        null_value = '""' if frame.width == 1 else ""
        yield text_frame.write_csv(separator=separator, include_header=False, null_value=null_value)
    if escaped_count:
        report_info(
            f"Put ' before {escaped_count:,} cell(s) that a spreadsheet would run as formulas. `raw=True` leaves them.",
            raw=raw,
        )


def _escape_frame(text_frame: pl.DataFrame, frame: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Return `text_frame`, the formatted cells of `frame`, with its formulas escaped, and their number."""
    masks = {cells.name: detect_formulas(cells) for cells in text_frame if cells.dtype == pl.String}
    masks = {name: mask for name, mask in masks.items() if mask.any()}
    columns = {cells.name: escape_formulas(cells) if cells.name in masks else cells for cells in text_frame}
    span_columns = [cells for cells in frame if _is_span_list(cells.dtype)]
    if span_columns and (masks or detect_formulas(pl.Series(frame.columns)).any()):
        columns |= {cells.name: cast_to_text(_shift_spans(cells, masks)) for cells in span_columns}
    return pl.DataFrame(columns), sum(int(mask.sum()) for mask in masks.values())


def _is_span_list(dtype: pl.DataType) -> bool:
    inner = dtype.inner if isinstance(dtype, pl.List) else None
    return isinstance(inner, pl.Struct) and all(
        inner.to_schema().get(name) == field for name, field in _SPAN_FIELDS.items()
    )


def _shift_spans(span_lists: pl.Series, formula_masks: Mapping[str, pl.Series]) -> pl.Series:
    """Return `span_lists` with the offsets and column names of the cells as written.

    `formula_masks` has, by column name, the rows whose cell is escaped.
    """
    rows = span_lists.alias("span").to_frame().with_row_index("row")
    exploded = rows.explode("span", empty_as_null=False, keep_nulls=False)
    columns = exploded["span"].struct.field("column")
    is_escaped = pl.repeat(False, len(exploded), eager=True)
    for name, mask in formula_masks.items():
        is_escaped |= mask.gather(exploded["row"]) & columns.eq_missing(name)
    shift = is_escaped.cast(pl.Int64) * len(FORMULA_ESCAPE)
    spans = pl.col("span").struct.with_fields(
        column=escape_formulas(columns), start=pl.field("start") + shift, end=pl.field("end") + shift
    )
    shifted = exploded.with_columns(spans).group_by("row").agg("span")
    return rows.update(shifted, on="row")["span"].alias(span_lists.name)
