"""Vectors for reviews and their sentences."""

from collections.abc import Generator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from aspectra.arrays import sum_segments
from aspectra.data import RowBatch, Source, Table, append_columns, open_table
from aspectra.data.columns import make_unique_name
from aspectra.errors import AspectraError
from aspectra.inference.batching import iter_text_batches
from aspectra.inference.model import ColumnNames, Model
from aspectra.inference.quotes import extract_quotes
from aspectra.persistence import keys
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.text.corpus import SENTENCE, Corpus
from aspectra.text.vocabulary import UNKNOWN_SYMBOL

VECTOR_COLUMN = "vector"


class Embedder(Model):
    """Converts text to vectors, with no training on new text. Given a rater's artifacts, it uses their vector model.

    Attributes:
        dimensions: The length of a vector.
    """

    def __init__(self, artifacts: ModelArtifacts, threads: int | None = None) -> None:
        super().__init__(artifacts.vectors or artifacts, threads)
        self.dimensions: int = self.manifest.settings["dimensions"]
        self._ngrams = self.artifacts.ngrams
        self._is_known_word = self._vocabulary.is_word & (self._vocabulary.counts > 0)
        self._is_known_word[: UNKNOWN_SYMBOL + 1] = False

    def embed(self, reviews: Source, text: ColumnNames = None) -> Any:
        """Embed each review.

        Args:
            reviews: A path, a list of texts or of records, or a Polars, pandas or Arrow table.
            text: The names of the text columns. Defaults to those used in training.

        Returns:
            The table with the column `vector` added, which is null for a review without a known word. It has the type
            of `reviews`, or is a Polars table for a path or a list.

        Raises:
            AspectraError: The reviews cannot be read, or a text column is missing.
        """
        table = open_table(reviews)
        return append_columns(reviews, self.embed_columns(table, text), table)

    def embed_sentences(self, reviews: Source, text: ColumnNames = None) -> pl.DataFrame:
        """Embed each sentence. The arguments and errors are those of `embed`.

        Returns:
            A row for each sentence: its review's `row`, its `column`, `start`, `end` and `text`, and its `vector`.
        """
        return pl.concat(self.iter_sentence_vectors(open_table(reviews), text))

    def similar(self, reviews: Source, query: str, count: int = 10, text: ColumnNames = None) -> pl.DataFrame:
        """Find the reviews that are most similar to a text.

        Args:
            reviews: As in `embed`.
            query: The text to compare with.
            count: The maximum number of results.
            text: As in `embed`.

        Returns:
            Each result's `row` and cosine `similarity`, followed by its columns, in descending order of similarity.

        Raises:
            AspectraError: `query` has no known word, the reviews cannot be read, or a text column is missing.
        """
        query_vectors = self.embed_batch(pl.DataFrame({"query": [query]}))
        if query_vectors.has_nulls():
            raise AspectraError(
                f"The model knows no word of the query {query[:200]!r}. Use words that occur in the reviews."
            )
        query_direction = query_vectors.to_numpy()[0] / np.linalg.norm(query_vectors.to_numpy())
        table = open_table(reviews)
        names = self.resolve_text_columns(table, text).names
        row_column, similarity_column = (make_unique_name(name, table.columns) for name in ("row", "similarity"))
        nearest = None
        for batch in iter_text_batches(table, names, extra_columns=None):
            vectors = self.embed_batch(batch.texts).to_numpy()
            cosines = pl.Series(vectors @ query_direction / np.linalg.norm(vectors, axis=1), nan_to_null=True)
            scores = pl.DataFrame({row_column: np.arange(len(vectors)) + batch.first_row, similarity_column: cosines})
            candidates = scores.hstack(batch.rows.frame).filter(cosines.is_not_null())
            if nearest is not None:
                candidates = pl.concat([nearest, candidates])
            nearest = candidates.sort(similarity_column, descending=True, maintain_order=True).head(count)
        assert nearest is not None  # every table has at least one batch
        return nearest

    def embed_columns(self, table: Table, text: ColumnNames = None) -> pl.DataFrame:
        """Return only the column that `embed` adds to `table`. `text` is as in `embed`."""
        return pl.concat([vectors.to_frame() for _, vectors in self.embed_table(table, text)])

    def embed_table(
        self,
        table: Table,
        text: ColumnNames = None,
        *,
        extra_columns: Sequence[str] | None = (),
        stage: str | None = None,
    ) -> Generator[tuple[RowBatch, pl.Series], None, None]:
        """Embed a table of any size, batch by batch.

        Args:
            table: The reviews.
            text: As in `embed`.
            extra_columns: The columns to read besides the text. None reads all.
            stage: If given, progress in rows is reported under this name.

        Yields:
            Each batch of rows with its vectors.
        """
        names = self.resolve_text_columns(table, text).names
        for batch in iter_text_batches(table, names, extra_columns=extra_columns, stage=stage):
            yield batch.rows, self.embed_batch(batch.texts)

    def iter_sentence_vectors(
        self, table: Table, text: ColumnNames = None, *, stage: str | None = None
    ) -> Generator[pl.DataFrame, None, None]:
        """Yield the result of `embed_sentences` in frames of bounded size. The arguments are those of `embed_table`."""
        names = self.resolve_text_columns(table, text).names
        for batch in iter_text_batches(table, names, stage=stage):
            yield from self._session.map_chunks(partial(self._embed_chunk_sentences, batch.first_row), batch.texts)

    def embed_batch(self, texts: pl.DataFrame) -> pl.Series:
        """Return a vector for each row of the string columns `texts`. `.to_numpy()` gives NaN for the null rows."""
        return pl.concat(
            self._session.map_chunks(lambda chunk, _: self._embed_corpus(self._vocabulary.encode(chunk)), texts)
        )

    def _validate_artifacts(self) -> None:
        self.embed_batch(pl.DataFrame({"text": ["Good"]}))

    def _embed_chunk_sentences(self, batch_offset: int, chunk: pl.DataFrame, chunk_offset: int) -> pl.DataFrame:
        corpus, spans = self._vocabulary.encode_with_spans(chunk)
        offsets = np.append(corpus.find_starts(SENTENCE), len(corpus.ids))
        rows = pl.Series("row", corpus.find_review_indices(offsets[:-1]) + chunk_offset + batch_offset)
        quotes = extract_quotes(chunk, corpus, spans, offsets[:-1], offsets[1:])
        return rows.to_frame().hstack(quotes).hstack([self._embed_corpus(corpus.split(SENTENCE))])

    def _embed_corpus(self, corpus: Corpus) -> pl.Series:
        inputs = self._ngrams.encode_bags(corpus) if self._ngrams else corpus
        matrix = np.zeros((len(corpus), self.dimensions), np.float32)
        for batch in self._session.run_batches(inputs, [keys.VECTORS_OUTPUT]):
            matrix[batch.rows] = batch.outputs[0]
        vectors = pl.Series(VECTOR_COLUMN, matrix, pl.Array(pl.Float32, self.dimensions))
        has_known_word = sum_segments(self._is_known_word.take(corpus.ids), corpus.offsets) > 0
        if has_known_word.all():
            return vectors
        return vectors.gather(pl.Series(np.arange(len(corpus))).set(pl.Series(~has_known_word), None))
