import html
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectra.text.canonical_forms import normalize_tokens
from aspectra.text.characters import CHARACTER_TABLE
from aspectra.text.rules import RULES_BY_VERSION
from aspectra.text.tokenizer import flatten_tokens, has_words, tokenize
from aspectra.text.vocabulary import UNKNOWN_SYMBOL, UNKNOWN_WORD, Vocabulary

reference = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("reference.py"))))

# Parts of every rule, and their near misses.
SPACED_FRAGMENTS = """
a b n t s d p re ve ll m I İ Σ ΑΣ é e\u0301 \u0345 ß ẞ ǅ ﬁ \u1c89 \U0001ccd6 服 不 过 ， 。 … 1 23 ² ½ $
' ’ ´ ` ‘ . . . , ; : - - -- ( ) / @ _ % + = # ? ! < > " & &amp; &#39; &eacute; &#x130; <b> <br>
http:// https:// www. .com .org .net/ .co.uk .io/ a@b.c etc etc. min. no. No. ca. St. approx. mr mrs. e.g.
ℹ Ⓜ ™ 😀 🏽 \u200d \ufe0f \ufeff 🇫 🇷 ▪ • | and the however but sin embargo do nt cannot can won ooo N/A na
"""
SEPARATORS = ["\0", "\x1c", "\n", "\r\n", "\t", "\u00a0", "\u2028", " and the ", " however ", *[" "] * 12]
FRAGMENTS = [*SPACED_FRAGMENTS.split(), *SEPARATORS, "a" * 15]
CELLS = st.none() | st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=12).map("".join)


def create_vocabulary(tokens, version):
    tokens = list(dict.fromkeys([*RULES_BY_VERSION[version].reserved_tokens, *tokens]))
    return Vocabulary(tokens, [1] * len(tokens), version)


def assert_encoding_matches_reference(cells, version):
    """Compare tokens, ids, spans and boundaries. The vocabulary lacks a third of the tokens."""
    cell_triples = reference.find_tokens(cells, version)
    series = pl.Series(cells, dtype=pl.String)
    assert tokenize(series, version).to_list() == [[token for token, *_ in triples] for triples in cell_triples]
    assert has_words(series.to_frame()).tolist() == list(map(bool, cell_triples))

    raw_tokens = sorted({token for triples in cell_triples for token, *_ in triples})
    forms = dict(zip(raw_tokens, reference.canonicalize_tokens(raw_tokens, version), strict=True))
    stems = {token: form.removesuffix("n't") if version == 2 else form for token, form in forms.items()}
    vocabulary = create_vocabulary([stem for index, stem in enumerate(stems.values()) if index % 3], version)
    token_list = vocabulary.tokens.to_list()
    id_by_token = {token: token_id for token_id, token in enumerate(token_list)}
    is_word = pl.Series(stems.values(), dtype=pl.String).str.contains(reference.WORD)
    unknown_ids = dict(zip(stems, np.where(is_word, UNKNOWN_WORD, UNKNOWN_SYMBOL), strict=True))

    corpus, spans = vocabulary.encode_with_spans(series.to_frame())
    actual = np.column_stack([corpus.ids, spans.starts, spans.ends])
    for row, triples in enumerate(cell_triples):
        expected = []
        for token, start, end in triples:
            token_id = id_by_token.get(token) or id_by_token.get(stems[token]) or unknown_ids[token]
            if token not in id_by_token and stems[token] != forms[token]:
                expected += [[token_id, start, end - 3], [id_by_token["not"], end - 3, end]]
            else:
                expected.append([token_id, start, end])
        positions = slice(*corpus.offsets[row : row + 2])
        assert actual[positions].tolist() == expected, cells[row]
        ids = corpus.ids[positions]
        levels = reference.find_boundaries([token_list[token_id] for token_id in ids], vocabulary.is_word[ids], version)
        assert corpus.boundaries[positions].tolist() == levels, cells[row]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Didn’t SLEEP, paid $1,200.50!", ["didn't", "sleep", ",", "paid", "$", "1,200.50", "!"]),
        ("Cafe\u0301 caf&eacute; caf&#233; CAFÉ", ["café"] * 4),
        ("B&amp;B<br />Good", ["b", "&", "b", "\n", "good"]),
        ("price <b and c> quality", ["price", "<", "b", "and", "c", ">", "quality"]),
        ("服务很好 wifi", ["服", "务", "很", "好", "wifi"]),
        ("कमरा अच्छा", ["कमरा", "अच्छा"]),
        ("nice👍🏽❤️", ["nice", "👍", "❤"]),
        ("İyi oda", ["iyi", "oda"]),
        ("Mr. Smith at 5 p.m. today", ["mr.", "smith", "at", "5", "p.m.", "today"]),
        (None, []),
        (" n/a ", []),
        ("... !", []),
    ],
)
def test_version_1_returns_expected_tokens(text, expected):
    tokens = flatten_tokens(tokenize(pl.Series([text], dtype=pl.String), 1))
    assert normalize_tokens(tokens.to_list()) == expected


@given(st.lists(CELLS, min_size=1, max_size=4), st.sampled_from([1, 2]))
def test_any_text_is_encoded_as_by_the_reference(cells, version):
    assert_encoding_matches_reference(cells, version)


@pytest.mark.parametrize("version", [1, 2])
def test_combinations_of_rules_are_encoded_as_by_the_reference(version):
    random = Random(version)
    cells = ["".join(random.choices(FRAGMENTS, k=random.randint(0, 14))) for _ in range(10_000)]
    cells += [" ".join(random.choices(["room", ",", "and", "the", "but", "!"], [99, 5, 5, 5, 5, 1], k=300))] * 2
    cells += [f"{'a' * length}{suffix}" for length in range(28, 45) for suffix in (".com/a", "@b.org", "-a.org")]
    assert_encoding_matches_reference(cells, version)


def test_characters_of_every_plane_are_tokenized_as_by_the_reference():
    code_points = [*range(0x3100), *range(0x3100, 0xD800, 7), *range(0xE000, 0x20000, 7), 0xE0067, sys.maxunicode]
    cells = [f"{character} aΣ{character} 1{character} !{character}" for character in map(chr, code_points)]
    expected = [[token for token, *_ in triples] for triples in reference.find_tokens(cells, 2)]
    assert tokenize(pl.Series(cells)).to_list() == expected


def test_threads_that_meet_new_characters_get_the_same_tokens():
    cells = [pl.Series([f"Ab {chr(code_point) * 2}." for code_point in range(page, 0xD000, 5000)]) for page in range(8)]
    expected = [tokenize(series).to_list() for series in cells]
    CHARACTER_TABLE[:] = 0
    with ThreadPoolExecutor(8) as executor:
        assert [tokens.to_list() for tokens in executor.map(tokenize, cells)] == expected


def test_span_includes_html_entity_within_word():
    cell = "  A caf&eacute; <i>here</i>"
    _, spans = create_vocabulary([], 2).encode_with_spans(pl.DataFrame({"text": [cell]}))
    words = [html.unescape(cell[start:end]) for start, end in zip(spans.starts, spans.ends, strict=True)]
    assert words == ["A", "café", "here"]
