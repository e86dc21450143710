"""A static sentence encoder: a text's vector is the sum of its tokens' vectors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy

from aspectra.arrays import l2_normalize
from aspectra.persistence import keys
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.text.vocabulary import UNKNOWN_SYMBOL, Vocabulary

# For a model without a distilled encoder. These were chosen by reading the themes of laptop reviews.
_STEM_CHARACTERS = 5
_STEM_WEIGHT = 1.0
_BYTE_COUNT_RANGE, _LENGTH_RANGE = (2, 7), (0.5, 1.5)
_FUNCTION_WORD_LENGTH = 0.3
_FUNCTION_WORDS = (  # noqa: SIM905
    "the and but for with from that this these those there their they them then than was were are has have had been "
    "does did will would could should can you your our its she his her who what when where which while because about "
    "after before into onto also just only even still very too much more most some such all one get got getting "
    "however although though other another within every since being here how why now"
).split()


@dataclass(frozen=True, eq=False)
class SentenceEncoder:
    """Embeds short texts so that those with one meaning are close.

    Attributes:
        vocabulary: Maps tokens to rows of `word_vectors`.
        word_vectors: (vocabulary, dimensions) float32. A vector's length is its token's weight in a sentence.
    """

    vocabulary: Vocabulary
    word_vectors: np.ndarray

    @classmethod
    def from_word_vectors(cls, vocabulary: Vocabulary, vectors: np.ndarray) -> Self:
        """Return an encoder with a row of `vectors` for each token of `vocabulary`. Punctuation is ignored."""
        is_used = vocabulary.is_word & (np.arange(len(vocabulary)) > UNKNOWN_SYMBOL)
        return cls(vocabulary, (vectors * is_used[:, None]).astype(np.float32))

    @classmethod
    def from_artifacts(cls, artifacts: ModelArtifacts) -> Self:
        """Return the distilled encoder in a rater's `artifacts`, or else one from the vectors learned from its text.

        Raises:
            AspectraError: The artifacts are damaged.
        """
        with artifacts.translate_errors():
            if keys.SENTENCE_TABLE in artifacts.arrays:
                vectors = artifacts.arrays[keys.SENTENCE_TABLE] * artifacts.arrays[keys.SENTENCE_SCALES][:, None]
            else:
                vectors = _adapt_learned_vectors(artifacts)
            return cls.from_word_vectors(artifacts.vocabulary, vectors)


def _adapt_learned_vectors(artifacts: ModelArtifacts) -> np.ndarray:
    """Return each word's skip-gram vector, drawn toward those with its stem, and with a length for its specificity."""
    tokens = artifacts.vocabulary.tokens
    directions = l2_normalize(safetensors.numpy.load(artifacts.weights)[keys.WORD_VECTORS].astype(np.float32))
    stem_indices = tokens.str.head(_STEM_CHARACTERS).rank("dense").to_numpy()
    stem_sums = np.zeros((len(tokens) + 1, directions.shape[1]), np.float32)
    np.add.at(stem_sums, stem_indices, directions)
    directions = l2_normalize(directions + _STEM_WEIGHT * l2_normalize(stem_sums)[stem_indices])
    # Skip-gram vectors do not tell how specific a word is, but longer words tend to be more so.
    lengths = np.interp(tokens.str.len_bytes().to_numpy(), _BYTE_COUNT_RANGE, _LENGTH_RANGE)
    return directions * np.where(tokens.is_in(_FUNCTION_WORDS), _FUNCTION_WORD_LENGTH, lengths)[:, None]
