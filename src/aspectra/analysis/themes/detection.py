"""Finding themes in a sample of the opinions, and assigning every opinion to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
import polars as pl

from aspectra.analysis.dataset import AnalysisDataset
from aspectra.analysis.themes.drafts import assign_opinions, draft_themes, find_patterns
from aspectra.analysis.themes.naming import choose_name, describe_themes
from aspectra.analysis.themes.space import CauseSpace
from aspectra.analysis.themes.state import ThemeDefinition, ThemePolarity, ThemeState
from aspectra.inference.sentence_encoder import SentenceEncoder
from aspectra.text.redaction import mask_text

MIN_THEME_REVIEWS = 4

_MIN_NEW_THEME_SHARE = 0.001  # of the reviews with an opinion of the theme's polarity
_MAX_REQUIRED_REVIEWS = 15
_POLARITIES: tuple[ThemePolarity, ...] = ("negative", "positive")
_MAX_SAMPLE_OPINIONS = 50_000  # of each polarity, among which themes are sought
_MAX_REPEATED_BYTES = 50  # of an opinion that several people may write independently

_SPAN_KEY = ("row", "column", "start", "end")
_TABLE_SCHEMA = pl.Schema(
    {"theme": pl.Int64, "name": pl.String, "aspect": pl.String, "polarity": pl.String, "reviews": pl.Int64}
    | {"share": pl.Float64, "words": pl.String, "quotes": pl.List(pl.String)}
)


@dataclass(frozen=True)
class Themes:
    """The result of `find_themes`.

    Attributes:
        table: A row for each theme of at least MIN_THEME_REVIEWS reviews: complaints first, each polarity by size.
            `theme` is its id, `aspect` the most frequent among its opinions, and `share` is of all reviews.
        spans: The opinions in those themes: row, theme, column, start, end, text and `similarity`, from 0 to 1.
            An opinion that states several causes has a row for each.
        sentiment_rows: For "negative" and "positive", the sorted rows whose opinions of that polarity are all bare
            sentiment, such as "worst app".
        state: The definitions of these themes and of earlier ones, for the next run.
    """

    table: pl.DataFrame
    spans: pl.DataFrame
    sentiment_rows: dict[str, np.ndarray]
    state: ThemeState

    @cached_property
    def members(self) -> pl.DataFrame:
        """The distinct pairs of `row` and `theme`, sorted."""
        return self.spans.select("row", "theme").unique().sort("row", "theme")

    def list_review_themes(self, review_count: int) -> pl.Series:
        """Return the list of theme names, in the order of `table`, for each of `review_count` reviews."""
        names = self.table.join(self.members, on="theme", maintain_order="left").group_by("row").agg(themes="name")
        rows = pl.DataFrame({"row": np.arange(review_count)})
        return rows.join(names, on="row", how="left", maintain_order="left")["themes"].fill_null([])


def find_themes(dataset: AnalysisDataset, encoder: SentenceEncoder, state: ThemeState | None = None) -> Themes:
    """Group the complaints, and the praise, by cause, across all aspects and the opinions that fit none.

    Args:
        dataset: The reviews, with their identifiers masked.
        encoder: Embeds the opinions.
        state: The themes of earlier runs. They keep their ids, names and edits, and a new theme differs from them all.

    Returns:
        The themes. The same arguments give the same result, also with that result's state.
    """
    state = state or ThemeState()
    evidence = dataset.evidence.filter(pl.col("polarity") != "neutral").sort(*_SPAN_KEY, "aspect")
    evidence = evidence.with_columns(span=pl.struct(_SPAN_KEY).rle_id())
    # Shuffled once, so that the head of any subset is a random sample.
    evidence = evidence[np.random.default_rng(0).permutation(evidence.height)]
    sample = evidence.filter(pl.int_range(pl.len()).over("polarity") < _MAX_SAMPLE_OPINIONS)
    known_words = [word for theme in state.themes for pattern in theme.patterns for word in pattern.words]
    space = CauseSpace.from_opinions(encoder, sample, len(dataset.aspects), known_words)
    patterns = find_patterns(space, _merge_repeated_opinions(sample, len(dataset.topic_names)))

    definitions = {definition.id: definition for definition in state.themes}
    new_ids = count(max(state.next_id, max(definitions, default=-1) + 1))
    table_rows, span_frames, sentiment_rows = [], [], {}
    for polarity in _POLARITIES:
        known = [definition for definition in state.themes if definition.polarity == polarity]
        drafts = draft_themes(space, patterns[polarity], [theme.patterns for theme in known])
        for definition, draft in zip(known, drafts, strict=False):
            definitions[definition.id] = definition.model_copy(update={"patterns": draft})
        opinions = evidence.filter(polarity=polarity)
        spans, is_sentiment = assign_opinions(space, opinions, drafts)
        rows = opinions["row"].to_numpy()
        sentiment_rows[str(polarity)] = np.setdiff1d(rows, rows[~is_sentiment])

        spans = spans.with_columns(pl.col("draft").replace(_map_edited_drafts(known))).drop_nulls("draft")
        min_new_count = np.clip(_MIN_NEW_THEME_SHARE * len(np.unique(rows)), MIN_THEME_REVIEWS, _MAX_REQUIRED_REVIEWS)
        themes = _count_reviews(spans).filter((pl.col("draft") < len(known)) | (pl.col("reviews") >= min_new_count))
        spans = spans.join(themes, on="draft", how="semi", maintain_order="left")
        spans = spans.unique(["draft", "span"], keep="first", maintain_order=True)
        themes = themes.join(describe_themes(space, spans, polarity), on="draft", maintain_order="left")
        theme_ids = {index: definition.id for index, definition in enumerate(known)}
        used_keys = {definition.name.casefold() for definition in known}
        for index, review_count, aspect, quotes, names, words in themes.rows():
            if index not in theme_ids:
                theme_ids[index], name = next(new_ids), choose_name(names, used_keys)
                used_keys.add(name.casefold())
                definitions[theme_ids[index]] = ThemeDefinition(
                    id=theme_ids[index], name=name, polarity=polarity, patterns=drafts[index], default_name=name
                )
            name = mask_text(definitions[theme_ids[index]].name)  # the user may have edited it
            aspect_name, share = dataset.topic_names[aspect], review_count / len(dataset)
            table_rows.append((theme_ids[index], name, aspect_name, polarity, review_count, share, words, quotes))
        span_frames.append(spans.with_columns(theme=pl.col("draft").replace_strict(theme_ids, return_dtype=pl.Int64)))

    theme_spans = pl.concat(span_frames).sort("span", "theme")
    return Themes(
        table=pl.DataFrame(table_rows, _TABLE_SCHEMA, orient="row"),
        spans=theme_spans.select("row", "theme", "column", "start", "end", "text", "similarity"),
        sentiment_rows=sentiment_rows,
        state=ThemeState(next_id=next(new_ids), themes=tuple(definitions.values())),
    )


def _merge_repeated_opinions(opinions: pl.DataFrame, topic_count: int) -> pl.DataFrame:
    """Return each span's `text`, `polarity` and `aspects`, a flag for each of `topic_count` aspects.

    A long text is returned once, so that the copies of one review do not form a theme.
    """
    flags = (pl.col("aspect").eq(index).any().alias(f"aspect_{index}") for index in range(topic_count))
    spans = opinions.group_by("span", "polarity", maintain_order=True).agg(pl.first("text"), *flags)
    is_short = pl.col("text").str.len_bytes() <= _MAX_REPEATED_BYTES
    spans = spans.filter(is_short | pl.col("text").is_first_distinct())
    return spans.select("text", "polarity", aspects=pl.concat_arr("^aspect_.*$"))


def _map_edited_drafts(known: Sequence[ThemeDefinition]) -> dict[int, int | None]:
    """Map each index in `known` to that of the theme that it counts under, or to None if that one is hidden."""
    indices = {theme.id: None if theme.is_hidden else index for index, theme in enumerate(known)}
    return {
        index: indices[theme.id if theme.merged_into is None else theme.merged_into]
        for index, theme in enumerate(known)
    }


def _count_reviews(spans: pl.DataFrame) -> pl.DataFrame:
    """Return each `draft` with enough `reviews`, largest first, and the most frequent `aspect` of its `spans`."""
    themes = spans.group_by("draft").agg(reviews=pl.col("row").n_unique(), aspect=pl.col("aspect").mode().min())
    return themes.filter(pl.col("reviews") >= MIN_THEME_REVIEWS).sort("reviews", "draft", descending=[True, False])
