"""Aspects that are defined by labelled sentences alone, with keywords from those sentences."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
import polars as pl
from scipy.special import bdtrc

from aspectra.data.columns import format_names
from aspectra.discovery.keywords import build_presence_matrix
from aspectra.errors import AspectraError
from aspectra.progress import report_info, report_warning
from aspectra.schema.aspects import MAX_ASPECTS, OVERALL, Aspect, AspectsConfig, normalize_name
from aspectra.text.vocabulary import Vocabulary
from aspectra.workflows.training_labels import LabelSet

RESERVED_NAMES = frozenset({OVERALL, "other"})  # of the stars, and of the report's opinions that fit no aspect

_MIN_RELIABLE_SENTENCES = 5
_KEYWORD_COUNT = 6
# Chosen by reading the keywords of 80 to 2,000 restaurant and laptop dev sentences.
_MIN_KEYWORD_SENTENCES = 4
_MIN_KEYWORD_PRECISION = 0.7
_MAX_KEYWORD_P_VALUE = 0.002


def derive_aspects(labels: LabelSet) -> AspectsConfig:
    """Return the aspects that `labels` name.

    Raises:
        AspectraError: They name none, or too many.
    """
    if not (aspects := find_labelled_aspects(labels)):
        raise AspectraError(
            f"{labels.source_name} names no aspect. Label some opinions, or give `aspects` or `config`.",
            aspects=None,
            config=None,
        )
    return AspectsConfig(aspects=tuple(aspects))


def find_labelled_aspects(labels: LabelSet, existing_aspects: Sequence[Aspect] = ()) -> list[Aspect]:
    """Return an aspect without ratings for each name in `labels`, other than RESERVED_NAMES and `existing_aspects`.

    Raises:
        AspectraError: There are more than MAX_ASPECTS.
    """
    excluded_names = RESERVED_NAMES | {normalize_name(aspect.name) for aspect in existing_aspects}
    all_counts = Counter(chain.from_iterable(labels.list_mentions())).most_common()
    counts = {name: count for name, count in all_counts if normalize_name(name) not in excluded_names}
    if not counts:
        return []
    if len(counts) > MAX_ASPECTS:
        raise AspectraError(
            f"{labels.source_name} names {len(counts):,} aspects; a model takes {MAX_ASPECTS}. Merge some of them."
        )
    report_info(f"The aspects {format_names(list(counts))} come from the labels.")
    if rare_names := [name for name, count in counts.items() if count < _MIN_RELIABLE_SENTENCES]:
        report_warning(
            f"Fewer than {_MIN_RELIABLE_SENTENCES} labelled sentences have each of the aspects "
            f"{format_names(rare_names)}, so they are learned mostly from their names. Check their spelling."
        )
    return [
        Aspect(name=name.strip(), column=None, keywords=keywords)
        for name, keywords in zip(counts, _infer_keywords(labels, list(counts)), strict=True)
    ]


def _infer_keywords(labels: LabelSet, names: Sequence[str]) -> list[tuple[str, ...]]:
    """Return each aspect's words that mostly occur with it, and more often than chance would explain.

    A test of significance is used because there may be only dozens of sentences, where `find_labelled_keywords` has
    thousands of clauses.
    """
    texts = pl.DataFrame({"text": list(labels.opinions)})
    vocabulary = Vocabulary.from_texts(texts)
    corpus = vocabulary.encode(texts)
    presence = build_presence_matrix(corpus.ids, corpus.offsets, len(vocabulary))
    mentions = np.array([[name in mentioned for name in names] for mentioned in labels.list_mentions()], float)
    joint_counts = (presence.T @ mentions).astype(int)  # (words, aspects)
    word_counts = presence.sum(0).astype(int)[:, None]
    p_values = bdtrc(joint_counts - 1, word_counts, mentions.mean(0))  # of at least that count, under independence
    is_keyword = (joint_counts >= _MIN_KEYWORD_PRECISION * (word_counts + 1)) & (p_values < _MAX_KEYWORD_P_VALUE)
    is_keyword &= (joint_counts >= _MIN_KEYWORD_SENTENCES) & (joint_counts == joint_counts.max(1, keepdims=True))
    is_keyword &= (vocabulary.has_letter & ~vocabulary.is_unknown)[:, None]
    order = np.argsort(p_values, axis=0, kind="stable")
    return [
        tuple(vocabulary.tokens.gather(word_ids[is_keyword[word_ids, index]][:_KEYWORD_COUNT]))
        for index, word_ids in enumerate(order.T)
    ]
