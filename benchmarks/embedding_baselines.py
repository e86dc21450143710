"""Baseline review embeddings. Each `fit_*` function takes training texts and returns a function that embeds texts."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from aspectra.text.tokenizer import tokenize

EmbedFunction = Callable[[list[str]], np.ndarray]
MINILM_NAME = "sentence-transformers/all-MiniLM-L6-v2"
DIMENSIONS = 100


class TokenizedTexts:
    """A repeatable iterable of Aspectra's tokens for each text, so that tokenization disadvantages no baseline."""

    def __init__(self, texts: list[str]) -> None:
        self.tokens = tokenize(pl.Series(texts, dtype=pl.String))

    def __iter__(self) -> Iterator[list[str]]:
        for start in range(0, len(self.tokens), 1000):
            yield from self.tokens[start : start + 1000].to_list()


def fit_bag_of_words(train_texts: list[str]) -> EmbedFunction:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(min_df=5, sublinear_tf=True).fit(train_texts).transform


def fit_word2vec(train_texts: list[str], dimensions: int = DIMENSIONS, epochs: int = 1) -> dict[str, EmbedFunction]:
    """Train skip-gram vectors, and return functions that pool them with uniform and with IDF weights."""
    from gensim.models import Word2Vec
    from sklearn.feature_extraction.text import CountVectorizer

    tokens = TokenizedTexts(train_texts)
    word_vectors = Word2Vec(tokens, vector_size=dimensions, sg=1, sample=1e-4, epochs=epochs, workers=1).wv
    vectorizer = CountVectorizer(analyzer=list, vocabulary=word_vectors.key_to_index, dtype=np.float32)
    idf = np.log(len(train_texts) / vectorizer.transform(tokens).getnnz(0))[:, None].astype(np.float32)
    return {
        "averaged": lambda texts: vectorizer.transform(TokenizedTexts(texts)) @ word_vectors.vectors,
        "IDF-weighted": lambda texts: vectorizer.transform(TokenizedTexts(texts)) @ (word_vectors.vectors * idf),
    }


def fit_doc2vec(train_texts: list[str]) -> tuple[EmbedFunction, np.ndarray]:
    """Train gensim's PV-DBOW for its default 10 epochs. Also return the vectors learned for `train_texts`."""
    from gensim.models.doc2vec import Doc2Vec, TaggedDocument

    interned_tokens: dict[str, str] = {}
    documents = [
        TaggedDocument([interned_tokens.setdefault(token, token) for token in tokens], [index])
        for index, tokens in enumerate(TokenizedTexts(train_texts))
    ]
    model = Doc2Vec(documents, dm=0, vector_size=DIMENSIONS, workers=1)
    return lambda texts: np.stack([model.infer_vector(tokens) for tokens in TokenizedTexts(texts)]), model.dv.vectors


def load_minilm() -> EmbedFunction:
    """Load mean-pooled all-MiniLM-L6-v2, which truncates a text to 256 subwords."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MINILM_NAME)
    model = AutoModel.from_pretrained(MINILM_NAME).eval()

    @torch.no_grad()
    def embed_texts(texts: list[str]) -> np.ndarray:
        vectors = np.zeros((len(texts), model.config.hidden_size), np.float32)
        for rows in np.array_split(np.argsort(list(map(len, texts))), 1 + len(texts) // 16):
            inputs = tokenizer(
                [texts[row] for row in rows], padding=True, truncation=True, max_length=256, return_tensors="pt"
            )
            sums = (model(**inputs).last_hidden_state.float() * inputs["attention_mask"][..., None]).sum(1)
            vectors[rows] = torch.nn.functional.normalize(sums).numpy()
        return vectors

    return embed_texts
