import polars as pl
import pytest

from aspectra.text.vocabulary import Vocabulary


@pytest.fixture(scope="session")
def encode_columns():
    """A function from text columns, as keyword arguments, to a vocabulary of all their tokens and their corpus."""

    def encode(**columns):
        texts = pl.DataFrame(columns)
        # The numbers make the copies distinct, so that every token is in enough reviews.
        copies = [texts.with_columns(number=pl.lit(str(number))) for number in (9001, 9002, 9003)]
        vocabulary = Vocabulary.from_texts(pl.concat(copies))
        return vocabulary, vocabulary.encode(texts)

    return encode
