"""Sentences whose clauses are labelled with mentions and polarities, as text and as network input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import polars as pl

from aspectra.arrays import compute_offsets, concatenate_ranges
from aspectra.text.corpus import CLAUSE, SENTENCE, Corpus


@dataclass(frozen=True)
class ClauseLabels:
    """Soft labels for consecutive clauses, which form whole sentences.

    Attributes:
        texts: (clauses,) each clause's text, with its closing punctuation, as an array of Python strings.
        column_indices: (clauses,) each clause's text column.
        starts_sentence: (clauses,) whether the clause is the first of its sentence.
        mentions: (clauses, aspects) the probability of a mention; NaN where it is not labelled.
        polarities: (clauses, aspects + 1, 3) the probabilities of negative, neutral and positive for each aspect, if
            it is mentioned, and last for the clause as a whole; all zero where not labelled.
    """

    texts: np.ndarray
    column_indices: np.ndarray
    starts_sentence: np.ndarray
    mentions: np.ndarray
    polarities: np.ndarray

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, clause_indices: np.ndarray) -> "ClauseLabels":
        return ClauseLabels(*(getattr(self, field.name)[clause_indices] for field in fields(self)))

    @classmethod
    def concatenate(cls, parts: Sequence["ClauseLabels"]) -> "ClauseLabels":
        """Return the clauses of all `parts`, in order."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def encode(self, encode_texts: Callable[[pl.DataFrame], Corpus]) -> "ClauseExamples":
        """Tokenize the clauses with `encode_texts`, keeping these clause boundaries whatever it would find."""
        clauses = encode_texts(pl.DataFrame({"text": self.texts.tolist()}, {"text": pl.String}))
        has_tokens = clauses.lengths > 0
        labels, lengths = self[has_tokens], clauses.lengths[has_tokens]
        sentence_indices = np.cumsum(self.starts_sentence)[has_tokens]
        starts_sentence = np.diff(sentence_indices, prepend=0) > 0
        token_offsets = compute_offsets(lengths)
        boundaries = np.zeros(len(clauses.ids), np.uint8)
        boundaries[token_offsets[:-1]] = np.where(starts_sentence, SENTENCE, CLAUSE)
        clause_offsets = np.append(np.flatnonzero(starts_sentence), len(labels))
        column_indices = np.repeat(labels.column_indices, lengths)
        sentences = Corpus(clauses.ids, column_indices, boundaries, token_offsets[clause_offsets])
        return ClauseExamples(sentences, clause_offsets, labels.mentions, labels.polarities)


@dataclass(frozen=True)
class ClauseExamples:
    """Labelled sentences as a network's input.

    Attributes:
        corpus: One review for each sentence.
        clause_offsets: (sentences + 1,) each sentence's first clause.
        mentions: As in `ClauseLabels`.
        polarities: As in `ClauseLabels`.
    """

    corpus: Corpus
    clause_offsets: np.ndarray
    mentions: np.ndarray
    polarities: np.ndarray

    def __len__(self) -> int:
        return len(self.corpus)

    def take(self, sentence_indices: np.ndarray) -> "ClauseExamples":
        """Return the sentences at `sentence_indices`, in that order."""
        starts = self.clause_offsets[sentence_indices]
        counts = self.clause_offsets[sentence_indices + 1] - starts
        clause_indices = concatenate_ranges(starts, counts)
        return ClauseExamples(
            self.corpus.take(sentence_indices),
            compute_offsets(counts),
            self.mentions[clause_indices],
            self.polarities[clause_indices],
        )

    def group_sentences(self, starts_review: np.ndarray) -> Corpus:
        """Return the corpus with each sentence joined to the one before, except where `starts_review` is true."""
        return replace(self.corpus, offsets=self.corpus.offsets[np.concatenate([[True], starts_review[1:], [True]])])
