"""Drafts: themes as sets of patterns, before they are counted and named."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import sparse

from aspectra.analysis.themes.clustering import PatternFeatures, group_patterns
from aspectra.analysis.themes.concepts import NO_CONCEPT
from aspectra.analysis.themes.patterns import encode_pattern, filter_matches, match_patterns
from aspectra.analysis.themes.selection import select_patterns
from aspectra.analysis.themes.space import CauseSpace
from aspectra.analysis.themes.state import Pattern
from aspectra.arrays import l2_normalize

# The patterns of one theme, the most frequent first.
Draft = tuple[Pattern, ...]

_BATCH_SIZE = 50_000  # opinions whose tokens are in memory at once
_FIT_EXPONENT = 4  # of an opinion's weight in its pattern's centroid
# A pattern stays in its group by its words or by its context. These cosines were chosen on app and airline reviews.
_MIN_SENSE_WORD_SIMILARITY = 0.4  # of both words of a pair, if the largest pattern is a pair that states a cause
_MIN_TOPIC_WORD_SIMILARITY = 0.58  # of either word, if the largest pattern is a topic
_MIN_SENSE_CONTEXT_SIMILARITY = 0.72
_MIN_KNOWN_SHARE = 0.4  # of a group's weight that an earlier theme must have, for the group to extend that theme


def find_patterns(space: CauseSpace, sample: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Find the patterns that recur in a sample of opinions, and group them by cause.

    Args:
        space: Gives the words' concepts and vectors.
        sample: Distinct opinions, with `text`, `polarity` and `aspects`, an array with a flag for each aspect.

    Returns:
        For each polarity, the table of `select_patterns` with each pattern's `size` and `group`, largest first.
    """
    corpus = space.vocabulary.encode(sample.select("text"))
    word_counts, (matches, _) = space.count_words(corpus), match_patterns(space, corpus)
    aspect_flags = sample["aspects"].to_numpy().astype(np.float32)
    is_negative = (sample["polarity"] == "negative").to_numpy()[matches["opinion"].to_numpy()]
    tables = {}
    for polarity, mask in (("negative", is_negative), ("positive", ~is_negative)):
        own_matches = matches.filter(mask)
        patterns = select_patterns(space, own_matches, matches.filter(~mask))
        members = filter_matches(own_matches, patterns).with_columns(weight=pl.col("fit") ** _FIT_EXPONENT)
        sizes = members.group_by("pattern").agg(size=pl.col("weight").cast(pl.Float64).sum().round(3))
        patterns = patterns.join(sizes, on="pattern").sort("size", "pattern", descending=True).with_row_index()
        weights = _build_matrix(members, patterns, len(sample))
        is_topic = patterns["is_topic"].to_numpy()
        features = PatternFeatures(
            sizes=patterns["size"].to_numpy(),
            word_vectors=space.embed_patterns(patterns["first"].to_numpy(), patterns["second"].to_numpy()),
            context_vectors=(weights @ word_counts) @ space.cause_vectors,
            aspect_counts=weights @ aspect_flags,
            mentions=weights
            + _build_matrix(own_matches.with_columns(weight=1), patterns, len(sample)) * is_topic[:, None],
        )
        groups = _group_by_sense(space, patterns, features) if len(patterns) else np.zeros(0)
        patterns = patterns.with_columns(group=pl.Series(groups, dtype=pl.Int64))
        # "The pool was awful" does not say that the pool is small.
        is_neutral = space.is_neutral[patterns["first"].to_numpy()] & space.is_neutral[patterns["second"].to_numpy()]
        tables[polarity] = patterns.filter(
            ~(pl.col("is_topic") & is_neutral) | pl.col("is_topic").first().over("group")
        )
    return tables


def _group_by_sense(space: CauseSpace, patterns: pl.DataFrame, features: PatternFeatures) -> np.ndarray:
    """Return each pattern's group, where "lost the plot" is apart from "lost luggage" although they share a word."""
    concepts, is_topic = patterns["first", "second"].to_numpy(), patterns["is_topic"].to_numpy()
    is_single = concepts[:, 0] == concepts[:, 1]
    groups = group_patterns(features, is_topic, is_single)
    _, leaders, group_indices = np.unique(groups, return_index=True, return_inverse=True)
    leaders = leaders[group_indices]
    directions, contexts = l2_normalize(space.word_vectors[concepts]), l2_normalize(features.context_vectors)
    # (patterns, 2) each word's cosine to the nearer word of its group's largest pattern.
    word_similarities = np.einsum("pad,pbd->pab", directions, directions[leaders]).max(2)
    is_other_topic = (is_topic | ~is_single) & (word_similarities.max(1) < _MIN_TOPIC_WORD_SIMILARITY)
    is_other_pair = ~is_single & ~is_single[leaders] & (word_similarities.min(1) < _MIN_SENSE_WORD_SIMILARITY)
    is_other_sense = np.where(is_topic[leaders], is_other_topic, is_other_pair)
    is_other_sense &= (contexts * contexts[leaders]).sum(1) < _MIN_SENSE_CONTEXT_SIMILARITY
    if len(indices := np.flatnonzero(is_other_sense)):
        groups[indices] = len(groups) + group_patterns(features.take(indices), is_topic[indices], is_single[indices])
    return groups


def _build_matrix(matches: pl.DataFrame, patterns: pl.DataFrame, opinion_count: int) -> sparse.csr_array:
    """Return the `weight` of `matches` as a (patterns, opinions) matrix."""
    matches = matches.join(patterns.select("pattern", "index"), on="pattern", maintain_order="left")
    return sparse.csr_array((matches["weight"], (matches["index"], matches["opinion"])), (len(patterns), opinion_count))


def draft_themes(space: CauseSpace, patterns: pl.DataFrame, known: Sequence[Draft]) -> list[Draft]:
    """Return the `known` themes, each extended by any new wording of its cause, followed by the new themes.

    Args:
        space: The space that `patterns` were found in.
        patterns: One table of `find_patterns`. Its groups do not depend on `known`, so an earlier theme does not absorb
            a new cause that resembles it.
        known: The themes of earlier runs, with the same polarity.
    """
    known_patterns = _build_pattern_table(space, known).select("pattern", "draft")
    patterns = patterns.join(known_patterns, on="pattern", how="left", maintain_order="left")
    patterns = patterns.with_columns(share=(pl.col("size") / pl.col("size").sum().over("group")))
    overlaps = patterns.drop_nulls("draft").group_by("group", "draft").agg(pl.sum("share")).sort("share", "draft")
    known_indices = dict(overlaps.filter(pl.col("share") >= _MIN_KNOWN_SHARE).select("group", "draft").rows())

    drafts, tokens = dict(enumerate(known)), space.vocabulary.tokens
    new_patterns = patterns.filter(pl.col("draft").is_null())
    for group, first, second, min_fit, needs_verdict in new_patterns.select(
        "group", "first", "second", "min_fit", "needs_verdict"
    ).rows():
        words = tuple(dict.fromkeys((tokens[first], tokens[second])))
        index = known_indices.get(group, len(known) + group)
        drafts[index] = (*drafts.get(index, ()), Pattern(words=words, min_fit=min_fit, needs_verdict=needs_verdict))
    return list(drafts.values())


def assign_opinions(
    space: CauseSpace, opinions: pl.DataFrame, drafts: Sequence[Draft]
) -> tuple[pl.DataFrame, np.ndarray]:
    """Match opinions with the themes that they state. An opinion may state several.

    Args:
        space: The space that the drafts were found in.
        opinions: A table with the column `text`.
        drafts: The themes.

    Returns:
        The row of `opinions` for each match, in their order, with the `draft` index and a `similarity` from 0 to 1; and
        an (opinions,) mask of bare sentiment.
    """
    patterns = _build_pattern_table(space, drafts)
    frames, sentiment_masks = [], []
    for start in range(0, max(opinions.height, 1), _BATCH_SIZE):
        batch = opinions.slice(start, _BATCH_SIZE)
        corpus = space.vocabulary.encode(batch.select("text"))
        matches, is_sentiment = match_patterns(space, corpus, patterns["pattern"].to_numpy())
        members = _remove_contained_matches(filter_matches(matches, patterns))
        members = members.group_by("opinion", "draft").agg(similarity=(pl.col("fit") * pl.col("typicality")).max())
        members = members.sort("opinion", "draft")
        frames.append(batch[members["opinion"]].hstack(members.drop("opinion")))
        sentiment_masks.append(is_sentiment)
    return pl.concat(frames), np.concatenate(sentiment_masks)


def _remove_contained_matches(members: pl.DataFrame) -> pl.DataFrame:
    """Keep each concept of an opinion for its best pair, so "the seat was broken" is not also a verdict on the seat."""
    ranked = members.sort("opinion", "needs_verdict", -pl.col("fit"), "pattern").with_row_index("rank")
    uses = ranked.unpivot(["first", "second"], index=["opinion", "rank"])
    uses = uses.filter(pl.col("rank") > pl.col("rank").min().over("opinion", "value"))
    return ranked.join(uses, on="rank", how="anti")


def _build_pattern_table(space: CauseSpace, drafts: Sequence[Draft]) -> pl.DataFrame:
    """Return the distinct `pattern`s of `drafts`, with `min_fit`, `needs_verdict`, their `draft` and `typicality`.

    That is the cosine of a pattern's words to those of its draft's first pattern, mapped to the range from 0 to 1.
    """
    rows = [
        (pattern.words[0], pattern.words[-1], pattern.min_fit, pattern.needs_verdict, index)
        for index, draft in enumerate(drafts)
        for pattern in draft
    ]
    schema = {"first": str, "second": str, "min_fit": float, "needs_verdict": bool, "draft": int}
    table = pl.DataFrame(rows, schema, orient="row")
    first, second = (space.concepts[space.vocabulary.lookup(table[name])] for name in ("first", "second"))
    vectors = space.embed_patterns(first, second)
    leading_vectors = vectors[np.searchsorted(table["draft"], table["draft"])]
    table = table.drop("first", "second").with_columns(
        pattern=encode_pattern(space, first, second), typicality=(1 + (vectors * leading_vectors).sum(1)) / 2
    )
    table = table.filter((first != NO_CONCEPT) & (second != NO_CONCEPT))
    return table.unique("pattern", keep="first", maintain_order=True)
