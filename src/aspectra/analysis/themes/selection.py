"""Selecting the patterns that state a cause, and how much of an opinion each must make up.

All coefficients were chosen by reading the themes of app, airline and hotel reviews. A length is that of a word's
vector, which is greater for a word with a more specific meaning.
"""

import numpy as np
import polars as pl

from aspectra.analysis.themes.patterns import MIN_FIT, filter_matches
from aspectra.analysis.themes.space import CauseSpace

_STATEMENT_FIT = 0.8  # from which an opinion is a statement of a pattern: it says little else
_MIN_STATEMENT_COUNT = 2
_MIN_PATTERN_LENGTH = 1.0  # a shorter one, such as "option" or "stop", is too vague

# A pattern that complaints and praise use more evenly than its least polarity is a topic.
_MIN_CAUSE_POLARITY = 0.7
_MIN_EVALUATIVE_POLARITY = 0.6  # for a word such as "expensive", which some praise concedes
_MAX_POLARITY_SCALE = 4.0  # of the counts of the rarer polarity; beyond it, one stray use would make a topic
_NEUTRAL_PRIOR_COUNT = 2  # of opposite uses, for a pair of words that are each neutral
_MIN_TOPIC_LENGTH = 1.25  # unless it belongs to an aspect: "the worst stay" judges the whole subject
_MAX_CAUSE_RATIO = 2.0  # a topic whose causes are stated more often than this multiple of its verdicts has no theme

# For single words. The shares of verdicts are among the word's statements.
_MAX_EVALUATIVE_VERDICT_SHARE = 0.3
_VERDICT_PRIOR_COUNT = 2
_MAX_VERDICT_SHARE = 0.75  # a word with more, such as "login", needs a verdict
_MIN_STATEMENT_SHARE = 0.12  # of its uses; "device" and "account" have fewer
_MIN_SPECIFIC_LENGTH = 1.4  # from which a word, such as "delayed" or "rude", states a cause whatever it is said of
# An evaluative word below _MIN_STATEMENT_SHARE needs both of these, or a noun would pass for one.
_MIN_UNSTATED_LENGTH, _MIN_UNSTATED_POLARITY = 1.5, 0.8

_MIN_COLLOCATION_SHARE = 0.2  # of the uses of its rarer word that a collocation, such as "thin walls", has
_MIN_COLLOCATION_COUNT = 10

# The least fits, beside MIN_FIT for a specific word or a collocation.
_JUDGED_FIT = 0.5  # for those that need a verdict
_AMBIGUOUS_FIT = 0.75  # for a topic, and for a word such as "slow" that may be said of anything else in the opinion
_PAIR_POLARITY_RANGE, _PAIR_FITS = (0.7, 0.95), (0.7, 0.5)  # by the polarity of a pair's more polar word


def select_patterns(space: CauseSpace, matches: pl.DataFrame, opposite_matches: pl.DataFrame) -> pl.DataFrame:
    """Return the patterns that several opinions of one polarity state.

    Args:
        space: The space that the matches were found in.
        matches: From `match_patterns`, for a sample of the opinions of that polarity.
        opposite_matches: The same for the other polarity.

    Returns:
        Each `pattern` with its `first` and `second` concepts, its `min_fit`, whether it `needs_verdict`, and whether it
        `is_topic`, which both polarities mention.
    """
    patterns = _classify_patterns(space, _count_patterns(space, matches, opposite_matches))
    first, second = patterns["first"].to_numpy(), patterns["second"].to_numpy()
    polarities = np.maximum(np.abs(space.word_polarities[first]), np.abs(space.word_polarities[second]))
    min_fit = (
        pl.when("is_topic")
        .then(pl.when("is_collocation").then(_JUDGED_FIT).otherwise(_AMBIGUOUS_FIT))
        .when(pl.col("is_specific") | pl.col("is_collocation"))
        .then(MIN_FIT)
        .when("is_single")
        .then(pl.when("needs_verdict").then(_JUDGED_FIT).otherwise(_AMBIGUOUS_FIT))
        .otherwise(pl.Series(np.interp(polarities, _PAIR_POLARITY_RANGE, _PAIR_FITS)))
    )
    # "Rude" covers "rude staff".
    specific_concepts = patterns.filter("is_specific", ~pl.col("needs_verdict"))["first"].to_numpy()
    is_redundant = (first != second) & (np.isin(first, specific_concepts) | np.isin(second, specific_concepts))
    patterns = patterns.with_columns(min_fit=min_fit.round(2)).filter(~pl.col("is_vague") & ~is_redundant)
    patterns = patterns.select("pattern", "first", "second", "min_fit", "needs_verdict", "is_topic")
    return _remove_broad_topics(patterns, filter_matches(matches, patterns), len(space.vocabulary))


def _classify_patterns(space: CauseSpace, patterns: pl.DataFrame) -> pl.DataFrame:
    """Add Boolean columns for the kinds of pattern to the result of `_count_patterns`."""
    first, second = patterns["first"].to_numpy(), patterns["second"].to_numpy()
    is_single = first == second
    lengths = np.hypot(space.lengths[first], space.lengths[second] * ~is_single)
    counts, word_counts, statement_counts, verdict_counts, polarities = (
        patterns[name].to_numpy() for name in ("count", "word_count", "statement_count", "verdict_count", "polarity")
    )
    verdict_shares = (verdict_counts + _VERDICT_PRIOR_COUNT) / (statement_counts + _VERDICT_PRIOR_COUNT)
    is_evaluative = is_single & (verdict_shares <= _MAX_EVALUATIVE_VERDICT_SHARE)
    is_topic = polarities < np.where(is_evaluative, _MIN_EVALUATIVE_POLARITY, _MIN_CAUSE_POLARITY)
    is_often_stated = statement_counts >= _MIN_STATEMENT_SHARE * counts
    is_cause_word = is_single & ~is_topic & (is_often_stated | is_evaluative)
    is_specific = is_cause_word & (lengths >= np.where(is_often_stated, _MIN_SPECIFIC_LENGTH, _MIN_UNSTATED_LENGTH))
    is_specific &= is_often_stated | (polarities >= _MIN_UNSTATED_POLARITY)
    is_collocation = ~is_single & (counts >= np.maximum(_MIN_COLLOCATION_COUNT, _MIN_COLLOCATION_SHARE * word_counts))
    can_be_topic = space.is_aspect_word | (space.lengths >= _MIN_TOPIC_LENGTH) | ~space.is_neutral
    is_usable = np.where(is_topic, can_be_topic[first] | can_be_topic[second], ~is_single | is_cause_word)
    return patterns.with_columns(
        is_single=is_single,
        is_topic=is_topic,
        is_collocation=is_collocation,
        is_specific=is_specific,
        is_vague=~(is_usable | is_collocation) | (lengths < _MIN_PATTERN_LENGTH),
        needs_verdict=is_topic | (is_single & (verdict_counts > _MAX_VERDICT_SHARE * statement_counts)),
    )


def _count_patterns(space: CauseSpace, matches: pl.DataFrame, opposite_matches: pl.DataFrame) -> pl.DataFrame:
    """Return each recurring pattern with its counts, the `word_count` of its rarer concept and its `polarity`."""
    is_statement = pl.col("fit") >= _STATEMENT_FIT
    patterns = matches.group_by("pattern", "first", "second").agg(
        count=pl.len(), statement_count=is_statement.sum(), verdict_count=(is_statement & pl.col("has_verdict")).sum()
    )
    singles = patterns.filter(pl.col("first") == pl.col("second"))
    word_counts = np.bincount(singles["first"], singles["count"], len(space.vocabulary))
    # "No noise" in praise does not make noise a topic.
    opposite_counts = opposite_matches.filter(~pl.col("is_negated")).group_by("pattern").agg(opposite_count=pl.len())
    patterns = patterns.filter(pl.col("statement_count") >= _MIN_STATEMENT_COUNT)
    patterns = patterns.join(opposite_counts, on="pattern", how="left").fill_null(0).sort("pattern")

    first, second, counts = (patterns[name].to_numpy() for name in ("first", "second", "count"))
    scale = min(matches.height / max(opposite_matches.height, 1), _MAX_POLARITY_SCALE)
    is_neutral_pair = (first != second) & space.is_neutral[first] & space.is_neutral[second]
    scaled_counts = scale * patterns["opposite_count"].to_numpy() + _NEUTRAL_PRIOR_COUNT * is_neutral_pair
    return patterns.with_columns(
        polarity=(counts - scaled_counts) / (counts + scaled_counts),
        word_count=np.minimum(word_counts[first], word_counts[second]),
    )


def _remove_broad_topics(patterns: pl.DataFrame, members: pl.DataFrame, concept_count: int) -> pl.DataFrame:
    """Remove a topic such as "room", of which opinions usually say what is wrong. A verdict on it gives no cause."""
    causes = members.filter(~pl.col("is_topic")).unpivot(["first", "second"], index="opinion")
    cause_counts = np.bincount(causes.unique(["opinion", "value"])["value"], minlength=concept_count)
    topics = members.filter("is_topic").group_by("pattern", "first", "second").len()
    first, second = topics["first"].to_numpy(), topics["second"].to_numpy()
    is_broad = np.maximum(cause_counts[first], cause_counts[second]) > _MAX_CAUSE_RATIO * topics["len"].to_numpy()
    narrow_concepts = first[(first == second) & ~is_broad]
    is_broad &= ~np.isin(first, narrow_concepts) & ~np.isin(second, narrow_concepts)
    return patterns.join(topics.filter(is_broad), on="pattern", how="anti", maintain_order="left")
