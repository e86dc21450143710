"""Subword tokenization for a pretrained encoder."""

from itertools import chain

import numpy as np
import polars as pl

from aspectra.arrays import compute_offsets
from aspectra.text.clauses import extract_clause_texts
from aspectra.text.corpus import CLAUSE, Corpus
from aspectra.text.vocabulary import TokenSpans


class SubwordTokenizer:
    """A Hugging Face tokenizer whose ids are shifted by 1, so that 0 is padding as in every other corpus.

    Attributes:
        definition: The content of a `tokenizer.json`.
        special_token_ids: The unshifted ids of the special tokens around the encoder's input, such as [CLS] and [SEP].
    """

    def __init__(self, definition: str) -> None:
        from tokenizers import Tokenizer

        self.definition = definition
        self._tokenizer = Tokenizer.from_str(definition)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self.special_token_ids: list[int] = self._tokenizer.encode("").ids
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a review is ordinary text

    def split_word(self, word: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids of the subwords of `word`, and their lengths in characters."""
        encoding = self._tokenizer.encode(f" {word}", add_special_tokens=False)
        return np.array(encoding.ids, np.int64) + 1, np.array([end - start for start, end in encoding.offsets])

    def encode(self, texts: pl.DataFrame, word_corpus: Corpus, spans: TokenSpans) -> Corpus:
        """Tokenize reviews into subwords, clause by clause.

        Args:
            texts: The text columns.
            word_corpus: `texts` as encoded by `Vocabulary.encode_with_spans`.
            spans: The token spans from the same call.

        Returns:
            A corpus of subword ids with the same reviews, sentences and clauses as `word_corpus`.
        """
        first_tokens = word_corpus.find_starts(CLAUSE)
        clause_columns = word_corpus.column_indices[first_tokens]
        clauses = extract_clause_texts(texts, word_corpus, spans)
        encodings = self._tokenizer.encode_batch_fast([f" {clause}" for clause in clauses], add_special_tokens=False)
        # A clause without subwords gets the end token, so that the clause indices stay aligned.
        clause_ids = [encoding.ids or self.special_token_ids[1:] for encoding in encodings]
        clause_lengths = np.array(list(map(len, clause_ids)), np.int64)
        clause_offsets = compute_offsets(clause_lengths)
        ids = np.fromiter(chain.from_iterable(clause_ids), np.int32, clause_offsets[-1]) + 1
        boundaries = np.zeros(len(ids), np.uint8)
        boundaries[clause_offsets[:-1]] = word_corpus.boundaries[first_tokens]
        review_offsets = clause_offsets[np.searchsorted(first_tokens, word_corpus.offsets)]
        return Corpus(ids, np.repeat(clause_columns, clause_lengths), boundaries, review_offsets)
