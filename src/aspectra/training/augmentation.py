"""New labelled sentences made from the user's own clauses, for forms that are too rare in them to learn."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aspectra.schema.opinions import NEGATIVE, NEUTRAL, POSITIVE
from aspectra.text.phrases import compile_phrases, count_words
from aspectra.training.clause_labels import ClauseLabels

_CONFIDENT = 0.8  # the least probability of a label that a new sentence relies on
_MAX_WORDS = 9  # of a source clause; the polarity of a longer one rarely rests on one predicate
# New sentences of each kind, as a share of the labelled clauses, but at least the minimum.
_SHARE = 0.08
_MIN_COUNT = 800
_SUBSTITUTION_FACTOR, _PADDING_FACTOR = 3, 1.5  # times that number
_LEXICON_CONFIDENT = 0.9  # the least probability of a word's own polarity, for it to be substituted
_MAX_SUBSTITUTION_WORDS = 25
_PADDED_WORD_RANGE = (3, 13)
_UNMENTIONED = 0.3  # a clause below this probability for every aspect serves as padding

_OUTER_PUNCTUATION = re.compile(r"^[\s,;.!?–—，。！？-]+|[\s,;:.!?–—，。！？-]+$")
_LEADING_CONJUNCTION = re.compile(r"(?i)^(?:and|but|however|although)\b\W*")
_COPULA = re.compile(r"(?i)\b(?:is|was|are|were)\b")
NEGATION = re.compile(r"(?i)\b(?:not?|never|nothing|none|without|hardly|cannot|too)\b|n['’]?t\b")
_NEGATORS = (" not", " not", " not", " never", " not really", " not at all", " not exactly", " far from", " hardly")
# Before the first clause, after it, and before the second. The first form serves any language and any polarities.
_CONTRAST_FORMS = (("", ",", ""), ("", ",", "but "), ("", "", "but "), ("although ", ",", ""), ("", ",", "though "))
_NEGATED_COMPLAINT = (0.03, 0.27, 0.7)  # a denied fault is mild praise


def augment_clauses(
    labels: ClauseLabels, keywords: Sequence[Sequence[str]], is_english: bool, rng: np.random.Generator
) -> ClauseLabels:
    """Return `labels`, followed by sentences derived from its short, confidently labelled clauses.

    Args:
        labels: A teacher's labels.
        keywords: For each aspect, the phrases that name it.
        is_english: If True, also apply the transformations that insert English words.
        rng: Draws the clauses.
    """
    is_short = count_words(labels.texts) <= _MAX_WORDS
    sources = labels[is_short & (labels.polarities[:, -1].max(1) > _CONFIDENT)]
    if not len(sources):
        return labels
    texts = [_LEADING_CONJUNCTION.sub("", _OUTER_PUNCTUATION.sub("", text)) or text for text in sources.texts]
    sources = replace(sources, texts=np.array(texts, object), starts_sentence=np.ones(len(sources), bool))
    count = _compute_derived_count(labels)

    derived = [_substitute_keywords(sources, keywords, count, rng)]
    sources = ClauseLabels.concatenate([sources, *derived])
    if is_english:
        derived.append(_negate_clauses(sources, count, rng))
    sources = ClauseLabels.concatenate([sources, *derived[1:]])
    connectors = (" ", " ", " and ") if is_english else (" ",)
    derived.append(_join_clauses(sources, connectors, 2 * count, rng))
    derived.append(_pair_clauses(sources, is_english, count, rng))
    derived.append(_prepend_subjects(sources, keywords, is_english, count // 2, rng))
    new_labels = ClauseLabels.concatenate(derived)
    has_period = np.append(new_labels.starts_sentence[1:], True) & (rng.random(len(new_labels)) < 0.7)
    new_labels = replace(new_labels, texts=new_labels.texts + np.where(has_period, ".", "").astype(object))
    return ClauseLabels.concatenate([labels, new_labels])


def substitute_opinion_words(labels: ClauseLabels, lexicon: ClauseLabels, rng: np.random.Generator) -> ClauseLabels:
    """Return sentences in which another evaluative word replaces the only one of a clause, and sets its polarity.

    Without them, a student judges a clause with an unfamiliar word by its topic: a repair is then always a complaint.

    Args:
        labels: A teacher's labels.
        lexicon: The polarities of single words.
        rng: Draws the clauses and the words.
    """
    lexicon = lexicon[_is_opinion(lexicon, _LEXICON_CONFIDENT) & np.array(list(map(str.isalpha, lexicon.texts)), bool)]
    word_classes = lexicon.polarities[:, -1].argmax(1)
    class_by_word = dict(zip(lexicon.texts, word_classes, strict=True))
    word_counts = count_words(labels.texts)
    match_by_index = {}
    for index in np.flatnonzero(_is_opinion(labels, _CONFIDENT) & (word_counts <= _MAX_SUBSTITUTION_WORDS)):
        text = labels.texts[index]
        matches = [match for match in re.finditer(r"\w+", text) if match[0].lower() in class_by_word]
        classes = [class_by_word[match[0].lower()] for match in matches]
        if classes == [labels.polarities[index, -1].argmax()] and not NEGATION.search(text):
            match_by_index[index] = matches[0]
    if not match_by_index:
        return labels[np.zeros(0, int)]
    # Long clauses on an aspect are preferred, and those with a frequent word are not drawn in proportion.
    indices, words = np.array(list(match_by_index)), [match[0].lower() for match in match_by_index.values()]
    frequencies = np.array(list(map(Counter(words).get, words)), float)
    weights = word_counts[indices] * (np.nan_to_num(labels.mentions[indices]).max(1) + _UNMENTIONED) / frequencies**0.5
    indices = rng.choice(indices, _SUBSTITUTION_FACTOR * _compute_derived_count(labels), p=weights / weights.sum())
    word_weights = 1 / np.bincount(word_classes)[word_classes]
    substitutes = lexicon[rng.choice(len(lexicon), len(indices), p=word_weights / word_weights.sum())]
    texts = list(map(_replace_match, map(match_by_index.__getitem__, indices), substitutes.texts))
    mentions = np.where(labels.mentions[indices] > 0.5, labels.mentions[indices], np.nan)  # the word may imply another
    return replace(substitutes, texts=np.array(texts, object), mentions=mentions)


def pad_opinions(labels: ClauseLabels, rng: np.random.Generator) -> ClauseLabels:
    """Return opinions of `labels` that are each joined to a neutral clause, so that length alone is no complaint."""
    word_counts, (min_words, max_words) = count_words(labels.texts), _PADDED_WORD_RANGE
    is_padding = (labels.polarities[:, -1, NEUTRAL] > 0.5) & (labels.mentions.max(1) < _UNMENTIONED)
    is_padding &= (word_counts > min_words) & np.array([not NEGATION.search(text) for text in labels.texts], bool)
    is_source = _is_opinion(labels, _CONFIDENT) & (word_counts >= min_words) & (word_counts <= max_words)
    count = round(_PADDING_FACTOR * _compute_derived_count(labels))
    opinions = _draw_clauses(labels, is_source & is_padding.any(), count, rng)
    paddings = _draw_clauses(labels, is_padding, len(opinions), rng)
    first, second = rng.permuted(np.array([opinions.texts, paddings.texts]), axis=0)
    texts = np.array([_OUTER_PUNCTUATION.sub("", text) + " " for text in first], object) + second
    return replace(opinions, texts=texts, starts_sentence=np.ones(len(opinions), bool))


def _compute_derived_count(labels: ClauseLabels) -> int:
    return max(round(_SHARE * len(labels)), _MIN_COUNT)


def _is_opinion(labels: ClauseLabels, min_probability: float) -> np.ndarray:
    return labels.polarities[:, -1, [NEGATIVE, POSITIVE]].max(1) > min_probability


def _replace_match(match: re.Match[str], replacement: str) -> str:
    return match.string[: match.start()] + replacement + match.string[match.end() :]


def _draw_clauses(sources: ClauseLabels, mask: np.ndarray, count: int, rng: np.random.Generator) -> ClauseLabels:
    """Draw `count` of the clauses in `mask` (none if it is empty), with each polarity about equally often."""
    indices = np.flatnonzero(mask)
    if not len(indices):
        return sources[indices]
    classes = sources.polarities[indices, -1].argmax(1)
    weights = np.bincount(classes)[classes] ** -0.75 * np.where(classes == NEUTRAL, 0.4, 1)
    return sources[rng.choice(indices, count, p=weights / weights.sum())]


def _has_one_aspect(labels: ClauseLabels) -> np.ndarray:
    return (labels.mentions.max(1) > _CONFIDENT) & ((labels.mentions > 0.5).sum(1) == 1)


def _find_keywords(labels: ClauseLabels, keywords: Sequence[Sequence[str]]) -> list[re.Match[str] | None]:
    """Return each clause's first use of a keyword of its most probable aspect."""
    patterns = list(map(compile_phrases, keywords))
    aspect_indices = np.nan_to_num(labels.mentions).argmax(1)
    return [patterns[index].search(text) for text, index in zip(labels.texts, aspect_indices, strict=True)]


def _draw_keywords(
    keywords: Sequence[Sequence[str]], count: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[str]]:
    """Draw `count` aspects that have keywords, and one keyword of each."""
    aspect_indices = rng.choice(np.flatnonzero(list(map(len, keywords))), count) if count else np.zeros(0, int)
    return aspect_indices, [keywords[index][int(rng.integers(len(keywords[index])))] for index in aspect_indices]


def _draw_keyword_clauses(
    sources: ClauseLabels, keywords: Sequence[Sequence[str]], count: int, rng: np.random.Generator
) -> ClauseLabels:
    has_keyword = np.array([match is not None for match in _find_keywords(sources, keywords)])
    return _draw_clauses(sources, _has_one_aspect(sources) & has_keyword, count, rng)


def _substitute_keywords(
    sources: ClauseLabels, keywords: Sequence[Sequence[str]], count: int, rng: np.random.Generator
) -> ClauseLabels:
    """Replace a clause's keyword by another, so that rare aspects and keywords occur with every kind of opinion."""
    labels = _draw_keyword_clauses(sources, keywords, count, rng)
    aspect_indices, phrases = _draw_keywords(keywords, len(labels), rng)
    texts = list(map(_replace_match, filter(None, _find_keywords(labels, keywords)), phrases))
    mentions = np.where(labels.mentions > 0.5, np.nan, labels.mentions)  # other words may still imply the old aspect
    mentions[np.arange(len(labels)), aspect_indices] = 1
    return replace(labels, texts=np.array(texts, object), mentions=mentions)


def _negate_clauses(sources: ClauseLabels, count: int, rng: np.random.Generator) -> ClauseLabels:
    """Negate the copula of English praise and complaints, which reverses them."""
    is_negatable = [len(_COPULA.findall(text)) == 1 and not NEGATION.search(text) for text in sources.texts]
    is_opinion = sources.polarities[:, -1].argmax(1) != NEUTRAL
    labels = _draw_clauses(sources, np.array(is_negatable) & is_opinion, count, rng)
    texts = [_COPULA.sub(rf"\g<0>{rng.choice(_NEGATORS)}", text) for text in labels.texts]
    was_praise = labels.polarities[:, -1:].argmax(2, keepdims=True) == POSITIVE
    polarities = np.where(was_praise, np.arange(3) == NEGATIVE, _NEGATED_COMPLAINT) * np.ones_like(labels.polarities)
    return replace(labels, texts=np.array(texts, object), polarities=polarities.astype(np.float32))


def _join_clauses(
    sources: ClauseLabels, connectors: Sequence[str], count: int, rng: np.random.Generator
) -> ClauseLabels:
    """Join two clauses on different aspects into one, without punctuation. Each aspect keeps its polarity."""
    is_eligible = (np.nan_to_num(sources.mentions) > 0.5).sum(1) == 1
    first, second = (_draw_clauses(sources, is_eligible, count, rng) for _ in range(2))
    first_mentions, second_mentions = np.nan_to_num(first.mentions), np.nan_to_num(second.mentions)
    is_first = np.pad(first_mentions > second_mentions, ((0, 0), (0, 1)))[..., None]
    polarities = np.where(is_first, first.polarities, second.polarities)
    polarities[:, -1] = (first.polarities[:, -1] + second.polarities[:, -1]) / 2
    joined = replace(
        first,
        texts=first.texts + rng.choice(np.array(connectors, object), len(first)) + second.texts,
        mentions=np.where(
            np.maximum(first_mentions, second_mentions) > 0.5, 1, np.maximum(first.mentions, second.mentions)
        ),
        polarities=polarities,
    )
    return joined[first_mentions.argmax(1) != second_mentions.argmax(1)]


def _pair_clauses(sources: ClauseLabels, is_english: bool, count: int, rng: np.random.Generator) -> ClauseLabels:
    """Make sentences of two unrelated opinions, so that a clause's own words outweigh its neighbor's."""
    is_opinion = sources.polarities[:, -1].argmax(1) != NEUTRAL
    first, second = (_draw_clauses(sources, is_opinion & _has_one_aspect(sources), count, rng) for _ in range(2))
    is_contrast = first.polarities[:, -1].argmax(1) != second.polarities[:, -1].argmax(1)
    form_indices = rng.integers(len(_CONTRAST_FORMS), size=len(first)) * (is_contrast & is_english)
    prefix, separator, conjunction = np.array(_CONTRAST_FORMS, object)[form_indices].T
    parts = [
        replace(first, texts=prefix + first.texts + separator),
        replace(second, texts=conjunction + second.texts, starts_sentence=~second.starts_sentence),
    ]
    return ClauseLabels.concatenate(parts)[np.arange(2 * len(first)).reshape(2, -1).T.ravel()]


def _prepend_subjects(
    sources: ClauseLabels, keywords: Sequence[Sequence[str]], is_english: bool, count: int, rng: np.random.Generator
) -> ClauseLabels:
    """List one or two further keywords before a clause that starts with its own. They share its polarity."""
    matches = _find_keywords(sources, keywords)
    starts_with_keyword = [match is not None and match.string[: match.start()].count(" ") <= 1 for match in matches]
    predicates = _draw_clauses(sources, _has_one_aspect(sources) & np.array(starts_with_keyword), count, rng)
    items = []
    for _ in range(2):
        aspect_indices, phrases = _draw_keywords(keywords, len(predicates), rng)
        determiners = [match.string[: match.start()] for match in filter(None, _find_keywords(predicates, keywords))]
        texts = np.array([prefix + phrase for prefix, phrase in zip(determiners, phrases, strict=True)], object)
        mentions = (aspect_indices[:, None] == np.arange(len(keywords))).astype(np.float32)
        items.append(replace(predicates, texts=texts, mentions=mentions))
    parts = [
        replace(items[0], texts=items[0].texts + ","),
        replace(items[1], texts=items[1].texts + ("" if is_english else ",")),
        replace(predicates, texts=("and " if is_english else "") + predicates.texts),
    ]
    has_first_item = rng.random(len(predicates)) < 0.5
    is_used = np.column_stack([has_first_item, np.ones((len(predicates), 2), bool)])
    order = np.arange(3 * len(predicates)).reshape(3, -1).T[is_used]
    starts_sentence = (is_used.cumsum(1) == 1)[is_used]
    return replace(ClauseLabels.concatenate(parts)[order], starts_sentence=starts_sentence)
