"""A pretrained encoder followed by the gated aspect heads."""

from dataclasses import replace
from typing import ClassVar, Self

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from aspectra.networks.base import ModelInputs, StageConfig
from aspectra.networks.layers.gated import GatedNetwork, GatedSettings
from aspectra.networks.rating import DataSpec, Preset, RatingOutput
from aspectra.schema.packing import Packing

_CHECKPOINT_THRESHOLD = 256  # a batch with more windows uses activation checkpointing, to bound memory
_WINDOWS_PER_CHECKPOINT = 64
_FEATURE_SCALE = 0.5  # on the layer-normalized encoder output
# The keyword prior on a gate's logit is scale * affinity - offset.
_GATE_PRIOR_SCALE = 5
_GATE_PRIOR_OFFSET = 2.5


class TransformerSettings(GatedSettings):
    """The settings of the `transformer` network."""

    encoder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    layers: int = Field(4, ge=0)  # the number of final encoder layers to fine-tune
    rate: float = Field(1e-4, gt=0)  # their learning rate


class TransformerNetwork(GatedNetwork):
    """Encodes a review in windows of whole clauses. A prior opens each gate for subwords similar to its keywords."""

    name = "transformer"
    settings_class = TransformerSettings
    packing = Packing("window", block=62)
    positions_per_block = packing.block
    presets: ClassVar = {
        "quick": Preset({"layers": 0}),
        "default": Preset({}),
        "best": Preset({"layers": 12, "rate": 5e-5}),
    }
    uses_distillation = False
    max_opinion_sentences = 12_000
    stored_weight_keys: ClassVar = {**GatedNetwork.stored_weight_keys, "pretrained": "pretrained"}
    keyword_affinity: Tensor  # (subwords, aspects)

    def __init__(self, settings: TransformerSettings, data_spec: DataSpec) -> None:
        assert data_spec.encoder is not None
        model, self.special_token_ids, affinity = data_spec.encoder
        super().__init__(settings, data_spec, model.config.hidden_size)
        self.pretrained = model.eval().requires_grad_(False)
        # The embeddings stay frozen, so that languages absent from the training data remain aligned with the others.
        model.get_input_embeddings().half()
        layer_count = model.config.num_hidden_layers
        layer_stacks = [
            module
            for module in model.modules()
            if isinstance(module, nn.ModuleList) and len(module) in (1, layer_count)
        ]
        for layer in list(max(layer_stacks, key=len, default=[]))[::-1][: settings.layers]:
            layer.requires_grad_(True)
        self.register_buffer("keyword_affinity", torch.from_numpy(affinity.T.copy()), persistent=False)

    def train(self, mode: bool = True) -> Self:
        """Set the heads' `mode`. The encoder stays in eval mode: on a CPU, its dropout disables fused attention."""
        super().train(mode)
        self.pretrained.eval()
        return self

    def get_stage_config(self, review_count: int) -> StageConfig:
        return StageConfig(
            epochs=1 if review_count > 20_000 else 2 if review_count > 1500 else 3 if review_count > 500 else 4,
            batch_size=32 if review_count > 10_000 else 8,
            learning_rate=6e-3,
            embedding_learning_rate=0,
            weight_decay=0.1,
            pretrained_learning_rate=self.settings.rate,
        )

    def get_opinion_config(self, sentence_count: int) -> StageConfig:
        return replace(self.get_stage_config(sentence_count), epochs=1 if sentence_count > 6000 else 2, batch_size=24)

    def initialize_embeddings(self, vectors: Tensor) -> None:
        """Ignore `vectors`: the encoder has pretrained embeddings."""

    def forward(self, inputs: ModelInputs) -> RatingOutput:
        if self.training and len(inputs.ids) > _CHECKPOINT_THRESHOLD:
            chunks = inputs.ids.split(_WINDOWS_PER_CHECKPOINT)
            x = torch.cat([checkpoint(self._encode_windows, chunk, use_reentrant=False) for chunk in chunks])
        else:
            x = self._encode_windows(inputs.ids)
        ids = inputs.ids.flatten()
        x = F.dropout(x.flatten(0, 1), self.settings.dropout, self.training)  # (positions, width)
        x = self.apply_column_affine(x, inputs.column_indices.flatten(), ids)
        gate_logits = self.gate_projection(x) - _GATE_PRIOR_OFFSET
        gate_logits = gate_logits + _GATE_PRIOR_SCALE * F.embedding(ids, self.keyword_affinity)
        output = self.apply_heads(x, ids > 0, gate_logits, inputs)
        relevance, polarity = (values.unflatten(0, inputs.ids.shape) for values in (output.relevance, output.polarity))
        return output._replace(relevance=relevance, polarity=polarity)

    def _encode_windows(self, ids: Tensor) -> Tensor:
        """(windows, block_size) -> (windows, block_size, width). Special tokens enclose each window's subwords."""
        start_id, end_id = self.special_token_ids
        positions, lengths = torch.arange(ids.shape[1] + 2, device=ids.device), (ids > 0).sum(1, keepdim=True)
        input_ids = F.pad(ids - 1, (1, 1), value=start_id).masked_fill(positions > lengths, end_id)
        embeddings = self.pretrained.get_input_embeddings()(input_ids).float()
        x = self.pretrained(inputs_embeds=embeddings, attention_mask=(positions <= lengths + 1).long())[0][:, 1:-1]
        return _FEATURE_SCALE * F.layer_norm(x, x.shape[2:])
