"""Patterns: one concept, or two that stand close together, such as "lost" and "luggage"."""

import numpy as np
import polars as pl

from aspectra.analysis.themes.concepts import NO_CONCEPT
from aspectra.analysis.themes.space import CauseSpace
from aspectra.text.corpus import Corpus

MIN_FIT = 0.35  # of any match

# These were chosen by reading the themes of app, airline and hotel reviews.
_MAX_PAIR_DISTANCE = 5  # in tokens
_MAX_VERDICT_DISTANCE = 4  # in tokens
_MAX_NEGATION_DISTANCE = 3  # in tokens
_UNKNOWN_WORD_MASS = 0.5


def encode_pattern(space: CauseSpace, first_concepts: np.ndarray, second_concepts: np.ndarray) -> np.ndarray:
    """Return an integer for each unordered pair of concepts. The pattern of a single concept has it twice."""
    low, high = np.minimum(first_concepts, second_concepts), np.maximum(first_concepts, second_concepts)
    return low.astype(np.int64) * len(space.vocabulary) + high


def match_patterns(
    space: CauseSpace, corpus: Corpus, patterns: np.ndarray | None = None
) -> tuple[pl.DataFrame, np.ndarray]:
    """Find the patterns of some opinions.

    Args:
        space: Gives each word's concept and mass.
        corpus: The opinions, encoded with the vocabulary of `space`.
        patterns: If given, only these results of `encode_pattern` are sought.

    Returns:
        A row for each pattern of each opinion, and an (opinions,) mask of bare sentiment, which has no patterns. The
        columns are `opinion` (its index), `pattern`, its `first` and `second` concepts, `fit` (the square root of the
        pattern's share of the opinion's mass, which approximates their cosine), `is_negated` and `has_verdict`
        (whether a word such as "poor" or "no" is near it).
    """
    word_ids = corpus.ids
    opinions = np.repeat(np.arange(len(corpus)), corpus.lengths)
    # In "worst payment app", the verdict is on the app.
    is_modifier = np.zeros(len(word_ids), bool)
    is_modifier[:-1] = space.is_subject_noun[word_ids[1:]] & (opinions[1:] == opinions[:-1])
    masses = space.masses[word_ids] * ~(is_modifier & space.is_neutral[word_ids])
    is_sentiment, has_cause = space.find_sentiment(corpus, np.bincount(opinions, masses > 0, len(corpus)))
    total_masses = np.bincount(opinions, masses + _UNKNOWN_WORD_MASS * space.is_unknown[word_ids], len(corpus))

    positions = np.flatnonzero((masses > 0) & (space.concepts[word_ids] != NO_CONCEPT) & has_cause[opinions])
    concepts, owners = space.concepts[word_ids[positions]], opinions[positions]
    _, entries = np.unique(owners * len(space.vocabulary) + concepts, return_inverse=True)
    shares = np.bincount(entries, masses[positions])[entries] / total_masses[owners]
    verdict_totals, negation_totals = (
        np.append(0, np.cumsum(mask[word_ids])) for mask in (space.is_verdict | space.is_negation, space.is_negation)
    )

    frames = []
    candidates = np.arange(len(positions))
    for step in range(_MAX_PAIR_DISTANCE + 1):  # step 0 gives the single concepts
        candidates = candidates[candidates + step < len(positions)]
        is_near = positions[candidates + step] - positions[candidates] <= _MAX_PAIR_DISTANCE
        candidates = candidates[is_near & (owners[candidates + step] == owners[candidates])]
        first, second, is_pair = candidates, candidates + step, step > 0
        fits = np.sqrt(shares[first] + is_pair * shares[second])
        codes = encode_pattern(space, concepts[first], concepts[second])
        is_match = (fits >= MIN_FIT) & ((concepts[first] != concepts[second]) == is_pair)
        if patterns is not None:
            is_match[is_match] = pl.Series(codes[is_match]).is_in(patterns).to_numpy()
        first, second = first[is_match], second[is_match]
        starts, ends = corpus.offsets[owners[first]], corpus.offsets[owners[first] + 1]
        window_starts = np.maximum(positions[first] - _MAX_VERDICT_DISTANCE, starts)
        window_ends = np.minimum(positions[second] + _MAX_VERDICT_DISTANCE + 1, ends)
        negation_starts = np.maximum(positions[first] - _MAX_NEGATION_DISTANCE, starts)
        columns = {
            "opinion": owners[first],
            "pattern": codes[is_match],
            "fit": fits[is_match].astype(np.float32),
            "is_negated": negation_totals[positions[second]] > negation_totals[negation_starts],
            "has_verdict": verdict_totals[window_ends] > verdict_totals[window_starts],
        }
        frames.append(pl.DataFrame(columns))
    matches = pl.concat(frames).group_by("opinion", "pattern", maintain_order=True).max()
    size = len(space.vocabulary)
    return matches.with_columns(first=pl.col("pattern") // size, second=pl.col("pattern") % size), is_sentiment


def filter_matches(matches: pl.DataFrame, patterns: pl.DataFrame) -> pl.DataFrame:
    """Return the `matches` that state one of `patterns`, with that table's columns.

    Args:
        matches: From `match_patterns`.
        patterns: Each `pattern` with its `min_fit`, and whether it `needs_verdict`.
    """
    matches = matches.join(patterns.drop("first", "second", strict=False), on="pattern", maintain_order="left")
    return matches.filter(pl.col("fit") >= pl.col("min_fit"), pl.col("has_verdict") | ~pl.col("needs_verdict"))
