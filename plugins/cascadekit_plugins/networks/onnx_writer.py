"""Writes ONNX models."""

import sys
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np

from cascadekit import PluginError

TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7}
MICROSOFT = "com.microsoft"  # ONNX Runtime's own operators


class OnnxWriter:
    """Collects nodes. An array among a node's inputs becomes a constant."""

    def __init__(self) -> None:
        self.model = _messages().ModelProto(ir_version=9)
        for domain, version in (("", 20), (MICROSOFT, 1)):
            self.model.opset_import.add(domain=domain, version=version)
        self.model.graph.name = "cascadekit"

    def input(self, name: str, shape: Sequence[int | None], dtype: str = "float32") -> str:
        """Declare an input. None leaves a length open."""
        tensor = self.model.graph.input.add(name=name).type.tensor_type
        tensor.elem_type = TYPES[dtype]
        for length in shape:
            tensor.shape.dim.add(**({} if length is None else {"dim_value": length}))
        return name

    def node(self, operator: str, *inputs: str | np.ndarray | np.generic, domain: str = "", **attributes: Any) -> str:
        """Add a node and return the name of its output."""
        graph = self.model.graph
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        node = graph.node.add(op_type=operator, domain=domain, input=names, output=[f"value{len(graph.node)}"])
        for name, value in attributes.items():
            kind, field = _ATTRIBUTES[type(value)]
            node.attribute.add(name=name, type=kind, **{field: value})
        return str(node.output[0])

    def finish(self, outputs: Sequence[str]) -> bytes:
        """Return the model, with these float32 outputs."""
        for name in outputs:
            self.model.graph.output.add(name=name).type.tensor_type.elem_type = TYPES["float32"]
        return bytes(self.model.SerializeToString())

    def _constant(self, array: np.ndarray) -> str:
        constants = self.model.graph.initializer
        name = f"constant{len(constants)}"
        constants.add(name=name, dims=array.shape, data_type=TYPES[array.dtype.name], raw_data=array.tobytes())
        return name


_ATTRIBUTES: Mapping[type, tuple[str, str]] = {int: ("INT", "i"), float: ("FLOAT", "f"), list: ("INTS", "ints")}


@cache
def _messages() -> Any:
    """Load ONNX's message classes without the rest of its package, whose import takes longer than a whole run."""
    if "onnx.onnx_ml_pb2" in sys.modules:
        return sys.modules["onnx.onnx_ml_pb2"]
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    if spec is None or spec.loader is None:
        raise PluginError("running a network needs the package onnx: run `pip install onnx`")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
