"""Formatting numbers, names and quotes for readers. The tables keep the raw values."""

import re
from datetime import date

from aspectra.text.redaction import mask_text
from aspectra.text.tokenizer import decode_markup

_MISSING_VALUE = "–"
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[A-Za-z][a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
_MIN_CAMEL_CASE_LENGTH = 7  # a shorter name, such as WiFi or PayPal, is one word


def format_name(name: str) -> str:
    """Return an aspect's or a column's `name` in sentence case: "ValueForMoney" gives "Value for money".

    Acronyms are kept, and so is the case of a name that already has spaces, apart from its first letter.
    """
    if " " not in name:
        words = re.sub(r"(?<=[^\W_])_+(?=[^\W_])", " ", re.sub(r"(?<=\w\w)&(?=\w\w)", " & ", name)).split(" ")
        words = [
            part
            for word in words
            for part in (_CAMEL_CASE_BOUNDARY.split(word) if len(word) >= _MIN_CAMEL_CASE_LENGTH else [word])
        ]
        name = " ".join(word.lower() if word[1:].islower() and word[0].isupper() else word for word in words)
    return name[:1].upper() + name[1:] if name[:2].islower() else name


def format_quote(text: str) -> str:
    """Return `text` on one line, with its entities decoded and its tags removed."""
    # Decoding can complete an identifier, as `&#64;` does, so the result is masked again.
    return mask_text(" ".join(decode_markup(text)[0].split()))


def format_number(value: float | None, format_spec: str = ".2f") -> str:
    """Return `value` in `format_spec`, with a true minus sign, or a dash if it is None."""
    return _MISSING_VALUE if value is None else format(value, format_spec).replace("-", "−")


def format_count(count: int | None, noun: str | None = None) -> str:
    """Return `count` with thousands separators, followed by `noun`, if given, in the singular or the plural."""
    number = format_number(count, ",")
    return number if noun is None else f"{number} {noun}{'' if count == 1 else 's'}"


def format_percent(share: float | None) -> str:
    """Return `share` as a percentage, with a decimal below 10%. Only 0 and 1 are shown as 0% and 100%."""
    if share is None or share in (0, 1):
        return format_number(share, ".0%")
    if share < 0.0005:
        return "<0.1%"
    return ">99%" if share >= 0.995 else format_number(share, ".1%" if share < 0.0995 else ".0%")


def format_date_range(first_date: date, last_date: date) -> str:
    """Return the range as "3 Apr to 9 Sep 2026", without a repeated year or day."""
    first, last = (f"{day.day} {day:%b %Y}" for day in (first_date, last_date))
    if first_date == last_date:
        return last
    return f"{first.rpartition(' ')[0] if first_date.year == last_date.year else first} to {last}"
