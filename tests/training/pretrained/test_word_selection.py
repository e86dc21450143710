import polars as pl

from aspectra.training.pretrained import word_selection
from aspectra.training.pretrained.word_selection import select_words

TEXTS = pl.DataFrame({"title": ["Ración pequeña", None], "body": ["La habitación", "La atención y la ubicación"]})


def test_words_with_letters_that_the_text_lacks_are_left_out():
    words = select_words(["with", "größe", "комната", "niño"], TEXTS)
    assert words[:2] == ["with", "niño"]
    assert "😀" in words
    assert not {"größe", "комната"} & set(words)


def test_past_the_limit_words_that_resemble_the_text_outrank_more_frequent_ones(monkeypatch):
    monkeypatch.setattr(word_selection, "_MAX_WORD_COUNT", 2)
    words = select_words(["through", "schlecht", "which", "estación", "decoración"], TEXTS)
    assert {word for word in words if word.isalpha() and len(word) > 4} == {"estación", "decoración"}
