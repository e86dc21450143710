"""Model-labelled sentences: a pretrained sentiment classifier labels a sample when there are no overall stars."""

import re

import numpy as np
import polars as pl
import torch

from aspectra.errors import AspectraError
from aspectra.inference.quotes import extract_quotes
from aspectra.progress import track_stage
from aspectra.text.corpus import SENTENCE, Corpus
from aspectra.text.vocabulary import Vocabulary
from aspectra.training.context import TrainingContext
from aspectra.training.hub import load_pretrained
from aspectra.training.seeds import SeedKey

_SAMPLE_SIZE = 6000  # sentences
_BATCH_SIZE = 32
# Sentences have under 100 words, so only one of abnormally long words is truncated, and only for this label.
_MAX_SUBWORDS = 256
_CLASS_POLARITIES = {"neg": -1.0, "neu": 0.0, "pos": 1.0}  # by a substring of the class name


class SentimentModel:
    """A pretrained sequence classifier of sentiment.

    Args:
        name: A name on the Hugging Face hub, or a directory.

    Raises:
        AspectraError: The model cannot be loaded, or its class names do not indicate sentiment.
    """

    def __init__(self, name: str) -> None:
        self._model, self._tokenizer = load_pretrained(name, "AutoModelForSequenceClassification", "sentiment_model")
        id_to_label = self._model.config.id2label
        class_names = [str(id_to_label[index]) for index in range(len(id_to_label))]
        self._class_polarities = torch.tensor(parse_class_polarities(class_names, name))

    def label_sentences(
        self, texts: pl.DataFrame, vocabulary: Vocabulary, context: TrainingContext
    ) -> tuple[Corpus, np.ndarray]:
        """Label a random sample of sentences.

        Args:
            texts: The text columns of the reviews to sample from.
            vocabulary: Tokenizes the reviews and splits them into sentences.
            context: The training run.

        Returns:
            A corpus in which each sentence is one review, and (sentences,) their polarity from -1 to 1.
        """
        rng = context.create_rng(SeedKey.SENTENCE_SAMPLE)
        texts = texts[rng.permutation(len(texts))[:_SAMPLE_SIZE]]
        corpus, spans = vocabulary.encode_with_spans(texts)
        sentences = corpus.split(SENTENCE)
        indices = rng.permutation(len(sentences))[:_SAMPLE_SIZE]
        indices = indices[np.argsort(sentences.lengths[indices], kind="stable")]  # minimizes padding
        first_tokens, end_tokens = corpus.find_starts(SENTENCE)[indices], sentences.offsets[indices + 1]
        sentence_texts = extract_quotes(texts, corpus, spans, first_tokens, end_tokens)["text"]
        return sentences.take(indices), self._predict_polarities(sentence_texts, context)

    @torch.no_grad()
    def _predict_polarities(self, sentences: pl.Series, context: TrainingContext) -> np.ndarray:
        self._model.to(context.device)
        batch_polarities = []
        with track_stage("Labelling sentences", len(sentences)) as report_steps, context.enable_autocast():
            for start in range(0, len(sentences), _BATCH_SIZE):
                inputs = self._tokenizer(
                    sentences[start : start + _BATCH_SIZE].to_list(),
                    padding=True,
                    pad_to_multiple_of=8,
                    truncation=True,
                    max_length=_MAX_SUBWORDS,
                    return_tensors="pt",
                )
                probabilities = self._model(**inputs.to(context.device)).logits.float().softmax(1).cpu()
                batch_polarities.append((probabilities * self._class_polarities).sum(1).numpy())
                report_steps(len(probabilities))
        return np.concatenate(batch_polarities)


def parse_class_polarities(class_names: list[str], model_name: str) -> list[float]:
    """Return the polarity, from -1 to 1, of each of `class_names`, such as "NEGATIVE" or "4 stars".

    Raises:
        AspectraError: The names do not indicate sentiment. The message names `model_name`.
    """
    stars = [float(match[1]) for name in class_names if (match := re.fullmatch(r"(\d+) ?stars?", name.lower()))]
    if len(stars) == len(class_names) > 1:
        return [2 * (star - min(stars)) / (max(stars) - min(stars)) - 1 for star in stars]
    matches = [re.search("|".join(_CLASS_POLARITIES), name.lower()) for name in class_names]
    if len(class_names) > 1 and all(matches):
        return [_CLASS_POLARITIES[match[0]] for match in matches if match]
    raise AspectraError(
        f"The classes of {model_name!r} are {', '.join(class_names[:6])}, which do not say which is positive. "
        "Give `sentiment_model` a model with classes such as 'negative' and 'positive', or '1 star' to '5 stars'.",
        sentiment_model=model_name,
    )
