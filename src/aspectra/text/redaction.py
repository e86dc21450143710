"""Masking email addresses, phone numbers, and card and account numbers in text."""

import re
import unicodedata

import polars as pl

MASK_CHARACTER = "•"

_SPACES = " \u00a0\u2009\u202f\u3000"
_DASHES = r"\-\u2010-\u2015\u2212\uff0d"
# Chinese, Japanese, Korean and Thai text adjoins an identifier without a space, so its letters end one.
_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u2e80-\ua4cf\uac00-\ud7af"
_WORD = rf"[^\W{_UNSPACED_SCRIPTS}]"
_LETTER = rf"[^\W\d_{_UNSPACED_SCRIPTS}]"
_AT = r"(?:[@＠]| ?[(\[]at[)\]] ?)"
_DOT = r"(?:[.．]| ?[(\[]dot[)\]] ?)"

# Every identifier matches this. Polars has no lookaround, so only the matching cells go through the patterns below.
_CANDIDATE = r"[@＠]|[(\[](?i:at)[)\]]|(?:\d[\W_]{0,3}){6}\d"

_EMAIL = rf"(?<!{_WORD}){_WORD}(?:{_WORD}|[.%+'’-]){{0,63}}{_AT}(?:(?:{_WORD}|-){{1,63}}{_DOT}){{1,8}}{_LETTER}{{2,24}}"
_IBAN = (
    rf"(?<!{_WORD})[a-z]{{2}}\d\d(?:[a-z\d]{{11,30}}|(?:[{_SPACES}-][a-z]{{4}})?"
    rf"(?:[{_SPACES}-](?=[a-z]{{0,3}}\d)[a-z\d]{{4}}){{2,7}}(?:[{_SPACES}-](?=[a-z]{{0,2}}\d)[a-z\d]{{1,3}})?)(?!{_WORD})"
)
_MIN_IBAN_DIGITS = 11

_DAY, _MONTH, _YEAR = r"(?:[12]\d|3[01]|0?[1-9])", r"(?:1[0-2]|0?[1-9])", r"(?:19|20)\d\d"
_DATE = "|".join(
    rf"{_YEAR}{mark}{_MONTH}{mark}{_DAY}|(?:{_DAY}{mark}{_MONTH}|{_MONTH}{mark}{_DAY}){mark}(?:{_YEAR}|\d\d)"
    for mark in (r"\.", "/", "-")
)
_TIME = r"[0-2]?\d(?::[0-5]\d){1,2}|[0-2]?\d\.[0-5]\d"
_VALUE = rf"{_DATE}|{_DAY}[./]{_MONTH}\.?|{_MONTH}[./]{_YEAR}|{_TIME}|\d{{1,4}}[.,]\d\d"
# A date, a time, a price with decimals, or a range of them, unless it is part of a longer number.
_NON_IDENTIFIER = rf"(?:(?:{_VALUE}|{_DAY}\.?)[{_DASHES}])?(?:{_VALUE})(?![./{_DASHES}]?\d)"
_SEPARATOR = rf"(?:[{_SPACES}]?[{_DASHES}/][{_SPACES}]?|[{_SPACES}]{{1,2}}|\.)"
_AREA_CODE = rf"[(（][+＋]?\d{{1,5}}(?:[{_SPACES}]\d{{1,4}})?[)）]"
_NEXT_VALUE = rf"(?:[{_SPACES}][{_DASHES}])?[{_SPACES}]+(?:{_DATE}|\d+[:,]\d\d)(?![.-]?\d)"  # which ends a number
_NUMBER = (
    rf"[+＋]?(?:{_AREA_CODE}{_SEPARATOR}?)?\d+"
    rf"(?:(?:{_SEPARATOR}?{_AREA_CODE}{_SEPARATOR}?|(?!{_NEXT_VALUE}){_SEPARATOR})\d+)*"
)
_EMAIL_PATTERN = re.compile(_EMAIL, re.IGNORECASE)
_IBAN_PATTERN = re.compile(_IBAN, re.IGNORECASE)
# The lookahead and the two hints change no result. They reject most positions, or texts, much faster than the patterns.
_NUMBER_PATTERN = re.compile(rf"(?=[\d+＋(（])(?:{_NON_IDENTIFIER}|(?P<number>{_NUMBER}))")
_EMAIL_HINT = re.compile(r"[@＠]|[(\[]at[)\]]", re.IGNORECASE)
_IBAN_HINT = re.compile(r"\d(?<=[a-z]{2}\d)\d", re.IGNORECASE)

_MIN_DIGITS = 7  # of a local phone number
_MIN_NATIONAL_DIGITS = 9  # from this length, a number is an identifier unless its form or context says otherwise
_MAX_PRICE_DIGITS = 9  # without thousands separators
_CONTEXT_LENGTH = 30  # characters on each side of a number
_CURRENCY = (
    r"(?:[$£¥\u20a0-\u20bf฿円元원]|(?<![a-z])(?:usd|eur|gbp|chf|jpy|cny|inr|idr|vnd|krw|rub|cop|clp|huf|rp|rs|kr"
    r"|dollars?|euros?|pounds|yen|won|dong|rupiahs?|rupees|pesos|miles|points|km)(?![a-z]))"
)
_CURRENCY_BEFORE = re.compile(rf"{_CURRENCY}\.?\s?$", re.IGNORECASE)
_CURRENCY_AFTER = re.compile(rf"(?:,\d\d)?\s?{_CURRENCY}(?!\s?\d)", re.IGNORECASE)
_IDENTIFIER_LABEL = re.compile(
    r"(?:(?<![a-z])(?:t[eé]l|tlf|phone|tele[fp]\w+|mob(?:ile?)?|cell|fax|call(?:ed)?|ring|whatsapp|card|acc(?:oun)?t|konto)\b"
    r"|电话|電話)(?:\W+(?:me|us|them|on|at|is|no|nr|number))*\W*$",
    re.IGNORECASE,
)
_OTHER_LABEL = re.compile(
    r"(?<![a-z])(?:v|ver|version|build|firmware|flights?|rooms?|seats?)(?: numbers?)?[.:]? ?$", re.IGNORECASE
)
_AMOUNT = re.compile(r"[1-9]\d{0,2}(?:[ .]\d{3})+(?:\.\d\d)?")
_NON_IDENTIFIER_FORM = re.compile(
    rf"{_YEAR}(?:\D+{_YEAR})+"  # years
    rf"|{_YEAR}(?:0[1-9]|1[0-2])[0-3]\d|{_DAY} {_MONTH} {_YEAR}|{_YEAR} {_MONTH} {_DAY}"  # a date
    rf"|[0-3]\d(?:0[1-9]|1[0-2]){_YEAR}|{_MONTH}/{_DAY} ?- ?{_DAY}(?: {_YEAR})?"  # a date or a range of days
    r"|[1-9][\d.]{0,5}(?:/[\d.]{1,3}){2,}"  # a list of scores or model numbers
    r"|[0-2]\d[0-5][05] ?- ?[0-2]\d[0-5][05]"  # a range of times
    r"|[1-9]\d{1,6}0 ?[-/] ?[1-9]\d{0,3}[05]0|[1-9][\d .]*000 ?[-/] ?[1-9][\d .]*000"  # a range of amounts
    r"|[1-9]\d{2,4}0000|[1-9]\d?[ .]\d{3}[ .]\d{3}|[1-9]\d\d[ .]\d{3}[ .]000"  # an amount
    r"|\d{1,3}\.\d+|\d+\.\d\d?"  # a decimal
    r"|(?!1\.\d{3}\.\d{3}\.\d{4})(?:\d+\.)?\d(?:\.\d+){2,}"  # a version
)
_LOCAL_NUMBER_FORM = re.compile(
    r"\d{8}|(?:\d )?\d{3,4}[ -]\d{4}(?: \d)?|\d\d(?:[ -]\d\d){3}|\d{3}-\d\d-\d\d|0\d+[ /-]+\d{3}[\d -]*"
)


def mask_identifiers(cells: pl.Series) -> pl.Series:
    """Mask the email addresses, phone numbers, and card and account numbers (including IBANs) in text.

    Prices, dates, times, versions and flight numbers are kept. Names and postal addresses are not detected.

    Args:
        cells: A String series. Nulls are kept.

    Returns:
        `cells` with each character of an identifier replaced by MASK_CHARACTER, so character offsets stay valid.
    """
    if not cells.count():
        return cells
    indices = cells.str.contains(_CANDIDATE).arg_true()
    if indices.is_empty():
        return cells
    return cells.clone().scatter(indices, [mask_text(text) for text in cells.gather(indices)])


def mask_text(text: str) -> str:
    """Return `text` with its identifiers masked, as `mask_identifiers` does."""
    if _EMAIL_HINT.search(text):
        text = _EMAIL_PATTERN.sub(lambda match: _mask_match(match, True), text)
    if _IBAN_HINT.search(text):
        text = _IBAN_PATTERN.sub(lambda match: _mask_match(match, _is_iban(match[0])), text)
    return _NUMBER_PATTERN.sub(lambda match: _mask_match(match, _is_identifier_number(match)), text)


def _mask_match(match: re.Match[str], is_identifier: bool) -> str:
    return MASK_CHARACTER * len(match[0]) if is_identifier else match[0]


def _is_iban(candidate: str) -> bool:
    """Test the digit count and not the checksum, since a mistyped IBAN is still personal data."""
    return sum(map(str.isdecimal, candidate)) >= _MIN_IBAN_DIGITS


def _is_identifier_number(match: re.Match[str]) -> bool:
    """Return whether a match of _NUMBER_PATTERN is a phone, card or account number, by its form and its context."""
    if len(match["number"] or "") < _MIN_DIGITS:
        return False
    number = re.sub(f"[{_DASHES}]", "-", unicodedata.normalize("NFKC", match[0]))
    groups = re.findall(r"\d+", number)
    digit_count = sum(map(len, groups))
    if digit_count < _MIN_DIGITS:
        return False
    prefix = match.string[max(match.start() - _CONTEXT_LENGTH, 0) : match.start()]
    if _IDENTIFIER_LABEL.search(prefix) and not re.fullmatch(rf"{_YEAR}\D+{_YEAR}", number):
        return True
    has_currency = _CURRENCY_BEFORE.search(prefix) or _CURRENCY_AFTER.match(match.string, match.end())
    if has_currency and all(map(_is_amount, re.split(" ?[-/] ?", number.lstrip("+")))):
        return False
    if number.lstrip("(").startswith("+"):
        return True
    if _NON_IDENTIFIER_FORM.fullmatch(number):
        return False
    is_list = max(map(len, groups)) <= 4 and len(set(map(len, groups))) == 1 and digit_count < 16
    if _OTHER_LABEL.search(prefix) and (is_list or re.fullmatch(r"[1-9]\d*(?:\.\d+)+", number)):
        return False
    if digit_count < _MIN_NATIONAL_DIGITS:
        is_flight_number = re.search(r"\b[A-Z]{2}$", prefix) and len(groups) > 1
        return not is_flight_number and (number.startswith("(") or bool(_LOCAL_NUMBER_FORM.fullmatch(number)))
    # Short groups are a list of scores or counts, unless they are the digit pairs of a phone number.
    return max(map(len, groups)) > 2 or ("/" not in number and all(len(group) == 2 for group in groups[1:]))


def _is_amount(number: str) -> bool:
    return bool(_AMOUNT.fullmatch(number) or re.fullmatch(rf"[1-9]\d{{0,{_MAX_PRICE_DIGITS - 1}}}(?:\.\d\d)?", number))
