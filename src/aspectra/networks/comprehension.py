"""Aspect ratings as machine comprehension (Yin, Song and Zhang, 2017). Equation numbers are the paper's."""

from typing import ClassVar, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from aspectra.networks.base import MASK_VALUE, ModelInputs, StageConfig, cast_to_autocast_dtype, segment_sum
from aspectra.networks.layers.hierarchy import AttentionMemory, BiLstm
from aspectra.networks.rating import DataSpec, RatingNetwork, RatingOutput, RatingSettings
from aspectra.persistence.keys import ATTENTION_OUTPUTS
from aspectra.schema.packing import Packing

_CHUNK_ELEMENTS = 300_000  # the size of an intermediate tensor that fits into the CPU cache
_EMBEDDING_RMS = 0.25  # of the initial word embeddings' and fallback question's components
_SCORE_VECTOR_INIT_STD = 0.3
# Attention scores are products of two small vectors. With a Xavier gain of 1 they start too uniform to learn.
_ATTENTION_INIT_GAIN = 2
_OVERALL_LOGIT_SCALE = 10  # of the logit offsets for the overall rating


class ComprehensionSettings(RatingSettings):
    """The settings of the `comprehension` network. The defaults are the paper's."""

    width: int = Field(200, ge=8, le=1024, multiple_of=2)
    word_hops: int = Field(4, ge=1, le=12)
    sentence_hops: int = Field(2, ge=1, le=12)
    dropout: float = Field(0.3, ge=0, lt=1)
    optimiser: Literal["adadelta", "muon"] = "adadelta"


class Question(NamedTuple):
    """The paper's Q: the keyword embeddings of each aspect."""

    vectors: Tensor  # (aspects, keywords, width)
    mask: Tensor  # (aspects, keywords) False for padding


class AttentionOutput(NamedTuple):
    """The output of word-level or sentence-level attention."""

    vectors: Tensor  # (units, aspects, hops * width)
    weights: Tensor  # (blocks, block_size, aspects, hops) over the document memory
    keyword_weights: Tensor  # (units, keywords, aspects, hops)


class AttentionScorer(nn.Module):
    """W_a and v_a of equation 3. M W_a is the same for all aspects and hops, so callers compute it once."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key_projection = nn.Linear(width, width, bias=False)
        self.score_vector = nn.Parameter(torch.randn(width) * _SCORE_VECTOR_INIT_STD)
        nn.init.xavier_uniform_(self.key_projection.weight, gain=_ATTENTION_INIT_GAIN)

    def forward(self, keys: Tensor, queries: Tensor) -> Tensor:
        """Compute attention scores, up to a constant.

        tanh(x) is 2σ(2x) - 1, and the softmax ignores the constant. PyTorch's sigmoid is ten times as fast as its tanh.

        Args:
            keys: (blocks or 1, aspects or 1, vectors, width), the output of `key_projection`.
            queries: (blocks, aspects, width), the paper's selective vectors.

        Returns:
            (blocks, aspects, vectors) scores.
        """
        with torch.autocast(keys.device.type, enabled=False):
            keys, queries, score_vector = keys.float(), 2 * queries.float()[:, :, None], 2 * self.score_vector
            if not (self.training and keys.is_cpu):
                return (keys * queries).sigmoid() @ score_vector
            query_chunks = queries.split(1 + _CHUNK_ELEMENTS // (queries[0].numel() * keys.shape[2]))
            key_chunks = keys.split(len(query_chunks[0])) if len(keys) > 1 else [keys] * len(query_chunks)
            chunks = zip(key_chunks, query_chunks, strict=True)
            return torch.cat([(key_chunk * query_chunk).sigmoid_() @ score_vector for key_chunk, query_chunk in chunks])


class IterativeAttention(nn.Module):
    """Alternating attention over the question and the document. Each one's output is the other's next query."""

    def __init__(self, width: int, hop_count: int) -> None:
        super().__init__()
        self.hop_count = hop_count
        self.question_projection = nn.Linear(width, width, bias=False)
        self.question_scorer = AttentionScorer(width)
        self.document_scorer = AttentionScorer(width)
        nn.init.xavier_uniform_(self.question_projection.weight, gain=_ATTENTION_INIT_GAIN)

    def forward(self, memory: AttentionMemory, question: Question) -> AttentionOutput:
        question_memory = self.question_projection(question.vectors).tanh()  # equations 1 and 2
        question_keys = self.question_scorer.key_projection(question_memory[None])
        document_keys = self.document_scorer.key_projection(memory.vectors).float()
        queries = question_memory.new_zeros(1, question_memory.shape[0], question_memory.shape[2])  # p_0, for all units
        hop_outputs = []
        for _ in range(self.hop_count):
            keyword_scores = self.question_scorer(question_keys, queries).masked_fill(~question.mask, MASK_VALUE)
            keyword_weights = keyword_scores.softmax(2).expand(memory.unit_count, -1, -1)  # (units, aspects, keywords)
            queries = (keyword_weights.transpose(0, 1) @ question_memory).transpose(0, 1)  # equation 4
            scores = self.document_scorer(document_keys, queries.index_select(0, memory.block_to_unit))
            weights = memory.compute_softmax(scores)
            queries = memory.pool(weights)  # equation 4
            hop_outputs.append((queries, weights.transpose(1, 2), keyword_weights.transpose(1, 2)))
        hop_vectors, hop_weights, hop_keyword_weights = zip(*hop_outputs, strict=True)
        vectors = torch.cat(hop_vectors, 2)  # equation 5
        return AttentionOutput(vectors, torch.stack(hop_weights, 3), torch.stack(hop_keyword_weights, 3))


class ComprehensionNetwork(RatingNetwork):
    """Hierarchical attention over words and then over sentences, with each aspect's keywords as the question."""

    name = "comprehension"
    settings_class = ComprehensionSettings
    packing = Packing("sentence", block=4, gap=1, row=48)
    attention_output_names = ATTENTION_OUTPUTS
    uses_distillation = False
    mse_weight = 0.0
    stored_weight_keys: ClassVar = {
        "word_embedding": "words",
        "question_embedding": "question_words",
        "fallback_question": "blank_question",
        "word_encoder": "word_encoder",
        "word_attention.question_projection": "word_attention.question",
        "word_attention.question_scorer.key_projection": "word_attention.of_question.keys",
        "word_attention.question_scorer.score_vector": "word_attention.of_question.v",
        "word_attention.document_scorer.key_projection": "word_attention.of_document.keys",
        "word_attention.document_scorer.score_vector": "word_attention.of_document.v",
        "sentence_encoder": "sentence_encoder",
        "sentence_attention.question_projection": "sentence_attention.question",
        "sentence_attention.question_scorer.key_projection": "sentence_attention.of_question.keys",
        "sentence_attention.question_scorer.score_vector": "sentence_attention.of_question.v",
        "sentence_attention.document_scorer.key_projection": "sentence_attention.of_document.keys",
        "sentence_attention.document_scorer.score_vector": "sentence_attention.of_document.v",
        "classifier_weights": "classifiers",
        "column_embeddings": "columns",
        "overall_embeddings": "stars",
        "polarity_head": "polarity",
    }
    keyword_ids: Tensor  # (aspects, keywords)

    def __init__(self, settings: ComprehensionSettings, data_spec: DataSpec) -> None:
        super().__init__(settings, data_spec)
        width, vocabulary_size = settings.width, data_spec.vocabulary_size
        aspect_count, max_level_count = len(data_spec.level_counts), max(data_spec.level_counts)
        is_sparse = settings.optimiser != "adadelta"
        self.word_embedding = nn.Embedding(vocabulary_size, width, padding_idx=0, sparse=is_sparse)  # E^A
        self.question_embedding = nn.Embedding(vocabulary_size, width, padding_idx=0, sparse=is_sparse)  # E^B
        # The question of an aspect without keywords.
        self.fallback_question = nn.Parameter(torch.randn(aspect_count, 1, width) * _EMBEDDING_RMS)
        self.register_buffer("keyword_ids", torch.tensor(data_spec.keyword_ids, dtype=torch.int64), persistent=False)
        self.word_encoder = BiLstm(width, width)
        self.word_attention: nn.Module = IterativeAttention(width, settings.word_hops)
        self.sentence_encoder = BiLstm(settings.word_hops * width, width)
        self.sentence_attention: nn.Module = IterativeAttention(width, settings.sentence_hops)
        self.classifier_weights = nn.Parameter(
            torch.zeros(aspect_count, settings.sentence_hops * width, max_level_count)
        )
        # The rest is not in the paper. With one text column and no overall rating, it does not affect the logits.
        self.column_embeddings = nn.Parameter(torch.zeros(data_spec.column_count, width))
        self.overall_embeddings = nn.Parameter(
            torch.zeros(data_spec.overall_level_count + 1, aspect_count * max_level_count)
        )
        self.polarity_head = nn.Linear(width, aspect_count)

    def get_stage_config(self, review_count: int) -> StageConfig:
        batch_size = 32 if review_count > 10_000 else 16
        if self.settings.optimiser == "adadelta":
            return StageConfig(
                epochs=20,
                batch_size=batch_size,
                learning_rate=1.0,
                embedding_learning_rate=0,
                weight_decay=1e-5,
                optimizer="adadelta",
            )
        return StageConfig(
            epochs=3 if review_count > 10_000 else 8,
            batch_size=batch_size,
            learning_rate=3e-3,
            embedding_learning_rate=0.004,
            weight_decay=0.1,
        )

    def initialize_embeddings(self, vectors: Tensor) -> None:
        for embedding in (self.word_embedding, self.question_embedding):
            embedding.weight.data.copy_(vectors * _EMBEDDING_RMS * self.settings.width**0.5)

    def forward(self, inputs: ModelInputs) -> RatingOutput:
        question, dropout = self._embed_question(), self.settings.dropout
        word_memory = self._encode_words(inputs)
        word_output: AttentionOutput = self.word_attention(word_memory, question)
        sentence_memory = self._encode_sentences(F.dropout(word_output.vectors, dropout, self.training), inputs)
        sentence_output: AttentionOutput = self.sentence_attention(sentence_memory, question)
        with torch.autocast(inputs.ids.device.type, enabled=False):
            review_vectors = F.dropout(sentence_output.vectors, dropout, self.training)
            logits = (review_vectors.transpose(0, 1) @ self.classifier_weights).transpose(0, 1)  # equation 6
            logits = logits + self.level_mask
            if self.data_spec.overall_level_count:
                overall_offsets = F.embedding(inputs.overall, self.overall_embeddings).view_as(logits)
                logits = logits + _OVERALL_LOGIT_SCALE * overall_offsets
            attention = (
                word_output.weights,
                sentence_output.weights[:, 0],
                word_output.keyword_weights,
                sentence_output.keyword_weights,
            )
            evidence = self._compute_evidence(inputs, word_memory, word_output, sentence_output)
            return RatingOutput(logits, *evidence, attention)

    def _embed_question(self) -> Question:
        mask = self.keyword_ids > 0
        uses_fallback = ~mask[:, :1]
        vectors = self.question_embedding(self.keyword_ids) + self.fallback_question * uses_fallback[..., None]
        return Question(vectors, mask | uses_fallback)

    def _encode_words(self, inputs: ModelInputs) -> AttentionMemory:
        x, mask = self.word_embedding(inputs.ids), inputs.ids > 0
        if self.data_spec.column_count > 1:
            x = x + F.embedding(inputs.column_indices, self.column_embeddings)
        step_count, width = self.packing.row * self.packing.block, self.settings.width
        x = cast_to_autocast_dtype(x).view(-1, step_count, width).transpose(0, 1)  # (steps, rows, width)
        states = self.word_encoder(x, mask.view(-1, step_count).T)
        vectors = states.transpose(0, 1).reshape(-1, 1, self.packing.block, width)
        return AttentionMemory(vectors, mask[:, None], inputs.block_to_unit, inputs.unit_to_review.shape[0])

    def _encode_sentences(self, sentence_vectors: Tensor, inputs: ModelInputs) -> AttentionMemory:
        """Encode (sentences, aspects, features) vectors in one LSTM row per aspect, with padding after each review."""
        sentence_to_review, review_count = inputs.unit_to_review, inputs.overall.shape[0]
        positions = torch.arange(sentence_to_review.shape[0], device=sentence_to_review.device) + sentence_to_review
        step_count, row_count = sentence_to_review.shape[0] + review_count, 1
        if sentence_to_review.is_cuda:  # GPU time is proportional to the steps, so split the row between reviews
            max_length = int(torch.bincount(sentence_to_review).max()) + 1
            row_indices = positions[torch.searchsorted(sentence_to_review, sentence_to_review)] // max_length
            step_count, row_count = 2 * max_length, step_count // max_length + 1
            positions = (positions - row_indices * max_length) * row_count + row_indices
        padded = segment_sum(cast_to_autocast_dtype(sentence_vectors), positions, step_count * row_count)
        mask = segment_sum(torch.ones_like(sentence_vectors[:, :, 0]), positions, step_count * row_count) > 0
        states = self.sentence_encoder(
            padded.view(step_count, -1, sentence_vectors.shape[2]), mask.view(step_count, -1)
        )
        states = states.reshape(step_count * row_count, sentence_vectors.shape[1], -1)
        vectors = states.index_select(0, positions)[:, :, None]  # (sentences, aspects, 1, width)
        return AttentionMemory(vectors, mask[positions, :1, None], sentence_to_review, review_count)

    def _compute_evidence(
        self,
        inputs: ModelInputs,
        word_memory: AttentionMemory,
        word_output: AttentionOutput,
        sentence_output: AttentionOutput,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return relevance, polarity and pooled polarity. The polarity head is a probe: its inputs are detached."""
        block_to_review, review_count = inputs.unit_to_review[inputs.block_to_unit], inputs.overall.shape[0]
        weights = (word_output.weights.mean(3) * sentence_output.weights.mean(3)[inputs.block_to_unit]).detach()
        polarity = self.polarity_head(word_memory.vectors[:, 0].detach().float())
        token_counts = segment_sum(word_memory.mask.sum(2, keepdim=True).float(), block_to_review, review_count)
        # The weights sum to 1 in each review. Scaling by its token count makes them comparable between reviews.
        relevance = weights * token_counts[block_to_review]
        return relevance, polarity, segment_sum((weights * polarity).sum(1), block_to_review, review_count)
