"""The keywords that clause labels imply, which show users what a model takes each aspect to mean."""

from collections.abc import Sequence

import numpy as np

from aspectra.discovery.keywords import build_presence_matrix
from aspectra.text.corpus import Corpus
from aspectra.text.vocabulary import Vocabulary

_SMOOTHING_COUNT = 3  # clauses without a mention added to each word's, which shrinks the rates of rare words
_MIN_MENTION_RATE = 0.7
_MAX_RIVAL_RATE = 0.5
_MIN_STEM_LENGTH = 4


def find_labelled_keywords(
    clauses: Corpus,
    mentions: np.ndarray,
    vocabulary: Vocabulary,
    given_keywords: Sequence[Sequence[str]],
    excluded_phrases: Sequence[Sequence[str]],
    keyword_count: int,
) -> list[tuple[str, ...]]:
    """Extend each aspect's keywords with words whose clauses nearly always mention it, and rarely another.

    A bare sentiment word never qualifies, because it occurs with every aspect. Nor does a form of another's keyword.

    Args:
        clauses: One review for each labelled clause.
        mentions: (clauses, aspects) the probabilities of mentions.
        vocabulary: The vocabulary of `clauses`.
        given_keywords: Each aspect's keywords, all of which are kept and come first.
        excluded_phrases: For each aspect, phrases that are never added.
        keyword_count: No words are added beyond this many keywords.
    """
    presence = build_presence_matrix(clauses.ids, clauses.offsets, len(vocabulary))
    mention_counts = presence.T @ mentions  # (words, aspects)
    rates = mention_counts / (presence.sum(0)[:, None] + _SMOOTHING_COUNT)
    is_eligible = (rates > _MIN_MENTION_RATE) & ((rates > _MAX_RIVAL_RATE).sum(1, keepdims=True) == 1)
    is_eligible &= (vocabulary.tokens.str.contains(r"^\p{L}+$").to_numpy() & ~vocabulary.is_unknown)[:, None]
    keyword_lists = []
    for index, keywords in enumerate(given_keywords):
        rival_keywords = [
            phrase for other in (*given_keywords[:index], *given_keywords[index + 1 :]) for phrase in other
        ]
        reserved = [phrase.lower() for phrase in (*rival_keywords, *excluded_phrases[index])]
        word_ids = np.flatnonzero(is_eligible[:, index])
        words = vocabulary.tokens.gather(word_ids[np.argsort(-mention_counts[word_ids, index], kind="stable")])
        new_words = [word for word in words if not any(is_inflection(word, phrase) for phrase in reserved)]
        keyword_lists.append(tuple(dict.fromkeys([*keywords, *new_words]))[: max(keyword_count, len(keywords))])
    return keyword_lists


def is_inflection(first: str, second: str) -> bool:
    """Return whether one word is the other, or the other with a suffix."""
    shorter, longer = sorted((first, second), key=len)
    return longer in (shorter, f"{shorter}s", f"{shorter}es", f"{shorter}ing") or (
        len(shorter) >= _MIN_STEM_LENGTH and longer.startswith(shorter.rstrip("ey"))
    )
