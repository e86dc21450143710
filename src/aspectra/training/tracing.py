"""Converting a small network to ONNX by recording one forward pass.

This takes milliseconds, where `torch.onnx.export` takes ten seconds for its symbolic shapes. In return, it knows only
the operations below, and only a tensor's first dimension may vary wherever the network reads or sets a shape.
"""

from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from typing import Any

import numpy as np
import torch
from onnx import ValueInfoProto, helper
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from aspectra.networks.base import ModelInputs, Network, is_tracing
from aspectra.training.onnx_graph import GraphBuilder

_STATIC_ATTRIBUTES = {"device", "dim", "dtype"}
_ELEMENTWISE_OPERATORS = {
    "add": "Add",
    "sub": "Sub",
    "mul": "Mul",
    "div": "Div",
    "matmul": "MatMul",
    "log": "Log",
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "sqrt": "Sqrt",
    "tanh": "Tanh",
}
_INT64_MAX = np.iinfo(np.int64).max


def trace_network(network: Network, inputs: ModelInputs, input_names: Sequence[str]) -> bytes:
    """Return the serialized ONNX graph of `network.compute_outputs`.

    Args:
        network: On the CPU, in evaluation mode.
        inputs: An example batch.
        input_names: The graph's name for each tensor of `inputs`.

    Raises:
        NotImplementedError: The network uses an operation that has no conversion, or branches on its inputs.
    """
    named_inputs = dict(zip(input_names, (tensor for tensor in inputs if tensor is not None), strict=False))
    tracer = _Tracer(named_inputs)
    # What is computed from an embedding table is left to ONNX Runtime to fold, so that the file holds one table.
    for module in network.modules():
        if isinstance(module, nn.Embedding):
            tracer.record_tensor(module.weight, tracer.add_constant(module.weight.detach().numpy()))
    context = copy_context()
    context.run(is_tracing.set, True)
    with torch.no_grad(), tracer:
        outputs = context.run(network.compute_outputs, inputs)
    for name, tensor in outputs.items():
        tracer.add_node("Identity", tracer.get_input(tensor), output=name)
    return tracer.serialize_graph(network.name, _describe_tensors(named_inputs), _describe_tensors(outputs))


def _describe_tensors(tensors: Mapping[str, Tensor]) -> list[ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, _to_onnx_type(tensor.dtype), [None, *tensor.shape[1:]])
        for name, tensor in tensors.items()
    ]


def _to_onnx_type(dtype: torch.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(torch.empty(0, dtype=dtype).numpy().dtype)


class _Tracer(GraphBuilder, TorchFunctionMode):
    """Adds nodes for each PyTorch call that depends on `inputs`. The result of any other call is a constant.

    The method `convert_<name>` handles the function of that name. It takes the call's result and then its arguments,
    and returns the name of the node that computes the result.
    """

    def __init__(self, inputs: Mapping[str, Tensor]) -> None:
        super().__init__()
        self._recorded_tensors = {id(tensor): (tensor, name) for name, tensor in inputs.items()}

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        # A property is called through its descriptor's `__get__`.
        name = function.__self__.__name__ if function.__name__ == "__get__" else function.__name__  # type: ignore[attr-defined]
        if not self._is_recorded([*args, *kwargs.values()]) or name in _STATIC_ATTRIBUTES or result is args[0]:
            return result
        if name == "shape":  # the first dimension becomes a tensor, so that its uses are recorded too
            row_count = self.add_node("Shape", self.get_input(args[0]), end=1)
            return self.record_tensor(torch.tensor(result[0]), row_count), *result[1:]
        if name in _ELEMENTWISE_OPERATORS and not kwargs:
            operands = (self.get_input(operand, result.dtype) for operand in args)
            return self.record_tensor(result, self.add_node(_ELEMENTWISE_OPERATORS[name], *operands))
        convert = getattr(self, f"convert_{name.strip('_')}", None)
        if convert is None:
            raise NotImplementedError(f"`trace_network` has no conversion for `{name}`.")
        return self.record_tensor(result, convert(result, *args, **kwargs))

    def record_tensor(self, tensor: Tensor, name: str) -> Tensor:
        """Return `tensor`, which now stands for the graph's value `name`."""
        self._recorded_tensors[id(tensor)] = tensor, name  # the reference keeps its id from being reused
        return tensor

    def get_input(self, value: Any, dtype: torch.dtype | None = None) -> str | np.ndarray:
        """Return a tensor or a number as an input of `add_node`, converted to `dtype` if that is given."""
        if id(value) not in self._recorded_tensors:
            return torch.as_tensor(value, dtype=dtype).detach().numpy()
        name = self._recorded_tensors[id(value)][1]
        return name if dtype in (None, value.dtype) else self.add_node("Cast", name, to=_to_onnx_type(dtype))

    def convert_to(self, result: Tensor, values: Tensor, *_: Any) -> Any:
        return self.get_input(values, result.dtype)

    convert_float = convert_long = convert_detach = convert_to

    def convert_view(self, result: Tensor, values: Tensor, *_: Any) -> Any:
        return self._add_reshape(self.get_input(values), values.shape, result.shape)

    convert_flatten = convert_unflatten = convert_view

    def convert_gt(self, _: Tensor, left: Tensor, right: Any) -> str:
        dtype = torch.result_type(left, right)
        return self.add_node("Greater", self.get_input(left, dtype), self.get_input(right, dtype))

    def convert_log1p(self, _: Tensor, values: Tensor) -> str:
        return self.add_node("Log", self.add_node("Add", self.get_input(values), np.float32(1)))

    def convert_softmax(self, _: Tensor, values: Tensor, dim: int) -> str:
        return self.add_node("Softmax", self.get_input(values), axis=dim)

    def convert_normalize(self, _: Tensor, values: Tensor, p: float, dim: int, **__: Any) -> str:
        return self.add_node("LpNormalization", self.get_input(values), p=int(p), axis=dim)

    def convert_sum(self, _: Tensor, values: Tensor, dim: int) -> str:
        return self.add_node("ReduceSum", self.get_input(values), [dim], keepdims=0)

    def convert_mean(self, _: Tensor, values: Tensor, dim: int) -> str:
        return self.add_node("ReduceMean", self.get_input(values), [dim], keepdims=0)

    def convert_cat(self, result: Tensor, tensors: Sequence[Tensor], dim: int) -> str:
        return self.add_node("Concat", *(self.get_input(tensor, result.dtype) for tensor in tensors), axis=dim)

    def convert_transpose(self, _: Tensor, values: Tensor, first_dim: int, second_dim: int) -> str:
        order = list(range(values.dim()))
        order[first_dim], order[second_dim] = order[second_dim], order[first_dim]
        return self.add_node("Transpose", self.get_input(values), perm=order)

    def convert_pad(self, result: Tensor, values: Tensor, pad: Sequence[int], mode: str, value: float | None) -> str:
        axes = [-1 - index for index in range(len(pad) // 2)]
        fill_value = self.get_input(value or 0, result.dtype)
        return self.add_node("Pad", self.get_input(values), [*pad[::2], *pad[1::2]], fill_value, axes, mode=mode)

    def convert_arange(self, _: Tensor, end: Tensor, **__: Any) -> str:
        return self.add_node("Range", 0, self.add_node("Squeeze", self.get_input(end)), 1)

    def convert_index_select(self, result: Tensor, values: Tensor, dim: int, indices: Tensor) -> Any:
        if values.dim() == 1:  # Gather makes a call for each element, and is several times slower
            flat_indices = self._add_reshape(self.get_input(indices), indices.shape, (indices.numel(),))
            elements = self.add_node("GatherElements", self.get_input(values), flat_indices)
            return self._add_reshape(elements, (indices.numel(),), result.shape)
        return self.add_node("Gather", self.get_input(values), self.get_input(indices), axis=dim)

    def convert_embedding(self, result: Tensor, indices: Tensor, table: Tensor, **_: Any) -> str:
        return self.convert_index_select(result, table, 0, indices)

    def convert_getitem(self, result: Tensor, values: Tensor, index: Any) -> Any:
        if isinstance(index, Tensor):
            return self.convert_index_select(result, values, 0, index)
        keys = [key for key in (index if isinstance(index, tuple) else (index,)) if key is not None]
        if Ellipsis in keys:
            position = keys.index(Ellipsis)
            keys[position : position + 1] = [slice(None)] * (values.dim() - len(keys) + 1)
        slices = tuple(key if isinstance(key, slice) else slice(key, key + 1 or None) for key in keys)
        bounds = [
            (key.start or 0, _INT64_MAX if key.stop is None else key.stop, axis, key.step or 1)
            for axis, key in enumerate(slices)
            if key != slice(None)
        ]
        name = self.get_input(values)
        if bounds:
            name = self.add_node("Slice", name, *zip(*bounds, strict=True))
        return self._add_reshape(name, values[slices].shape, result.shape)

    def convert_linear(self, _: Tensor, values: Tensor, weight: Tensor, bias: Tensor | None = None) -> str:
        biases = [] if bias is None else [self.get_input(bias)]
        if values.dim() == 2:
            return self.add_node("Gemm", self.get_input(values), self.get_input(weight), *biases, transB=1)
        product = self.add_node("MatMul", self.get_input(values), self.get_input(weight.T))
        return self.add_node("Add", product, *biases) if biases else product

    def convert_segment_sum(self, _: Tensor, values: Tensor, segment_ids: Tensor, segment_count: Tensor) -> str:
        shape = self.add_node("Concat", self.get_input(segment_count), values.shape[1:], axis=0)
        indices = self.add_node("Reshape", self.get_input(segment_ids), [-1, 1])
        zeros = self.add_node("ConstantOfShape", shape)
        return self.add_node("ScatterND", zeros, indices, self.get_input(values), reduction="add")

    def convert_convolve_rows(self, _: Tensor, rows: Tensor, weight: Tensor, bias: Tensor, dilation: int) -> str:
        """Add a convolution of an image of one line, for which ONNX Runtime has kernels that copy no neighbors."""
        width = rows.shape[1]
        image = self.add_node("Reshape", self.get_input(rows), [1, 1, -1, width])
        image = self.add_node("Transpose", image, perm=[0, 3, 1, 2])
        kernel = self.get_input(weight.view(-1, 1, 3, width).permute(0, 3, 1, 2))
        image = self.add_node(
            "Conv", image, kernel, self.get_input(bias), dilations=[1, dilation], pads=[0, dilation] * 2
        )
        image = self.add_node("Transpose", self.add_node("Relu", image), perm=[0, 2, 3, 1])
        return self.add_node("Reshape", image, [-1, len(weight)])

    def _add_reshape(self, name: Any, shape: Sequence[int], new_shape: Sequence[int]) -> Any:
        return name if shape == new_shape else self.add_node("Reshape", name, [-1, *new_shape[1:]])

    def _is_recorded(self, value: Any) -> bool:
        if isinstance(value, list | tuple):
            return any(map(self._is_recorded, value))
        return id(value) in self._recorded_tensors
