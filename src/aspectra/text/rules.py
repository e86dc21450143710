"""The tokenization and segmentation rules of each tokenizer version.

A model stores its version, and needs exactly the tokens that it was trained on. So a released version never changes.
What counts as one token in each version is in `scanner.py`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

TOKENIZER_VERSION = 2  # of new models

# Scripts written without spaces get one token per character.
UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
UNKNOWN_WORD_TOKEN = "<word>"
NEGATION_TOKEN = "not"
SENTENCE_TERMINATORS = ("\n", ".", "!", "?", "。", "।", "؟", "۔")


@dataclass(frozen=True)
class TokenizerRules:
    """The rules of one version.

    Attributes:
        clause_terminators: Symbols after which a clause starts.
        contrast_words: Words that start a clause.
        closing_symbols: Symbols that may end a quote, besides the sentence terminators.
        clause_openers: For each word that starts a clause only before certain words, those words. If there are any,
            a contrast word before punctuation also joins a neighboring clause.
        ignores_formula_escapes: Whether the apostrophe that escapes a spreadsheet formula is ignored.
        abbreviations: Case-sensitive words whose period is ignored.
        continued_abbreviations: The same, for words that can end a sentence: their period is ignored only before a
            lowercase letter, a digit, a bracket, a comma or a semicolon.
        number_abbreviations: The same, for words whose period is ignored only before a digit.
        substitutions: Pairs that are applied in order to each normalized token: a pattern for the whole token, and a
            format string that takes its groups.
        shortens_elongations: Whether three or more equal letters then become two: "gooood" is "good".
        negation_suffix: A substituted token with this suffix is two tokens: its stem and `NEGATION_TOKEN`.
    """

    clause_terminators: tuple[str, ...]
    contrast_words: tuple[str, ...]
    closing_symbols: tuple[str, ...]
    clause_openers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    ignores_formula_escapes: bool = False
    abbreviations: tuple[str, ...] = ()
    continued_abbreviations: tuple[str, ...] = ()
    number_abbreviations: tuple[str, ...] = ()
    substitutions: tuple[tuple[re.Pattern[str], str], ...] = ()
    shortens_elongations: bool = False
    negation_suffix: str | None = None

    @property
    def reserved_tokens(self) -> tuple[str, ...]:
        """The first tokens of every vocabulary. With them, boundaries do not depend on the training text."""
        tokens = ["<pad>", UNKNOWN_WORD_TOKEN, "<sign>", *SENTENCE_TERMINATORS, *self.clause_terminators]
        tokens += self.contrast_words
        for opener, next_words in self.clause_openers.items():
            tokens += [opener, *next_words]
        if self.negation_suffix:
            tokens += [NEGATION_TOKEN, *self.closing_symbols]
        return tuple(dict.fromkeys(tokens))


_VERSION_1 = TokenizerRules(
    clause_terminators=(",", ";", "،", "–", "—"),
    contrast_words=("but", "however", "although", "whereas", "但"),
    closing_symbols=(")", "%"),
)

_VERSION_2 = TokenizerRules(
    clause_terminators=(*_VERSION_1.clause_terminators, ":", "|", "•", "●", "▪", "◦", "‣"),
    contrast_words=(
        *(*_VERSION_1.contrast_words, "except"),
        *("pero", "aunque", "excepto"),
        *("cependant", "toutefois", "néanmoins", "sauf"),
        *("aber", "jedoch", "obwohl", "sondern", "außer"),
        *("però", "tuttavia", "sebbene", "tranne"),
        *("porém", "contudo", "exceto"),
        *("maar", "hoewel", "behalve"),
    ),
    closing_symbols=(*_VERSION_1.closing_symbols, ":)", ":(", ";)"),
    clause_openers={
        "and": ("the", "our", "my", "their", "its", "it", "we", "they", "i", "he", "she", "there"),
        "sin": ("embargo",),
        # Each of these three is another word in a related language, where the listed words do not follow it.
        "mais": ("le", "la", "les", "l", "un", "une", "il", "elle", "je", "j", "nous", "on", "c", "pas", "très"),
        "ma": ("il", "lo", "la", "le", "l", "i", "un", "una", "non", "è", "molto"),
        "mas": ("os", "as", "um", "uma", "não", "é", "muito"),
        "可": ("是",),
        "不": ("过", "過"),
        "然": ("而",),
        "虽": ("然",),
        "雖": ("然",),
    },
    ignores_formula_escapes=True,
    abbreviations=("approx", "Approx", "aprox", "Aprox", "incl", "excl", "esp", "Prof", "St"),
    continued_abbreviations=("etc", "min", "mins", "max", "hr", "hrs", "appt", "dept", "lb", "lbs", "oz", "ft"),
    number_abbreviations=("no", "No", "nr", "Nr", "ca"),
    substitutions=(
        (re.compile(r"(?:https?://|www\.).+|.+[@/].*"), UNKNOWN_WORD_TOKEN),
        (re.compile(r"-+[ \t]|--+"), "–"),
        (re.compile(r"([:;])-?(?:(\))\)*|(\()\(*|([dp]))"), "{}{}{}{}"),
        (
            re.compile(
                r"(do|does|did|is|are|was|were|has|have|had|could|would|should|must|need|wo|ca|ai)nt|(ca)nnot"
                r"|([a-z]+)n[`‘]t"
            ),
            "{}{}{}n't",
        ),
        (re.compile("can't"), "cann't"),
        (re.compile("won't"), "willn't"),
        (re.compile("shan't"), "shalln't"),
        (re.compile("ain't"), "isn't"),
    ),
    shortens_elongations=True,
    negation_suffix="n't",
)

RULES_BY_VERSION = {1: _VERSION_1, 2: _VERSION_2}
