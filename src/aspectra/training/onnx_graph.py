"""Assembling an ONNX graph node by node."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, ValueInfoProto, helper, numpy_helper

CONTRIB_DOMAIN = "com.microsoft"  # ONNX Runtime's own operators

_OPSET_VERSION = 20
_IR_VERSION = 10


class GraphBuilder:
    """Collects nodes that have one output each, in topological order."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: dict[str, np.ndarray] = {}

    def add_constant(self, value: Any) -> str:
        """Add `value`, which is anything that converts to an array, and return its name."""
        name = f"constant{len(self._constants)}"
        self._constants[name] = np.asarray(value)
        return name

    def add_node(self, operator: str, *inputs: Any, output: str | None = None, **attributes: Any) -> str:
        """Add a node, and return the name of its `output`. An input that is not a name becomes a constant."""
        input_names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        output = output or f"{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, input_names, [output], **attributes))
        return output

    def serialize_graph(self, name: str, inputs: Sequence[ValueInfoProto], outputs: Sequence[ValueInfoProto]) -> bytes:
        """Return the model `name`, with only the nodes and constants that `outputs` depend on."""
        used_names, nodes = {output.name for output in outputs}, []
        for node in reversed(self._nodes):
            if node.output[0] in used_names:
                used_names.update(node.input)
                nodes.append(node)
        versions = {"": _OPSET_VERSION} | {node.domain: 1 for node in nodes if node.domain}
        model = helper.make_model(
            helper.make_graph(nodes[::-1], name, inputs, outputs),
            opset_imports=[helper.make_opsetid(*item) for item in versions.items()],
            ir_version=_IR_VERSION,
        )
        model.graph.initializer.extend(
            numpy_helper.from_array(value, key) for key, value in self._constants.items() if key in used_names
        )
        return model.SerializeToString()
