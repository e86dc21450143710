import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectra.errors import AspectraError
from aspectra.inference.ood import OodDetector
from aspectra.schema.manifest import OodStatistics
from aspectra.text.clauses import extract_clause_texts
from aspectra.text.corpus import CLAUSE, SENTENCE
from aspectra.text.rules import RULES_BY_VERSION
from aspectra.text.segmentation import MAX_SENTENCE_TOKENS
from aspectra.text.vocabulary import MAX_REVIEW_BYTES, UNKNOWN_WORD, Vocabulary

FRAGMENTS = ["Room", "and", "the", "however", "wasn't", "dont", "etc.", ",", ".", "-", ":)", "a@b.org", "不", "过"]
CELLS = st.lists(st.sampled_from(FRAGMENTS), max_size=6).map(" ".join)


def create_empty_vocabulary(version):
    tokens = RULES_BY_VERSION[version].reserved_tokens
    return Vocabulary(tokens, [0] * len(tokens), version)


def split_clauses(text, version=2):
    texts = pl.DataFrame({"text": [text]})
    return extract_clause_texts(texts, *create_empty_vocabulary(version).encode_with_spans(texts))


def decode_segments(vocabulary, corpus, level):
    return [" ".join(vocabulary.tokens.gather(ids)) for ids in np.split(corpus.ids, corpus.find_starts(level)[1:])]


def test_encode_segments_sentences_and_clauses(encode_columns):
    vocabulary, corpus = encode_columns(text=["Lovely staff, tiny room but clean!!! 好。很好"])
    sentences, clauses = (decode_segments(vocabulary, corpus, level) for level in (SENTENCE, CLAUSE))
    assert sentences == ["lovely staff , tiny room but clean ! ! !", "好 。", "很 好"]
    assert clauses[:3] == ["lovely staff ,", "tiny room", "but clean ! ! !"]


def test_each_column_starts_a_sentence_and_sets_column_indices(encode_columns):
    vocabulary, corpus = encode_columns(pros=["good pay", None], cons=["long hours", "pay"])
    assert decode_segments(vocabulary, corpus, SENTENCE) == ["good pay", "long hours", "pay"]
    assert corpus.column_indices.tolist() == [0, 0, 1, 1, 1]


def test_long_sentence_is_split_without_truncation(encode_columns):
    _, corpus = encode_columns(text=["word " * 20_000])
    assert corpus.lengths.tolist() == [20_000]
    assert corpus.split(SENTENCE).lengths.max() == MAX_SENTENCE_TOKENS


def test_oversized_review_raises(encode_columns):
    with pytest.raises(AspectraError, match="the limit is 5,000,000"):
        encode_columns(text=["x" * (MAX_REVIEW_BYTES + 1)])


def test_extended_vocabulary_preserves_base_ids(encode_columns):
    base, _ = encode_columns(text=["bed bath"])
    extended = Vocabulary.from_texts(pl.DataFrame({"text": ["pool bath once", "pool", "pool pool"]}), base=base)
    assert extended.tokens.to_list() == [*base.tokens, "pool"]
    assert extended.lookup(pl.Series(["once"])).tolist() == [UNKNOWN_WORD]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("wasn't wasn’t WASN'T wasn&#39;t wasn`t wasnt was not", "was not " * 7),
        ("don't dont can't cannot won't ain't", "do not do not can not can not will not is not"),
        ("Don won an orthodontist", "don won an orthodontist"),
        ("it's we’re I've l'hôtel 'so'", "it 's we 're i 've l ' hôtel ' so '"),
        (
            "see https://example.org/good-food?a=1, example.org/food or a.b@example.org.",
            "see <word> , <word> or <word> .",
        ),
        ("booking.com and/or 4/5", "booking.com and / or 4 / 5"),
        ("gooood :-))) :( 👨\u200d👩\u200d👧 👍🏽 🇫🇷", "good :) :( 👨\u200d👩\u200d👧 👍 🇫🇷"),
        ("'=Rude", "= rude"),
    ],
)
def test_encode_returns_canonical_tokens(encode_columns, text, expected):
    vocabulary, corpus = encode_columns(text=[text])
    assert vocabulary.tokens.gather(corpus.ids).to_list() == expected.split()


@pytest.mark.parametrize(
    "expected",
    [
        ["Tiny room -", "check-in was slow |", "Verdict:", "fine •", "quiet"],
        ["It cost approx. 20 at 5:30 e.g. in No. 4 after 10 min. of waiting"],
        ["We waited 10 min.", "No.", "Towels etc.", "Fine"],
        ["However, it was clean"],
        ["It was small however."],
        ["Tea and cake", "and the view", "and we left"],
        ["Good", "except the noise"],
        ["Limpio", "pero caro.", "Sin embargo, volveré sin duda"],
        ["Propre", "mais le lit est dur"],
        ["O quarto mais caro"],
        ["环境很好", "不过不便宜"],
        ["See www.example.org/a.b,c today"],
    ],
    ids=" ".join,
)
def test_clause_boundaries(expected):
    assert split_clauses(" ".join(expected)) == expected


def test_period_without_space_ends_a_sentence():
    assert split_clauses("It was awful.The <b>crew</b>  left") == ["It was awful.", "The crew left"]


def test_version_1_keeps_its_boundaries():
    clauses = split_clauses("However, a - b: c and the d approx. 2 except e", version=1)
    assert clauses == ["However,", "a - b: c and the d approx.", "2 except e"]


@given(st.lists(CELLS, min_size=1, max_size=4))
def test_encoding_of_a_review_is_independent_of_its_batch(cells):
    vocabulary, texts = create_empty_vocabulary(2), pl.DataFrame({"text": cells})
    corpus, spans = vocabulary.encode_with_spans(texts)
    for row, cell in enumerate(cells):
        positions, expected = corpus.get_token_positions(np.array([row])), vocabulary.encode(texts[row])
        assert corpus.ids[positions].tolist() == expected.ids.tolist()
        assert corpus.boundaries[positions].tolist() == expected.boundaries.tolist()
        offsets = [*np.column_stack([spans.starts[positions], spans.ends[positions]]).ravel(), len(cell)]
        assert offsets == sorted(offsets)


def test_extended_vocabulary_keeps_base_version():
    texts = pl.DataFrame({"text": ["wasn't a", "wasn't b", "wasn't c"]})
    extended = Vocabulary.from_texts(texts, base=create_empty_vocabulary(1))
    assert (extended.tokenizer_version, extended.tokens[-1]) == (1, "wasn't")


def test_with_tokens_appends_only_new_canonical_tokens(encode_columns):
    base, _ = encode_columns(text=["bed"])
    extended = base.with_tokens(["sauna", "bed", "Pool", "##ing", "dont", "sooo", "a b", "", "sauna", "$", "'re"])
    assert extended.tokens.to_list() == [*base.tokens, "sauna", "$", "'re"]
    assert extended.counts.tolist() == [*base.counts, 0, 0, 0]


def test_words_with_count_zero_are_out_of_distribution(encode_columns):
    vocabulary = encode_columns(text=["soft bed"])[0].with_tokens(["sauna", "pool"])
    corpus = vocabulary.encode(pl.DataFrame({"text": ["soft bed", "sauna pool"]}))
    assert OodDetector(vocabulary).detect(corpus, OodStatistics(mean=0.5, spread=1)).tolist() == [False, True]
