"""The default rating network: convolutions followed by the gated aspect heads."""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from aspectra.networks.base import MASK_VALUE, ModelInputs, StageConfig, convolve_rows, is_tracing
from aspectra.networks.layers.gated import GatedNetwork, GatedSettings
from aspectra.networks.rating import DataSpec, Preset, RatingOutput
from aspectra.schema.packing import Packing
from aspectra.text.vocabulary import UNKNOWN_WORD

_EMBEDDING_RMS = 0.4  # of the initial word embeddings' components
_INPUT_GAIN = 1.5  # on the embeddings, before the input convolution
_MAX_LEARNING_RATE = 8e-3
_LEARNING_RATE_FACTOR = 7e-5  # times the square root of the labeled review count
_WEIGHT_DECAY = 0.1
_EMBEDDING_DROPOUT = 0.2  # of a word's own embedding, where it also has a pretrained vector
_CLAUSE_EMBEDDING_DROPOUT = 0.55  # the same for labelled clauses; chosen on laptop dev sentences left out of them
_CLAUSE_DROPOUT_FACTOR = 0.35  # on `word_dropout`: dropping a clause's negation would falsify its label
_OPINION_STEPS = 3600  # of the opinion stage, within the limits on its epochs


class FastSettings(GatedSettings):
    """The settings of the `fast` network."""

    width: int = Field(48, ge=8, le=1024)
    convolutions: int = Field(2, ge=1, le=3)
    word_dropout: float = Field(0.2, ge=0, lt=1)


class FastNetwork(GatedNetwork):
    """A CNN. The input convolution's outputs are sum-pooled over token pairs, which halves the later layers' cost."""

    name = "fast"
    settings_class = FastSettings
    packing = Packing("review", block=16, gap=4)
    is_traceable = True
    positions_per_block = packing.block // 2
    presets: ClassVar = {
        "quick": Preset(
            {"width": 32, "convolutions": 1, "values": 16, "hidden": 64, "word_dropout": 0.1}, teacher_effort=0.5
        ),
        "default": Preset({}),
        "best": Preset({"width": 64, "convolutions": 3}, ensemble_size=4, teacher_effort=2.5),
    }
    stored_weight_keys: ClassVar = {
        **GatedNetwork.stored_weight_keys,
        "word_embedding": "words",
        "input_convolution": "first",
        "residual_convolutions": "convolutions",
    }

    pretrained_vectors: Tensor

    def __init__(self, settings: FastSettings, data_spec: DataSpec) -> None:
        width = settings.width
        super().__init__(settings, data_spec, width)
        self.word_embedding = nn.Embedding(data_spec.vocabulary_size, width, padding_idx=0, sparse=True)
        # A convolution of kernel size 3 is a linear layer over a position and its two neighbors.
        self.input_convolution = nn.Linear(3 * width, width)
        self.residual_convolutions = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(1, settings.convolutions))
        self.pretrained_projection: nn.Linear | None = None

    def get_stage_config(self, review_count: int) -> StageConfig:
        return StageConfig(
            epochs=2 if review_count > 120_000 else 4 if review_count > 50_000 else 8 if review_count > 15_000 else 6,
            batch_size=64 if review_count > 10_000 else 32 if review_count > 500 else 16,
            # Fine-tuning on few labels follows distillation, and a high learning rate would undo it.
            learning_rate=min(_MAX_LEARNING_RATE, _LEARNING_RATE_FACTOR * review_count**0.5),
            embedding_learning_rate=0.004,
            weight_decay=_WEIGHT_DECAY,
        )

    def get_distillation_config(self, review_count: int) -> StageConfig:
        return StageConfig(
            epochs=min(max(round(200 / review_count**0.5), 8000 // review_count, 1), 25),
            batch_size=64 if review_count > 10_000 else 32,
            learning_rate=_MAX_LEARNING_RATE,
            # Word vectors from few reviews are noisy, and need larger updates.
            embedding_learning_rate=0.05 if review_count < 5000 else 0.01,
            weight_decay=_WEIGHT_DECAY,
        )

    def get_opinion_config(self, sentence_count: int) -> StageConfig:
        batch_size = 96 if sentence_count > 10_000 else 48
        return StageConfig(
            epochs=min(max(round(_OPINION_STEPS * batch_size / sentence_count), 2), 12),
            batch_size=batch_size,
            learning_rate=_MAX_LEARNING_RATE,
            embedding_learning_rate=0.02,
            weight_decay=_WEIGHT_DECAY,
        )

    def attach_pretrained_vectors(self, vectors: Tensor) -> None:
        """Add a trainable projection of the fixed (vocabulary, dimensions) `vectors` to the word embeddings.

        What is learned about one word then carries over to similar words, also to those that training never saw. The
        projection starts at zero.
        """
        self.register_buffer("pretrained_vectors", vectors, persistent=False)
        self.pretrained_projection = nn.utils.skip_init(nn.Linear, vectors.shape[1], self.settings.width, bias=False)
        nn.init.zeros_(self.pretrained_projection.weight)

    @torch.no_grad()
    def merge_pretrained_vectors(self) -> None:
        """Fold the projection of `attach_pretrained_vectors`, if any, into the embeddings, and remove it."""
        if self.pretrained_projection is not None:
            self.word_embedding.weight += self.pretrained_projection(self.pretrained_vectors)
            self.pretrained_projection = None
            del self.pretrained_vectors

    def initialize_embeddings(self, vectors: Tensor) -> None:
        self.word_embedding.weight.data.copy_(vectors * _EMBEDDING_RMS * self.settings.width**0.5)

    def predict_labelled_clauses(self, inputs: ModelInputs) -> RatingOutput:
        return self(inputs, _CLAUSE_DROPOUT_FACTOR, _CLAUSE_EMBEDDING_DROPOUT)

    def forward(
        self, inputs: ModelInputs, dropout_factor: float = 1.0, embedding_dropout: float = _EMBEDDING_DROPOUT
    ) -> RatingOutput:
        x = self._encode_token_pairs(
            inputs, dropout_factor * self.settings.word_dropout, embedding_dropout
        )  # (pairs, width)
        mask = inputs.ids.flatten()[::2] > 0  # (pairs,)
        for depth, layer in enumerate(self.residual_convolutions):
            x = x + convolve_rows(x * mask[:, None] if depth else x, layer.weight, layer.bias, 2**depth)
        output = self.apply_heads(x, mask, self.gate_projection(x), inputs)
        # Both tokens of a pair get its values: (pairs, aspects) -> (blocks, block_size, aspects).
        relevance, polarity = (
            torch.cat([values, values], 1).view(-1, self.packing.block, values.shape[1])
            for values in (output.relevance, output.polarity)
        )
        return output._replace(relevance=relevance, polarity=polarity)

    def _encode_token_pairs(self, inputs: ModelInputs, word_dropout: float, embedding_dropout: float) -> Tensor:
        """Return the input convolution's output summed over each token pair, with zero for padding tokens.

        The convolution is computed as lookups in three projected tables, which ONNX Runtime constant-folds on loading.
        """
        ids, embeddings = inputs.ids.flatten(), self.word_embedding.weight
        if self.training:
            drop_mask = (ids > 0) & (torch.rand_like(ids, dtype=torch.float) < word_dropout)
            ids = ids.masked_fill(drop_mask, UNKNOWN_WORD)
        if not is_tracing.get():  # project only the batch's tokens; padding stays row 0
            unique_ids, ids = ids.unique(return_inverse=True)
            embeddings = self.word_embedding(unique_ids)
            if self.pretrained_projection is not None:
                if self.training:  # a word must also work from its pretrained vector alone, as an unseen word does
                    embeddings = embeddings * (torch.rand_like(embeddings[:, :1]) >= embedding_dropout)
                embeddings = embeddings + self.pretrained_projection(self.pretrained_vectors[unique_ids])
        left_table, center_table, right_table = (
            F.linear(embeddings, _INPUT_GAIN * kernel) for kernel in self.input_convolution.weight.chunk(3, 1)
        )
        center_table = center_table[1:] + self.input_convolution.bias.to(center_table.dtype)
        center_table = F.pad(center_table, (0, 0, 1, 0), value=MASK_VALUE)  # the ReLU gives zero for padding
        padded_ids = F.pad(ids, (1, 1))
        # The token before each pair, its two tokens, and the token after it.
        windows = padded_ids[:-2:2], padded_ids[1:-1:2], padded_ids[2::2], padded_ids[3::2]

        def encode_tokens(parity: int) -> Tensor:
            left_ids, center_ids, right_ids = windows[parity : parity + 3]
            preactivations = (
                left_table.index_select(0, left_ids)
                + center_table.index_select(0, center_ids)
                + right_table.index_select(0, right_ids)
            )
            return self.apply_column_affine(
                preactivations.relu(), inputs.column_indices.flatten()[parity::2], center_ids
            )

        return encode_tokens(0) + encode_tokens(1)
