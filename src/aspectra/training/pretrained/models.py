"""The interface through which training uses the pretrained models."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp

from aspectra.arrays import l2_normalize
from aspectra.training.pretrained.catalog import ModelSet, get_model_set
from aspectra.training.pretrained.files import ModelFiles, find_model
from aspectra.training.pretrained.symbols import describe_word
from aspectra.training.pretrained.transformer import CachedTransformer

if TYPE_CHECKING:
    import torch

_WORD_START = "▁"  # SentencePiece's marker


class PretrainedModels:
    """An entailment model, a sentence encoder and static word vectors. Each is loaded when it is first needed.

    The methods that take a `stage` report their progress under that name and cache their outputs on disk. They raise
    AspectraError if the cache cannot be used, and CancelledError if the progress callback asks to stop.

    Attributes:
        name: "english" or "multilingual".
        languages: The ISO 639-1 codes of the languages that the models understand.
        model_names: The models' names on the Hugging Face hub.
    """

    def __init__(self, model_set: ModelSet, files: Sequence[ModelFiles], device: "torch.device") -> None:
        self.name = model_set.name
        self.languages = model_set.languages
        self.model_names = tuple(model.name for model in model_set.models)
        entailment_files, sentence_files, self._static_files = files
        self._entailment_files = entailment_files
        labels = entailment_files.read_json("config.json")["id2label"]
        ranks = {"entailment": -1, "contradiction": 1}
        self._class_order = np.argsort([ranks.get(labels[str(index)].lower(), 0) for index in range(len(labels))])
        self._entailment = CachedTransformer(entailment_files, device, model_set.entailment.quantization, len(labels))
        vector_size = sentence_files.read_json("config.json")["hidden_size"]
        self._encoder = CachedTransformer(sentence_files, device, model_set.sentence.quantization, vector_size)

    def predict_entailment_logits(self, premises: Sequence[str], hypotheses: Sequence[str], stage: str) -> np.ndarray:
        """Return (pairs, classes) float32 logits: entailment first, and contradiction or "not entailment" last."""
        return self._entailment.predict(list(zip(premises, hypotheses, strict=True)), stage)[:, self._class_order]

    def score_entailment(self, premises: Sequence[str], hypotheses: Sequence[str], stage: str) -> np.ndarray:
        """Return (pairs,) float32 log-odds that each premise entails its hypothesis."""
        logits = self.predict_entailment_logits(premises, hypotheses, stage)
        return logits[:, 0] - logsumexp(logits[:, 1:], axis=1)

    def embed_texts(self, texts: Sequence[str], stage: str) -> np.ndarray:
        """Return (texts, dimensions) float32 sentence vectors of unit length."""
        return l2_normalize(self._encoder.predict([(text,) for text in texts], stage))

    def embed_words(self, words: Sequence[str]) -> np.ndarray:
        """Return (words, dimensions) float32 sums of the static vectors of each word's subwords.

        An unknown subword adds nothing. An emoji or emoticon has the vector of its name.
        """
        return _sum_subword_vectors(words, self._static_files)

    def embed_word_forms(self, words: Sequence[str]) -> np.ndarray:
        """As `embed_words`, from the entailment model's input vectors, which also know tone and part of speech."""
        return _sum_subword_vectors(words, self._entailment_files)

    def split_words(self, texts: Sequence[str]) -> list[list[str]]:
        """Split each of `texts` into the static model's subwords, which serve as words where there are no spaces."""
        tokenizer = self._static_files.load_tokenizer()
        encodings = tokenizer.encode_batch(list(texts), add_special_tokens=False)
        return [
            [
                text[slice(*span)]
                for span, token in zip(encoding.offsets, encoding.tokens, strict=True)
                if token != _WORD_START
            ]
            for text, encoding in zip(texts, encodings, strict=True)
        ]

    def compute_word_features(self, words: Sequence[str]) -> np.ndarray:
        """Return each word's static vector, which knows its topic, beside the entailment model's, which knows its tone.

        Both parts are centered, and then have unit length.
        """
        parts = [_sum_subword_vectors(words, files) for files in (self._static_files, self._entailment_files)]
        return np.hstack([l2_normalize(vectors - vectors.mean(0)) for vectors in map(l2_normalize, parts)])

    def list_words(self) -> list[str]:
        """Return the whole lowercase alphabetic words that have a static vector of their own, most frequent first."""
        vocabulary = self._static_files.read_json("tokenizer.json")["model"]["vocab"]
        if isinstance(vocabulary, dict):  # WordPiece: ids follow frequency, except that the alphabet comes first
            tokens = sorted(vocabulary, key=lambda token: (len(token) == 1, vocabulary[token]))
        else:  # Unigram: each subword with its log-probability
            entries = sorted(vocabulary, key=lambda entry: -entry[1])
            tokens = [token[1:] for token, _ in entries if token.startswith(_WORD_START)]
        return [token for token in tokens if token.isalpha() and token == token.lower()]


def load_pretrained_models(language: str, device: "torch.device") -> PretrainedModels:
    """Find the models for a language, and download them if they are missing.

    Args:
        language: An ISO 639-1 code. "en" gives the English models, and any other the multilingual ones.
        device: On a CUDA device the models run in PyTorch. Otherwise they run on the CPU with int8 weights.

    Raises:
        AspectraError: The models cannot be obtained.
    """
    model_set = get_model_set(language)
    return PretrainedModels(model_set, [find_model(model, language) for model in model_set.models], device)


def _sum_subword_vectors(words: Sequence[str], files: ModelFiles) -> np.ndarray:
    # The multilingual tokenizers take several hundred megabytes, so they are not kept.
    tokenizer = files.load_tokenizer()
    names = ("embeddings", "word_embeddings.weight")
    table = next(weight for name, weight in files.map_weights().items() if name.endswith(names))
    ignored_ids = {tokenizer.token_to_id(token) for token in ("[UNK]", _WORD_START)}
    vectors = np.zeros((len(words), table.shape[1]), np.float32)
    for row, word in enumerate(words):
        ids = tokenizer.encode(describe_word(word), add_special_tokens=False).ids
        vectors[row] = table[[token_id for token_id in ids if token_id not in ignored_ids]].sum(axis=0)
    return vectors
