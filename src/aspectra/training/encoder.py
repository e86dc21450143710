"""The pretrained encoder that the `transformer` network starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from aspectra.arrays import l2_normalize
from aspectra.errors import AspectraError
from aspectra.persistence.artifacts import ModelArtifacts
from aspectra.text.corpus import Corpus
from aspectra.text.subwords import SubwordTokenizer
from aspectra.text.vocabulary import Vocabulary, iter_chunks
from aspectra.training.hub import import_transformers, load_pretrained

_MAX_GRAPH_BYTES = 2_000_000_000  # an ONNX file holds under 2 GiB
# A subword's cosine with a keyword maps linearly from the first range to the second: unrelated to nearly a keyword.
_COSINE_RANGE = (0.16, 0.32)
_AFFINITY_RANGE = (0, 0.8)


@dataclass(frozen=True)
class HubEncoder:
    """A Hugging Face encoder `model` with its `tokenizer`."""

    model: Any
    tokenizer: SubwordTokenizer

    @classmethod
    def from_pretrained(cls, name: str) -> "HubEncoder":
        """Load the encoder `name` from the hub or a directory.

        Raises:
            AspectraError: It cannot be loaded, is not a BERT-style encoder, or is too large to export.
        """
        model, hub_tokenizer = load_pretrained(name, "AutoModel", "encoder")
        tokenizer = SubwordTokenizer(hub_tokenizer.backend_tokenizer.to_str()) if hub_tokenizer.is_fast else None
        if not tokenizer or len(tokenizer.special_token_ids) != 2 or model.config.is_encoder_decoder:
            raise AspectraError(
                f"{name!r} is not a BERT-style encoder with a tokenizer.json. Give `encoder` another model.",
                encoder=name,
            )
        # The embeddings are exported in float16, and the other weights in float32.
        graph_bytes = 4 * model.num_parameters() - 2 * model.get_input_embeddings().weight.numel()
        if graph_bytes > _MAX_GRAPH_BYTES:
            raise AspectraError(
                f"{name!r} takes {graph_bytes:,} bytes; the limit is {_MAX_GRAPH_BYTES:,}. "
                "Give `encoder` a smaller model.",
                encoder=name,
            )
        return cls(model, tokenizer)

    @classmethod
    def from_artifacts(cls, artifacts: ModelArtifacts) -> "HubEncoder":
        """Rebuild the encoder of a rater's `artifacts` with random weights. Nothing is downloaded.

        Raises:
            AspectraError: The stored configuration or tokenizer is invalid.
        """
        transformers = import_transformers()
        with artifacts.translate_errors():
            model_config = transformers.AutoConfig.for_model(**artifacts.encoder_config)
            model = transformers.AutoModel.from_config(model_config, trust_remote_code=False)
        assert artifacts.subword_tokenizer is not None
        return cls(model, artifacts.subword_tokenizer)

    def encode_texts(self, texts: pl.DataFrame, vocabulary: Vocabulary) -> Corpus:
        """Return the columns of `texts` as subword ids, with the clause boundaries that `vocabulary` finds."""
        return Corpus.concatenate(
            [self.tokenizer.encode(chunk, *vocabulary.encode_with_spans(chunk)) for chunk in iter_chunks(texts)]
        )

    def compute_affinity(self, aspect_keywords: Sequence[Sequence[str]]) -> np.ndarray:
        """Return (aspects, subwords) each subword's similarity to the nearest of `aspect_keywords`, in any language."""
        embeddings = self.model.get_input_embeddings().weight.detach().float().cpu().numpy()
        embeddings = np.pad(l2_normalize(embeddings - embeddings.mean(0)), ((1, 0), (0, 0)))  # id 0 is padding
        cosines = np.zeros((len(aspect_keywords), len(embeddings)), np.float32)
        for aspect_cosines, keywords in zip(cosines, aspect_keywords, strict=True):
            for subword_ids, lengths in map(self.tokenizer.split_word, keywords):
                # Weighted by squared length, because a word's stem is more informative than its suffixes.
                keyword_vector = l2_normalize(lengths.astype(np.float32) ** 2 @ embeddings[subword_ids])
                np.maximum(aspect_cosines, embeddings @ keyword_vector, out=aspect_cosines)
        return np.interp(cosines, _COSINE_RANGE, _AFFINITY_RANGE).astype(np.float32)
