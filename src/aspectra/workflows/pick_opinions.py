"""Select the sentences whose opinions are most worth checking."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from aspectra.arrays import l2_normalize
from aspectra.data import Source, open_table
from aspectra.data.opinion_labels import OpinionLabels, read_opinion_labels
from aspectra.errors import AspectraError, require_extra
from aspectra.inference.model import ColumnNames
from aspectra.inference.rater import Rater
from aspectra.progress import ProgressCallback, report_warning, set_callback, track_stage
from aspectra.schema.opinions import POLARITY_NAMES
from aspectra.text.bags import count_tokens
from aspectra.text.corpus import SENTENCE
from aspectra.text.tokenizer import extract_clean_substrings
from aspectra.text.vocabulary import Vocabulary, flatten_cells, iter_chunks
from aspectra.workflows.correct import check_opinion_head
from aspectra.workflows.evaluate_opinions import predict_opinions
from aspectra.workflows.pick import check_pick_options
from aspectra.workflows.training_context import start_training

# The most uncertain sentences of a much larger pool are outliers, such as lists without punctuation.
_CANDIDATES_PER_SENTENCE = 15
_CANDIDATE_RANGE = (3000, 30_000)
_MAX_SENTENCE_TOKENS = 80  # a longer one takes too long to check
_CHUNK_BYTES = 300_000


def pick_opinions(
    rater: Rater,
    reviews: Source,
    count: int = 200,
    text: ColumnNames = None,
    *,
    exclude: Source | OpinionLabels | None = None,
    seed: int = 0,
    callback: ProgressCallback | None = None,
) -> pl.DataFrame:
    """Select distinct sentences to label, among those on which the model is unsure, and fill in its guesses.

    Args:
        rater: The model to improve. The sentences that it has learned from people's labels are skipped.
        reviews: A path, a list of texts or of records, or a Polars, pandas or Arrow table.
        count: The number of sentences to select, from 1 to 10,000.
        text: The text columns, if they differ from the model's.
        exclude: Sentences to skip, as a list of texts or as opinion labels.
        seed: The seed of the sampling.
        callback: Receives progress and messages, and can cancel.

    Returns:
        A table that `correct_opinions` reads: the review's `row` (from 1), the sentence's `text`, an `aspect` and a
        `polarity`. A sentence has a row for each opinion, or one with nulls. The most useful sentences come first.

    Raises:
        AspectraError: The model has no opinion head, `count` is out of range, a column is missing, no sentence is
            eligible, or the `train` extra is not installed.
        CancelledError: `callback` cancelled the workflow.
    """
    check_pick_options(count, seed)
    check_opinion_head(rater)
    with require_extra("train"):
        from aspectra.training.corrections.labels import get_learned_hashes, hash_sentences
        from aspectra.training.corrections.selection import compute_uncertainty, select_sentences
        from aspectra.training.corrections.student import Student

    with set_callback(callback), start_training(seed, None, False, [], "cpu") as context:
        table, rng, vocabulary = open_table(reviews), np.random.default_rng(seed), rater.artifacts.vocabulary
        column_names = rater.resolve_text_columns(table, text).names
        texts = table.read(column_names).get_texts(column_names)
        excluded_hashes = np.append(get_learned_hashes(rater.artifacts), hash_sentences(_read_texts(exclude)))
        candidate_count = int(np.clip(_CANDIDATES_PER_SENTENCE * count, *_CANDIDATE_RANGE))
        candidates = _sample_sentences(texts, vocabulary, excluded_hashes, candidate_count, rng)
        if candidates.is_empty():
            raise AspectraError(
                f"{table.name} has no sentence left to pick: each is labelled already, or has no words, or has over "
                f"{_MAX_SENTENCE_TOKENS} tokens."
            )
        if len(candidates) < count:
            report_warning(f"Only {len(candidates):,} sentence(s) of {table.name} are left to pick.")
        with track_stage("Picking sentences", None):
            student = Student.from_artifacts(rater.artifacts, context)
            sample = student.split_sentences(candidates["text"].to_numpy())
            clauses = student.predict_clause_labels(sample)
            uncertainty = compute_uncertainty(clauses, sample.review_indices, len(candidates))
            vectors = l2_normalize(count_tokens(candidates["text"], vocabulary) @ rater.sentence_encoder.word_vectors)
            sentences = candidates[select_sentences(vectors, uncertainty, count, rng)]
        return _build_opinion_sheet(rater, sentences)


def _read_texts(exclude: Source | OpinionLabels | None) -> Sequence[str]:
    if isinstance(exclude, OpinionLabels):
        return exclude.texts
    if exclude is None or (isinstance(exclude, list | tuple | set) and all(isinstance(text, str) for text in exclude)):
        return list(exclude or ())
    return read_opinion_labels(exclude).texts


def _sample_sentences(
    texts: pl.DataFrame, vocabulary: Vocabulary, excluded_hashes: np.ndarray, count: int, rng: np.random.Generator
) -> pl.DataFrame:
    """Return the `row` (from 1) and `text` of up to `count` distinct eligible sentences of random reviews."""
    from aspectra.training.corrections.labels import hash_sentences

    rows, first_row = rng.permutation(len(texts)), 0
    seen_hashes, records = set(excluded_hashes.tolist()), []
    for chunk in iter_chunks(texts[rows], _CHUNK_BYTES):
        corpus, spans = vocabulary.encode_with_spans(chunk)
        starts = corpus.find_starts(SENTENCE)
        ends = np.append(starts, len(corpus.ids))[1:]
        word_counts = np.append(0, np.cumsum(vocabulary.is_word[corpus.ids]))
        is_eligible = (word_counts[ends] > word_counts[starts]) & (ends - starts <= _MAX_SENTENCE_TOKENS)
        starts, ends = starts[is_eligible], ends[is_eligible]
        chunk_rows = corpus.find_review_indices(starts)
        cell_indices = chunk_rows * chunk.width + corpus.column_indices[starts]
        sentences = extract_clean_substrings(
            flatten_cells(chunk), cell_indices, spans.starts[starts], spans.ends[ends - 1]
        )
        row_numbers = (rows[first_row + chunk_rows] + 1).tolist()
        for row_number, sentence, sentence_hash in zip(
            row_numbers, sentences, hash_sentences(sentences).tolist(), strict=True
        ):
            if sentence_hash not in seen_hashes:
                seen_hashes.add(sentence_hash)
                records.append((row_number, sentence))
        first_row += len(chunk)
        if len(records) >= count:
            break
    return pl.DataFrame(records[:count], {"row": pl.Int64, "text": pl.String}, orient="row")


def _build_opinion_sheet(rater: Rater, sentences: pl.DataFrame) -> pl.DataFrame:
    """Return `sentences` with a row for each opinion that `rater` finds in them, or with a null aspect and polarity."""
    indices, aspect_indices, polarity_indices = np.nonzero(predict_opinions(rater, sentences["text"].to_list()))
    opinions = pl.DataFrame(
        {
            "index": pl.Series(indices, dtype=pl.get_index_type()),
            "aspect": pl.Series([aspect.name for aspect in rater.aspects]).gather(aspect_indices),
            "polarity": pl.Series(POLARITY_NAMES).gather(polarity_indices),
        }
    )
    return sentences.with_row_index().join(opinions, "index", how="left", maintain_order="left_right").drop("index")
