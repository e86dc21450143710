"""Replacing the default names of themes with those that another source, such as an LLM, writes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from aspectra.analysis.themes.detection import Themes
from aspectra.analysis.themes.naming import clean_texts
from aspectra.analysis.themes.state import MAX_NAME_LENGTH, ThemePolarity, normalize_theme_name
from aspectra.text.redaction import mask_text

_MAX_EXAMPLES = 12


@dataclass(frozen=True)
class ThemeSample:
    """What a `ThemeNamer` is told about a theme. All text has its identifiers masked.

    Attributes:
        name: The phrase from the reviews that names the theme by default.
        polarity: Whether it is a complaint or praise.
        review_count: The number of its reviews.
        examples: Distinct random opinions of the theme.
    """

    name: str
    polarity: ThemePolarity
    review_count: int
    examples: tuple[str, ...]


# Returns a name for each theme, or None to keep its default name.
ThemeNamer = Callable[[Sequence[ThemeSample]], Sequence[str | None]]


def rename_themes(themes: Themes, namer: ThemeNamer) -> Themes:
    """Let `namer` name the themes that still have their default names.

    Args:
        themes: The result of `find_themes`.
        namer: Called once, with those themes in the order of `themes.table`, unless there are none.

    Returns:
        `themes` with the new names in its table and state. A name that is blank, longer than MAX_NAME_LENGTH or used
        by another theme of the same polarity is ignored.
    """
    unnamed_ids = [theme.id for theme in themes.state.themes if theme.name == theme.default_name]
    unnamed = themes.table.filter(pl.col("theme").is_in(unnamed_ids))
    if unnamed.is_empty():
        return themes
    spans = themes.spans.unique(["theme", "text"], keep="first", maintain_order=True)
    spans = spans.sample(fraction=1, shuffle=True, seed=0).group_by("theme").head(_MAX_EXAMPLES)
    examples = spans.select("theme", text=clean_texts(spans["text"])).rows_by_key("theme")
    samples = [
        ThemeSample(name, polarity, review_count, tuple(mask_text(text) for (text,) in examples[theme_id]))
        for theme_id, name, polarity, review_count in unnamed["theme", "name", "polarity", "reviews"].rows()
    ]
    state, names = themes.state, {}
    for theme_id, proposed_name in zip(unnamed["theme"], namer(samples), strict=True):
        name = mask_text(normalize_theme_name(proposed_name or ""))
        if 0 < len(name) <= MAX_NAME_LENGTH and not state.is_name_used(theme_id, name):
            state, names[theme_id] = state.rename(theme_id, name), name
    name_column = pl.col("theme").replace_strict(names, default=pl.col("name"), return_dtype=pl.String)
    return replace(themes, table=themes.table.with_columns(name=name_column), state=state)
