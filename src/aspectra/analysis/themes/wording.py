"""How typical a text's words, and their order, are of its theme.

All coefficients were chosen by reading the names of app, airline and hotel themes. A share is of a theme's opinions.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from aspectra.analysis.themes.concepts import NO_CONCEPT
from aspectra.analysis.themes.space import CauseSpace

_BOUNDARY = -1  # the token before a text's first word, and after its last
_MAX_KEYWORDS = 3

_CONTENT_WEIGHT = 0.7
_SYNONYM_EXPONENT = 0.6  # of a word's share over that of its most frequent synonym
_VERDICT_BONUS = 0.4  # prefers "the food was awful" to "the food"
_NEGATION_VERDICT_WEIGHT = 0.7  # and to "did not eat"

# A penalty is for what no other opinion of the theme has. It falls to 0 at the share beside it.
_WORD_PENALTY, _COMMON_WORD_SHARE = 0.04, 0.1
_CAUSE_PENALTY, _COMMON_CAUSE_SHARE = 0.3, 0.35  # for a word that names a cause or is unknown
_BIGRAM_PENALTY, _COMMON_BIGRAM_SHARE = 0.08, 0.04
_NEGATION_PENALTY, _MIN_NEGATION_SHARE = 0.3, 0.35  # for "did not smell" among "smelled"


@dataclass(frozen=True)
class ThemeWording:
    """How the opinions of each theme use words.

    Attributes:
        space: The space that the themes were found in.
        words: For each `draft` and `word`: its `share`, its `concept`, the concept's part of the theme's `content`,
            its weight as a `verdict` and the `penalty` for its rarity.
        bigrams: For each `draft`, `previous` word and `word`, their `share`.
    """

    space: CauseSpace
    words: pl.DataFrame
    bigrams: pl.DataFrame

    @classmethod
    def from_opinions(cls, space: CauseSpace, opinions: pl.DataFrame, polarity: str) -> Self:
        """Count the words in the `text` of each `draft`'s `opinions`, which have `polarity`."""
        tokens = _list_tokens(space, opinions)
        words = _compute_shares(tokens, "word").filter(pl.col("word") != _BOUNDARY)
        words = words.sort("draft", -pl.col("share"), "word")
        word_ids = words["word"].to_numpy()
        concepts, masses = space.concepts[word_ids], space.masses[word_ids]
        words = words.with_columns(
            concept=np.where(concepts == NO_CONCEPT, word_ids, concepts),
            polarity=space.word_polarities[word_ids] * (1 if polarity == "positive" else -1),
            mass=masses,
            is_verdict=space.is_verdict[word_ids],
            is_negation=space.is_negation[word_ids],
            is_content=(masses > 0) | space.is_unknown[word_ids],
        )

        share = pl.col("share")
        # Synonyms pool their shares, but the most frequent of them gains most.
        relative_share = (share / share.max().over("draft", "concept")).fill_nan(0)
        words = words.with_columns(
            concept_share=share.sum().over("draft", "concept").clip(0, 1) * relative_share**_SYNONYM_EXPONENT,
            verdict_share=(share * pl.col("is_verdict")).sum().over("draft"),
            negation_share=(share * pl.col("is_negation")).sum().over("draft"),
        ).with_columns(content=pl.col("concept_share") ** 2 * pl.col("mass").sqrt())
        words = words.with_columns(distinct_content=_keep_first_synonym("draft"))
        judging_share = pl.when("is_verdict").then((share * pl.col("verdict_share")).sqrt()).otherwise(share)
        is_judging = pl.col("is_verdict") | (pl.col("mass") > 0)
        judging_weight = pl.when("is_negation").then(_NEGATION_VERDICT_WEIGHT).otherwise(is_judging)
        words = words.with_columns(
            content=(pl.col("content") / pl.sum("distinct_content").over("draft")).fill_nan(0),
            verdict=judging_weight * pl.col("polarity") * (1 - _rate_rarity(judging_share, _COMMON_WORD_SHARE)).sqrt(),
            penalty=_WORD_PENALTY * _rate_rarity(share, _COMMON_WORD_SHARE)
            + _CAUSE_PENALTY * pl.col("is_content") * _rate_rarity(pl.col("concept_share"), _COMMON_CAUSE_SHARE)
            + _NEGATION_PENALTY * (pl.col("is_negation") & (pl.col("negation_share") < _MIN_NEGATION_SHARE)),
        )
        columns = ("draft", "word", "share", "concept", "content", "verdict", "penalty")
        return cls(space, words.select(columns), _compute_shares(tokens, "previous", "word"))

    def score_texts(self, texts: pl.DataFrame) -> pl.DataFrame:
        """Add to `texts` a `score` of how well each `text` states its `draft`, and a `penalty` for its rare wording."""
        tokens = _list_tokens(self.space, texts)
        words = tokens.unique(["index", "word"]).join(self.words, on=["draft", "word"])
        words = words.sort("index", -pl.col("content"), "word").with_columns(content=_keep_first_synonym("index"))
        word_scores = words.group_by("index").agg(
            score=_CONTENT_WEIGHT * pl.sum("content") + _VERDICT_BONUS * pl.max("verdict"),
            word_penalty=pl.sum("penalty"),
        )
        # "Did not leak" is wrong for a theme of "leaked" and "did not flush".
        is_negated = pl.col("previous").is_in(np.flatnonzero(self.space.is_negation))
        rarity = _rate_rarity(pl.col("share").fill_null(0), _COMMON_BIGRAM_SHARE)
        bigrams = tokens.join(self.bigrams, on=["draft", "previous", "word"], how="left", maintain_order="left")
        bigrams = bigrams.with_columns(penalty=(_BIGRAM_PENALTY + _NEGATION_PENALTY * is_negated) * rarity)
        scores = bigrams.group_by("index").agg(pl.sum("penalty")).join(word_scores, on="index", how="left")
        scores = scores.fill_null(0).sort("index")
        return texts.hstack(scores.select("score", penalty=pl.col("penalty") + pl.col("word_penalty")))

    def select_keywords(self) -> pl.DataFrame:
        """Return each `draft` with the `words` that recur in its opinions and have most of their content."""
        words = self.words.filter(pl.col("content") > 0).sort(-pl.col("share") * pl.col("content").sqrt(), "word")
        words = words.with_columns(token=self.space.vocabulary.tokens.gather(words["word"]))
        return words.group_by("draft").agg(words=pl.col("token").head(_MAX_KEYWORDS).str.join(", "))


def _list_tokens(space: CauseSpace, texts: pl.DataFrame) -> pl.DataFrame:
    """Return each `word` of `texts`, and each end, with the `previous` word and the text's `index` and `draft`."""
    corpus = space.vocabulary.encode(texts.select("text"))
    indices = np.repeat(np.arange(len(corpus)), corpus.lengths + 1)
    words = np.insert(corpus.ids.astype(np.int64), corpus.offsets[1:], _BOUNDARY)
    tokens = pl.DataFrame({"index": indices, "draft": texts["draft"].gather(indices), "word": words})
    tokens = tokens.filter((words == _BOUNDARY) | space.vocabulary.is_word[words])
    return tokens.with_columns(previous=pl.col("word").shift(fill_value=_BOUNDARY))


def _compute_shares(tokens: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Return the `share` of each `draft`'s texts that have each value of `keys`, leaving one such text out."""
    sizes = tokens.filter(word=_BOUNDARY).group_by("draft").len("size")
    counts = tokens.unique(["index", *keys]).group_by("draft", *keys).len("count").join(sizes, on="draft")
    return counts.select("draft", *keys, share=(pl.col("count") - 1) / (pl.col("size") - 1).clip(1))


def _rate_rarity(share: pl.Expr, common_share: float) -> pl.Expr:
    return 1 - (share / common_share).clip(0, 1)


def _keep_first_synonym(key: str) -> pl.Expr:
    """Return `content` for the first word of each concept within `key`, and 0 for its synonyms, which add nothing."""
    return pl.col("content") * pl.struct(key, "concept").is_first_distinct()
