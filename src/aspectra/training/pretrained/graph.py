"""Builds the ONNX graph of a BERT sentence encoder or a DeBERTa-v3 classifier directly from its weights.

PyTorch's exporter takes most of a minute for such a model. This takes a second or two, so no graph is stored. The graph
reads one sequence, and so needs no mask. Its input is the tokens' embeddings, which keeps the largest table out of it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from aspectra.training.onnx_graph import CONTRIB_DOMAIN, GraphBuilder
from aspectra.training.pretrained.catalog import Quantization

MAX_TOKENS = 256
INPUT_NAME = "embeddings"

_MIN_SCALE = np.float32(1e-12)
_MAX_QUANTIZED_WEIGHT = 63  # 7 bits: with 8, the 16-bit sums of processors without VNNI overflow


def build_graph(config: Mapping[str, Any], weights: Mapping[str, np.ndarray], quantization: Quantization) -> bytes:
    """Return a serialized graph whose input is INPUT_NAME, (tokens, hidden) with at most MAX_TOKENS tokens.

    Args:
        config: The contents of `config.json`. For the `model_type` "bert" the output is the mean of the token vectors,
            (1, hidden). For "deberta-v2" it is the logits, (1, classes).
        weights: The tensors, by their names in the transformers library.
        quantization: Unless "none", the layers have int8 weights, and quantize their inputs dynamically.
    """
    builder = {"bert": _BertBuilder, "deberta-v2": _DebertaBuilder}[config["model_type"]](config, weights, quantization)
    return builder.serialize(builder.add_model())


class _EncoderBuilder(GraphBuilder):
    """The parts that both architectures share. Each `add_` method returns the name of its output."""

    projection_names: tuple[str, str, str]

    def __init__(
        self, config: Mapping[str, Any], weights: Mapping[str, np.ndarray], quantization: Quantization
    ) -> None:
        super().__init__()
        self.config = config
        self.head_count = config["num_attention_heads"]
        self.head_size = config["hidden_size"] // self.head_count
        self._weights = {name.removeprefix("deberta."): weight for name, weight in weights.items()}
        self._quantization = quantization

    def add_model(self) -> str:
        raise NotImplementedError

    def add_scores(self, layer: str, queries: str, keys: str, is_first_token_only: bool) -> str:
        """Add the scaled attention scores, (heads, queries, keys)."""
        raise NotImplementedError

    def serialize(self, output: str) -> bytes:
        inputs = [helper.make_tensor_value_info(INPUT_NAME, TensorProto.FLOAT, ["tokens", self.config["hidden_size"]])]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        return self.serialize_graph("encoder", inputs, outputs)

    def get_weight(self, name: str) -> np.ndarray:
        return self._weights[name].astype(np.float32)

    def add_linear(self, inputs: str, *names: str, is_exact: bool = False) -> str:
        """Add the linear modules `names` as one product, with their outputs concatenated."""
        weight = np.concatenate([self.get_weight(f"{name}.weight") for name in names]).T  # (inputs, outputs)
        bias = np.concatenate([self.get_weight(f"{name}.bias") for name in names])
        if is_exact or self._quantization == "none":
            return self.add_node("Gemm", inputs, weight, bias)
        scales = np.maximum(np.abs(weight).max(axis=0), _MIN_SCALE) / _MAX_QUANTIZED_WEIGHT
        quantized = np.rint(weight / scales).astype(np.int8)
        if self._quantization == "per-sequence":
            return self.add_node("DynamicQuantizeMatMul", inputs, quantized, scales, "", bias, domain=CONTRIB_DOMAIN)
        maxima = self.add_node("ReduceMax", self.add_node("Abs", inputs), [1])  # (tokens, 1)
        maxima = self.add_node("Max", maxima, np.array(_MIN_SCALE))
        scaled = self.add_node("Div", inputs, maxima)
        product = self.add_node("DynamicQuantizeMatMul", scaled, quantized, scales, domain=CONTRIB_DOMAIN)
        return self.add_node("Add", self.add_node("Mul", product, maxima), bias)

    def add_layer_norm(self, inputs: str, module: str) -> str:
        parameters = (self.get_weight(f"{module}.LayerNorm.{name}") for name in ("weight", "bias"))
        return self.add_node("LayerNormalization", inputs, *parameters, epsilon=self.config["layer_norm_eps"])

    def add_product(self, left: str, right: str, scale: float = 1.0) -> str:
        """Add `scale` times the product of `left` and the transpose of `right`, for each head."""
        return self.add_node("FusedMatMul", left, right, transB=1, alpha=scale, domain=CONTRIB_DOMAIN)

    def add_layer(self, hidden: str, index: int, is_first_token_only: bool = False) -> str:
        layer = f"encoder.layer.{index}"
        projections = self.add_linear(hidden, *(f"{layer}.attention.self.{name}" for name in self.projection_names))
        projections = self.add_node("Reshape", projections, [-1, 3, self.head_count, self.head_size])
        projections = self.add_node("Transpose", projections, perm=[1, 2, 0, 3])  # (3, heads, tokens, head size)
        queries, keys, values = (self.add_node("Gather", projections, part) for part in range(3))
        if is_first_token_only:
            queries, hidden = self.add_node("Slice", queries, [0], [1], [1]), self.add_node("Slice", hidden, [0], [1])
        attention = self.add_node("Softmax", self.add_scores(layer, queries, keys, is_first_token_only))
        context = self.add_node("Transpose", self.add_node("MatMul", attention, values), perm=[1, 0, 2])
        context = self.add_node("Reshape", context, [-1, self.config["hidden_size"]])
        hidden = self._add_output(context, hidden, f"{layer}.attention.output")
        intermediate = self.add_node("Gelu", self.add_linear(hidden, f"{layer}.intermediate.dense"))
        return self._add_output(intermediate, hidden, f"{layer}.output")

    def _add_output(self, inputs: str, residual: str, module: str) -> str:
        return self.add_layer_norm(self.add_node("Add", self.add_linear(inputs, f"{module}.dense"), residual), module)


class _BertBuilder(_EncoderBuilder):
    projection_names = ("query", "key", "value")

    def add_model(self) -> str:
        positions = self.get_weight("embeddings.position_embeddings.weight")[:MAX_TOKENS]
        positions += self.get_weight("embeddings.token_type_embeddings.weight")[0]
        used_positions = self.add_node("Slice", positions, [0], self.add_node("Shape", INPUT_NAME, end=1))
        hidden = self.add_layer_norm(self.add_node("Add", INPUT_NAME, used_positions), "embeddings")
        for index in range(self.config["num_hidden_layers"]):
            hidden = self.add_layer(hidden, index)
        return self.add_node("ReduceMean", hidden, [0])

    def add_scores(self, layer: str, queries: str, keys: str, is_first_token_only: bool) -> str:
        return self.add_product(queries, keys, self.head_size**-0.5)


class _DebertaBuilder(_EncoderBuilder):
    """Disentangled attention (He et al. 2021, equation 4), over only the distances that occur in the sequence."""

    projection_names = ("query_proj", "key_proj", "value_proj")

    def add_model(self) -> str:
        self._distance_embeddings = self._compute_distance_embeddings()
        self._add_distance_indices()
        hidden = self.add_layer_norm(INPUT_NAME, "embeddings")
        layer_count = self.config["num_hidden_layers"]
        for index in range(layer_count):
            hidden = self.add_layer(hidden, index, is_first_token_only=index == layer_count - 1)
        pooled = self.add_node("Gelu", self.add_linear(hidden, "pooler.dense", is_exact=True))
        return self.add_linear(pooled, "classifier", is_exact=True)

    def add_scores(self, layer: str, queries: str, keys: str, is_first_token_only: bool) -> str:
        scale = (3 * self.head_size) ** -0.5
        indices = self.add_node("Slice", self._indices, [0], [1], [1]) if is_first_token_only else self._indices
        distance_queries, distance_keys = (
            self._add_distance_projection(f"{layer}.attention.self.{name}") for name in self.projection_names[:2]
        )
        to_position = self.add_node("GatherElements", self.add_product(queries, distance_keys, scale), indices, axis=2)
        to_content = self.add_node("GatherElements", self.add_product(distance_queries, keys, scale), indices, axis=1)
        return self.add_node("Sum", self.add_product(queries, keys, scale), to_position, to_content)

    def _compute_distance_embeddings(self) -> np.ndarray:
        """Return the normalized embedding of each distance from 1 - MAX_TOKENS to MAX_TOKENS - 1."""
        bucket_count = self.config["position_buckets"]
        linear_limit = bucket_count // 2  # longer distances share logarithmic buckets
        distances = np.arange(1 - MAX_TOKENS, MAX_TOKENS)
        log_ratios = np.log(np.maximum(np.abs(distances), linear_limit) / linear_limit)
        log_ratios /= np.log((self.config["max_position_embeddings"] - 1) / linear_limit)
        buckets = np.clip(distances, -linear_limit, linear_limit)
        buckets += np.sign(distances) * np.ceil(log_ratios * (linear_limit - 1)).astype(int)
        embeddings = self.get_weight("encoder.rel_embeddings.weight")[buckets + bucket_count]
        embeddings -= embeddings.mean(axis=1, keepdims=True)
        embeddings /= np.sqrt(embeddings.var(axis=1, keepdims=True) + self.config["layer_norm_eps"])
        return embeddings * self.get_weight("encoder.LayerNorm.weight") + self.get_weight("encoder.LayerNorm.bias")

    def _add_distance_indices(self) -> None:
        """Add the range of the distances in use, and each query and key's index in it, (heads, tokens, tokens)."""
        token_count = self.add_node("Shape", INPUT_NAME, end=1)
        self._range = self.add_node("Sub", MAX_TOKENS, token_count), self.add_node("Add", MAX_TOKENS - 1, token_count)
        positions = self.add_node("Slice", np.arange(MAX_TOKENS), [0], token_count)
        query_offsets = self.add_node("Add", self.add_node("Unsqueeze", positions, [1]), token_count)
        indices = self.add_node("Sub", query_offsets, self.add_node("Add", positions, 1))
        self._indices = self.add_node("Expand", indices, [self.head_count, 1, 1])

    def _add_distance_projection(self, module: str) -> str:
        table = self._distance_embeddings @ self.get_weight(f"{module}.weight").T + self.get_weight(f"{module}.bias")
        table = table.reshape(-1, self.head_count, self.head_size).swapaxes(0, 1)  # (heads, distances, head size)
        return self.add_node("Slice", table, *self._range, [1])
