"""The built-in scales of rating labels, in English."""

from dataclasses import dataclass
from functools import cache
from itertools import product


@dataclass(frozen=True)
class LabelScale:
    """An ordered set of labels.

    Attributes:
        levels: The level of each normalized label, from 1 for the worst. Synonyms share a level.
        level_count: The number of levels.
        is_numeric: True if the labels are number words, whose values are their levels on any scale.
    """

    levels: dict[str, int]
    level_count: int
    is_numeric: bool = False


# In the tables below, "|" separates synonyms.
_NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_ANTONYMS = (
    ("dissatisfied|unsatisfied", "satisfied"),
    ("disagree", "agree"),
    ("unlikely", "likely"),
    ("unhappy", "happy"),
    ("difficult", "easy"),
)
# The modifiers of one half of a bipolar scale, strongest first. An empty modifier is the bare adjective.
_BIPOLAR_MODIFIERS = (
    ("very|strongly|extremely|completely", ""),
    ("very|strongly|extremely|completely", "somewhat|slightly|fairly|moderately"),
    ("very|strongly|extremely|completely", "|moderately|mostly", "somewhat|slightly"),
    ("extremely|completely", "very|strongly", "|somewhat|slightly"),
)
_UNIPOLAR_MODIFIERS = ("not at all", "slightly|not so|not very", "moderately|somewhat", "very", "extremely|completely")
_WORST = "very poor|very bad|terrible|awful"
_MIDDLE = "fair|average|neutral|ok|okay|acceptable|satisfactory"
_BEST = "excellent|outstanding"
_QUALITY_SCALES = (
    (_WORST, "poor|bad", _MIDDLE, "good", f"{_BEST}|great"),
    (_WORST, "poor|bad", _MIDDLE, "good", "very good"),
    (_WORST, "poor|bad", _MIDDLE, "very good", _BEST),
    ("poor|bad", _MIDDLE, "good", "very good|great", _BEST),
    ("poor", "fair|below average", "average", "good|above average", _BEST),
    (_WORST, "poor|bad", _MIDDLE, "good", "very good|great", _BEST),
    (_WORST, "poor|bad", _MIDDLE, "good", "very good", "excellent", "exceptional|outstanding"),
)


@cache
def get_label_scales() -> tuple[LabelScale, ...]:
    """Return the built-in scales. Of those that fit a column equally well, the first is the most common."""
    number_levels = [f"{word}|{word} star|{word} stars" for word in _NUMBER_WORDS]
    scales = [_build_scale(*number_levels[:level_count], is_numeric=True) for level_count in (5, 10)]
    for negative, positive in _ANTONYMS:
        pairs = product(negative.split("|"), [positive])
        neither = [f"neither {first} nor {second}" for pair in pairs for first, second in (pair, pair[::-1])]
        middle = "|".join(["neutral", "undecided", "neither", *neither])
        for modifiers in _BIPOLAR_MODIFIERS:
            lower_half = [_combine_words(modifier, negative) for modifier in modifiers]
            upper_half = [_combine_words(modifier, positive) for modifier in reversed(modifiers)]
            scales.append(_build_scale(*lower_half, middle, *upper_half))
        scales.append(_build_scale(*(_combine_words(modifier, positive) for modifier in _UNIPOLAR_MODIFIERS)))
    scales += [_build_scale(*levels) for levels in _QUALITY_SCALES]
    return tuple(sorted(scales, key=lambda scale: scale.level_count))


def _combine_words(modifiers: str, adjectives: str) -> str:
    pairs = product(modifiers.split("|"), adjectives.split("|"))
    return "|".join(f"{modifier} {adjective}".strip() for modifier, adjective in pairs)


def _build_scale(*levels: str, is_numeric: bool = False) -> LabelScale:
    labels = {label: level for level, synonyms in enumerate(levels, 1) for label in synonyms.split("|")}
    return LabelScale(labels, len(levels), is_numeric)
