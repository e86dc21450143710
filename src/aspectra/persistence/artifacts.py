"""A trained model in memory, independent of any directory."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import safetensors.numpy

from aspectra.errors import AspectraError
from aspectra.persistence import keys
from aspectra.schema.manifest import Manifest
from aspectra.text.keyword_index import KeywordIndex
from aspectra.text.ngrams import NgramVocabulary
from aspectra.text.subwords import SubwordTokenizer
from aspectra.text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class ModelArtifacts:
    """Everything needed to run, save or further train a model.

    The components are held serialized. Each is verified against its checksum and parsed on first use, so rating spends
    no such time on the training weights or the vector model. The properties raise AspectraError for damaged content.

    Attributes:
        manifest: The model's metadata, with the checksums of `files`.
        files: The content of each file other than the manifest, by file name.
        vectors: A rater's vector model; None in a vector model.
        name: How error messages refer to the model.
        directory: The absolute path that the model was loaded from, if any. It is never read again.
    """

    manifest: Manifest
    files: Mapping[str, bytes] = field(repr=False)
    vectors: "ModelArtifacts | None" = None
    name: str = "in memory"
    directory: Path | None = None

    @classmethod
    def from_components(
        cls,
        manifest: Manifest,
        *,
        vocabulary: Vocabulary,
        arrays: Mapping[str, np.ndarray],
        graph: bytes,
        weights: bytes,
        tokenizer_definition: str | None = None,
        encoder_config: str | None = None,
        vectors: "ModelArtifacts | None" = None,
    ) -> Self:
        """Serialize the results of training.

        Args:
            manifest: The model's metadata. Its `checksums` and `tokenizer_version` are replaced.
            vocabulary: The model's tokens.
            arrays: The arrays that inference uses besides the graph, by stored key.
            graph: The serialized ONNX graph, without external data.
            weights: The network's weights in safetensors format, for further training.
            tokenizer_definition: The `tokenizer.json` of a pretrained encoder.
            encoder_config: The configuration of a pretrained encoder, as JSON.
            vectors: The vector model of a rater.

        Returns:
            Artifacts that behave exactly as they will after saving and loading.

        Raises:
            ValueError: The optional components are not those that `manifest` requires.
        """
        stored_vocabulary = {keys.TOKENS: vocabulary.tokens.to_list(), keys.TOKEN_COUNTS: vocabulary.counts.tolist()}
        files = {
            keys.VOCABULARY_FILE: json.dumps(stored_vocabulary, ensure_ascii=False, separators=(",", ":")).encode(),
            keys.ARRAYS_FILE: safetensors.numpy.save({key: np.ascontiguousarray(arrays[key]) for key in arrays}),
            keys.WEIGHTS_FILE: weights,
            keys.GRAPH_FILE: graph,
        }
        if tokenizer_definition is not None:
            files[keys.TOKENIZER_FILE] = tokenizer_definition.encode()
        if encoder_config is not None:
            files[keys.ENCODER_CONFIG_FILE] = encoder_config.encode()
        if tuple(files) != get_file_names(manifest):
            raise ValueError(f"`manifest` requires the files {get_file_names(manifest)}, not {tuple(files)}.")
        if (vectors is None) != (manifest.rating is None):
            raise ValueError("`vectors` must be given if and only if `manifest.rating` is set.")
        if manifest.tokenizer_version != vocabulary.tokenizer_version:
            manifest = manifest.model_copy(update={"tokenizer_version": vocabulary.tokenizer_version})
        checksums = {file_name: zlib.crc32(content) for file_name, content in files.items()}
        return cls(manifest.model_copy(update={"checksums": checksums}), files, vectors)

    def with_manifest(self, manifest: Manifest) -> Self:
        """Return a copy with this `manifest`, keeping the files and their checksums."""
        return replace(self, manifest=manifest.model_copy(update={"checksums": self.manifest.checksums}))

    @property
    def graph(self) -> bytes:
        """The serialized ONNX graph."""
        return self.get_file(keys.GRAPH_FILE)

    @property
    def weights(self) -> bytes:
        """The network's weights in safetensors format."""
        return self.get_file(keys.WEIGHTS_FILE)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The model's tokens."""
        with self.translate_errors():
            stored_vocabulary = json.loads(self.get_file(keys.VOCABULARY_FILE))
            return Vocabulary(
                stored_vocabulary[keys.TOKENS], stored_vocabulary[keys.TOKEN_COUNTS], self.manifest.tokenizer_version
            )

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """The arrays that inference uses besides the graph, by stored key."""
        with self.translate_errors():
            return safetensors.numpy.load(self.get_file(keys.ARRAYS_FILE))

    @cached_property
    def keyword_index(self) -> KeywordIndex:
        """A rater's affinities of tokens and phrases to aspects."""
        with self.translate_errors():
            return KeywordIndex(self.arrays[keys.AFFINITY], self.arrays[keys.PHRASES])

    @cached_property
    def ngrams(self) -> NgramVocabulary | None:
        """The n-grams of an `ngram` model; None for other networks."""
        if keys.NGRAM_KEYS not in self.arrays:
            return None
        with self.translate_errors():
            return NgramVocabulary(self.arrays[keys.NGRAM_KEYS], self.arrays[keys.NGRAM_FREQUENCIES])

    @cached_property
    def subword_tokenizer(self) -> SubwordTokenizer | None:
        """The pretrained encoder's tokenizer; None without an encoder."""
        if not self.manifest.uses_subwords:
            return None
        with self.translate_errors():
            return SubwordTokenizer(self.get_file(keys.TOKENIZER_FILE).decode())

    @property
    def encoder_config(self) -> dict[str, Any]:
        """The configuration of the pretrained encoder, which the model must have."""
        with self.translate_errors():
            return json.loads(self.get_file(keys.ENCODER_CONFIG_FILE))

    def get_file(self, file_name: str) -> bytes:
        """Return the content of `file_name`.

        Raises:
            AspectraError: The content does not match its checksum in the manifest.
        """
        content = self.files[file_name]
        if zlib.crc32(content) != self.manifest.checksums.get(file_name):
            raise create_damage_error(self.name, f"{file_name} does not match its checksum")
        return content

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Convert any exception in the block, which uses the model's content, into an AspectraError.

        Checksums detect corruption, but not invalid files whose checksums were updated to match.
        """
        try:
            yield
        except (AspectraError, MemoryError):
            raise
        except (Exception, pl.exceptions.PanicException) as error:  # the libraries share no narrower base class
            reason = str(error).partition("\n")[0][:200]
            fault = f"its files are inconsistent ({type(error).__name__}: {reason})"
            raise create_damage_error(self.name, fault) from error

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the fields without the cached properties."""
        return type(self), tuple(getattr(self, attribute.name) for attribute in fields(self))


def get_file_names(manifest: Manifest) -> tuple[str, ...]:
    """Return the names of the files that a model with this `manifest` has besides the manifest."""
    return keys.COMMON_FILES + keys.ENCODER_FILES if manifest.uses_subwords else keys.COMMON_FILES


def create_damage_error(model_name: str, fault: str) -> AspectraError:
    """Return the error for the model `model_name`, whose files have this `fault`."""
    return AspectraError(f"The model {model_name} is damaged: {fault}. Copy it again, or train it again.")
