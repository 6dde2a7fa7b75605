"""Turns a graph into an ONNX model, in float32 or, where its layers have ranges, in int8."""

from typing import Any

import cv2
import numpy as np

from cascadekit import Floats, Pixels
from cascadekit_plugins.networks.graph import Graph, Node
from cascadekit_plugins.networks.onnx_writer import MICROSOFT, OnnxWriter

IMAGE = "image"
# Seven bits, because without VNNI x86 sums pairs of 8-bit products in 16 bits, where full weights overflow.
LARGEST_WEIGHT = 63
LARGEST_DEPTHWISE_WEIGHT = 127  # these are multiplied singly
CLAMPS = ("none", "relu", "relu6")  # what the rounding to a range does by itself
TO_PLANES, FROM_PLANES = [0, 3, 1, 2], [0, 2, 3, 1]

Grid = tuple[np.float32, np.uint8]  # a scale and a zero point


def lower(graph: Graph, *, int8: bool = False, pixels: tuple[int, float] = (0, 1)) -> bytes:
    """Return the model. The input "image" takes `image_input`, and normalises it by the mean and deviation given.

    With `int8`, any other input that has a range takes bytes on the grid of that range.
    """
    return _Lowering(graph, int8, pixels).run()


def image_input(image: Pixels) -> Pixels:
    """Add a channel that no weight reads: ONNX Runtime's fast int8 convolution needs a multiple of four."""
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA))


def grid_of(low: float, high: float) -> Grid:
    """Return the 8-bit grid that spans a range and holds zero exactly."""
    low, high = min(low, 0), max(high, 0)
    scale = max(high - low, 1e-6) / 255
    return np.float32(scale), np.uint8(round(-low / scale))


def largest_weight(node: Node) -> int:
    """Return the whole number that a layer's largest weight becomes."""
    return LARGEST_DEPTHWISE_WEIGHT if node.groups > 1 else LARGEST_WEIGHT


def quantised(weight: Floats, largest: int = LARGEST_WEIGHT, least_step: Any = 1e-12) -> tuple[np.ndarray, Floats]:
    """Return a weight as int8, and the step of each output along its first axis."""
    rows = weight.reshape(len(weight), -1)
    steps = np.maximum(np.abs(rows).max(axis=1) / largest, least_step).astype(np.float32)
    return np.rint(rows / steps[:, None]).astype(np.int8).reshape(weight.shape), steps


class _Lowering:
    """Holds each value as floats or as bytes, and converts it when a layer needs the other."""

    def __init__(self, graph: Graph, int8: bool, pixels: tuple[int, float]) -> None:
        self.graph, self.writer, self.int8 = graph, OnnxWriter(), int8
        self.node = self.writer.node
        self.floats: dict[str, str] = {}
        self.bytes: dict[str, str] = {}
        self.grids: dict[str, Grid] = {IMAGE: (np.float32(1 / pixels[1]), np.uint8(pixels[0]))}
        for key, span in graph.arrays.items():
            if int8 and key.endswith(".range"):
                self.grids[key.removesuffix(".range")] = grid_of(*span.tolist())

    def run(self) -> bytes:
        shapes = self.graph.shapes()
        for name, (channels, stride) in self.graph.inputs.items():
            shape = [*[None] * (3 if stride else 1), channels + (name == IMAGE)]
            value = self.writer.input(name, shape, "uint8" if name in self.grids else "float32")
            (self.bytes if name in self.grids else self.floats)[name] = (
                self.node("Transpose", value, perm=TO_PLANES) if stride else value
            )
        for node in self.graph.nodes:
            if not (self.int8 and self._add_int8(node)):
                self.floats[node.name] = self._activated(self._in_float(node), node)
        outputs = [(self._floats(name), shapes[name].stride) for name in self.graph.outputs]
        return self.writer.finish(
            [self.node("Transpose", x, perm=FROM_PLANES) if is_map else x for x, is_map in outputs]
        )

    def _floats(self, name: str) -> str:
        if name not in self.floats:
            self.floats[name] = self.node("DequantizeLinear", self.bytes[name], *self.grids[name])
        return self.floats[name]

    def _bytes(self, name: str) -> tuple[str, np.float32, np.uint8]:
        if name not in self.bytes:
            self.bytes[name] = self.node("QuantizeLinear", self.floats[name], *self.grids[name])
        return self.bytes[name], *self.grids[name]

    def _in_float(self, node: Node) -> str:
        inputs = [self._floats(name) for name in node.inputs]
        if node.operator == "conv":
            weight, bias = self._folded(node)
            return self.node("Conv", *inputs, weight.transpose(TO_PLANES), bias, **_geometry(node, weight))
        if node.operator == "dense":
            return self.node("Gemm", *inputs, *self.graph.folded(node.name), transB=1)
        return self._plain(node, *inputs)

    def _plain(self, node: Node, *inputs: str) -> str:
        if node.operator == "upsample":
            return self.node("Resize", *inputs, "", np.array([1, 1, 2, 2], np.float32))
        if node.operator == "maxpool":
            pads = [node.window // 2] * 4
            return self.node("MaxPool", *inputs, kernel_shape=[node.window] * 2, pads=pads, strides=[node.stride] * 2)
        names = {"add": "Add", "multiply": "Mul", "mean": "GlobalAveragePool", "copy": "Identity"}
        return self.node(names[node.operator], *inputs)

    def _activated(self, x: str, node: Node) -> str:
        match node.activation:
            case "none":
                return x
            case "relu6":
                return self.node("Clip", x, np.float32(0), np.float32(6))
            case "silu":
                return self.node("Mul", x, self.node("Sigmoid", x))
            case "hardsigmoid":
                return self.node("HardSigmoid", x, alpha=1 / 6)
        return self.node({"relu": "Relu", "hardswish": "HardSwish", "sigmoid": "Sigmoid"}[node.activation], x)

    def _add_int8(self, node: Node) -> bool:
        """Add a layer that works on bytes, if this one can."""
        if not set(node.inputs) <= self.grids.keys():
            return False
        if node.operator in ("upsample", "maxpool") and node.activation == "none":
            self.grids[node.name] = self.grids[node.inputs[0]]
            own = self._bytes(node.inputs[0])[0]
            self.bytes[node.name] = self._doubled(own) if node.operator == "upsample" else self._plain(node, own)
        elif node.operator == "dense":
            product = self.node("QGemm", *self._factors(node), domain=MICROSOFT, transB=1)
            self.floats[node.name] = self._activated(product, node)
        elif node.name not in self.grids or node.activation not in CLAMPS:
            return False
        elif node.operator == "conv":
            *x, weight, steps, zeros, bias = self._factors(node)
            factors = *x, weight.transpose(TO_PLANES), steps, zeros, *self.grids[node.name], bias
            self.bytes[node.name] = self.node("QLinearConv", *factors, **_geometry(node, weight))
        elif node.operator == "add":
            first, second = map(self._bytes, node.inputs)
            self.bytes[node.name] = self.node("QLinearAdd", *first, *second, *self.grids[node.name], domain=MICROSOFT)
        else:
            return False
        return True

    def _doubled(self, x: str) -> str:
        """Repeat each cell, then each row. Resize copies bytes one at a time, and the transpositions cancel out."""
        x = cells = self.node("Transpose", x, perm=FROM_PLANES)
        for axis in (3, 2):
            x = self.node("Concat", x, x, axis=axis)
        shape = self.node("Mul", self.node("Shape", cells), np.array([1, 2, 2, 1]))
        return self.node("Transpose", self.node("Reshape", x, shape), perm=TO_PLANES)

    def _folded(self, node: Node) -> tuple[Floats, Floats]:
        weight, bias = self.graph.folded(node.name)
        return np.pad(weight, [(0, 0)] * 3 + [(0, 1)]) if node.inputs == (IMAGE,) else weight, bias

    def _factors(self, node: Node) -> tuple[Any, ...]:
        (x, scale, zero), (weight, bias) = self._bytes(node.inputs[0]), self._folded(node)
        # A dead channel's tiny step would make its bias overflow.
        whole, steps = quantised(weight, largest_weight(node), np.abs(bias) / (scale * 2**29) + 1e-12)
        return (
            x,
            scale,
            zero,
            whole,
            steps,
            np.zeros(len(steps), np.int8),
            np.rint(bias / (scale * steps)).astype(np.int32),
        )


def _geometry(node: Node, weight: np.ndarray) -> dict[str, Any]:
    return {"strides": [node.stride] * 2, "pads": [side // 2 for side in weight.shape[1:3]] * 2, "group": node.groups}
