"""Words for emoji and emoticons, which the pretrained models do not understand even where they have a token."""

import re

import emoji

_EYES = r"[:;=]['’]?[-^]?"
_EMOTICON_MEANINGS = {
    re.compile(rf"{_EYES}[)\]]+|\(-?:|\^[_.-]?\^"): "happy smile",
    re.compile(rf"(?:{_EYES}|x)d+"): "happy laugh",
    re.compile(rf"{_EYES}p+"): "playful",
    re.compile(rf">?{_EYES}[(\[]+|\)-?:|t_t"): "sad unhappy",
    re.compile(rf"{_EYES}[/\\|]|-_+-"): "annoyed",
    re.compile(rf"{_EYES}o"): "surprised",
    re.compile(r"<3+"): "love",
    re.compile(r"</3+"): "heartbroken",
}
# For the emoji whose names describe the picture and not the feeling.
_EMOJI_MEANINGS = {
    re.compile(r"(?!broken|anatomical)\w+ hearts?|heart suit"): "love it",
    re.compile(r"OK hand|hundred points|clapping hands"): "excellent",
    re.compile(r"(?:angry|enraged) face|face with symbols on mouth"): "angry and unhappy",
}
_EMOTIVE_NAME = re.compile(r"face|heart|thumbs|OK_hand|clapping|hundred|poo:|:star")
_SKIN_TONE = re.compile(r" (?:medium-)?(?:light|medium|dark) skin tone")


def replace_emoji(text: str) -> str:
    """Return `text` with each emoji replaced by its English name or meaning."""
    replaced = text if text.isascii() else emoji.replace_emoji(text, lambda symbol, _: f" {_describe_emoji(symbol)} ")
    return text if replaced == text else " ".join(replaced.split())


def describe_word(word: str) -> str:
    """Return the meaning of an emoticon, the name of an emoji, or else `word` itself."""
    return _find_meaning(word.lower(), _EMOTICON_MEANINGS) or replace_emoji(word)


def list_emotive_symbols() -> list[str]:
    """Return the common emoticons, and the emoji of faces, hands and hearts."""
    emotive_emoji = (
        symbol for symbol, entry in emoji.EMOJI_DATA.items() if len(symbol) == 1 and _EMOTIVE_NAME.search(entry["en"])
    )
    return [":)", ":-)", ":(", ":-(", ":d", ";)", "<3", *emotive_emoji]


def _describe_emoji(symbol: str) -> str:
    name = _SKIN_TONE.sub("", emoji.demojize(symbol, delimiters=("", "")).replace("_", " "))
    return _find_meaning(name, _EMOJI_MEANINGS) or name


def _find_meaning(name: str, meanings: dict[re.Pattern[str], str]) -> str | None:
    return next((meaning for pattern, meaning in meanings.items() if pattern.fullmatch(name)), None)
