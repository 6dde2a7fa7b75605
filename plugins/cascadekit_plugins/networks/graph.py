"""A network as data: a list of layers from a fixed vocabulary, and their arrays. Maps are (N, H, W, C)."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np

from cascadekit import Floats, InputError

Activation = Literal["none", "relu", "relu6", "hardswish", "silu", "hardsigmoid", "sigmoid"]
Operator = Literal["conv", "dense", "add", "multiply", "upsample", "maxpool", "mean", "copy"]
Size = Annotated[int, msgspec.Meta(ge=1, le=2**16)]

NORM = ("scale", "shift", "mean", "variance")
EPSILON = 1e-5
MOST_NODES = 2000
MOST_VALUES = 4096  # in all maps together, for each pixel of the input; ResNet-50 has about 330
MOST_PRODUCTS = 10**6  # likewise; ResNet-50 has 82,000


class Shape(NamedTuple):
    """A map's channels, and the input's pixels along one of its cells. Rows and pooled vectors have the stride 0."""

    channels: Size
    stride: Annotated[int, msgspec.Meta(ge=0, le=64)]


class Node(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One layer, whose output goes by its name.

    Its arrays are NAME.weight, as (outputs, height, width, inputs) or (outputs, inputs); NAME.bias, or the four of a
    batch normalisation; and NAME.range, the span of an output that may be held in 8 bits. Padding is half the kernel.
    """

    name: str
    operator: Operator
    inputs: tuple[str, ...]
    activation: Activation = "none"
    stride: Annotated[int, msgspec.Meta(ge=1, le=16)] = 1
    groups: Size = 1
    window: Annotated[int, msgspec.Meta(ge=1, le=7)] = 1


class _Structure(msgspec.Struct, forbid_unknown_fields=True):
    inputs: dict[str, Shape]
    nodes: Annotated[list[Node], msgspec.Meta(max_length=MOST_NODES)]
    outputs: list[str]


@dataclass
class Graph:
    """Inputs, layers in order, the names of the outputs, and the layers' arrays."""

    inputs: dict[str, Shape]
    nodes: list[Node] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray], name: str) -> Graph:
        """Read and check the graph that `to_state` stored."""
        try:
            structure = msgspec.json.decode(state[name].tobytes(), type=_Structure)
        except (KeyError, msgspec.MsgspecError) as error:
            raise InputError(f"the network's graph {name!r} is missing or damaged: {error}") from None
        arrays = {key.removeprefix(f"{name}/"): array for key, array in state.items() if key.startswith(f"{name}/")}
        graph = cls(structure.inputs, structure.nodes, structure.outputs, arrays)
        graph.shapes()
        return graph

    def to_state(self, name: str) -> dict[str, np.ndarray]:
        """Return the graph as arrays: its structure as JSON under `name`, and the others below that."""
        text = msgspec.json.encode(_Structure(self.inputs, self.nodes, self.outputs))
        return {name: np.frombuffer(text, np.uint8), **{f"{name}/{key}": array for key, array in self.arrays.items()}}

    def shapes(self) -> dict[str, Shape]:
        """Return every value's shape. A graph that does not fit together, or is too costly to run, is refused."""
        shapes, values, products = dict(self.inputs), 0.0, 0.0
        for node in self.nodes:
            if node.name in shapes or not set(node.inputs) <= shapes.keys():
                raise InputError(f"the network's layer {node.name!r} repeats a name or lacks an input")
            shape = shapes[node.name] = self._shape(node, [shapes[name] for name in node.inputs])
            cells = 1 / (shape.stride or 64) ** 2
            values += shape.channels * cells
            products += np.size(self.arrays.get(f"{node.name}.weight", ())) * cells
        if values > MOST_VALUES or products > MOST_PRODUCTS or not set(self.outputs) <= shapes.keys():
            raise InputError("the network is too large to run, or lacks an output")
        return shapes

    def folded(self, name: str) -> tuple[Floats, Floats]:
        """Return a layer's weight and bias, with its batch normalisation folded in."""
        weight = self.arrays[f"{name}.weight"].astype(np.float32)
        if f"{name}.bias" in self.arrays:
            return weight, self.arrays[f"{name}.bias"].astype(np.float32)
        scale, shift, mean, variance = (self.arrays[f"{name}.{part}"].astype(np.float32) for part in NORM)
        gain = scale / np.sqrt(np.abs(variance) + np.float32(EPSILON))
        weight *= gain.reshape(-1, *[1] * (weight.ndim - 1))
        return weight, (shift - mean * gain).astype(np.float32)

    def pruned(self) -> Graph:
        """Return the graph without the layers that no output needs."""
        needed = set(self.outputs)
        for node in reversed(self.nodes):
            needed.update(node.inputs if node.name in needed else ())
        arrays = {key: array for key, array in self.arrays.items() if key.rpartition(".")[0] in needed}
        return replace(self, nodes=[node for node in self.nodes if node.name in needed], arrays=arrays)

    def _shape(self, node: Node, given: list[Shape]) -> Shape:
        is_valid = len(given) == (2 if node.operator in ("add", "multiply") else 1)
        channels, stride = given[0] if given else (0, 0)
        match node.operator:
            case "conv" | "dense":
                weight = np.shape(self.arrays.get(f"{node.name}.weight", ()))
                parts = ("bias",) if f"{node.name}.bias" in self.arrays else NORM
                is_valid &= (
                    len(weight) == (4 if node.operator == "conv" else 2) and weight[-1] * node.groups == channels
                )
                is_valid &= all(np.shape(self.arrays.get(f"{node.name}.{part}", ())) == weight[:1] for part in parts)
                is_valid &= all(side % 2 for side in weight[1:-1]) and weight[0] > 0 and weight[0] % node.groups == 0
                channels, stride = weight[0], stride * node.stride
            case "add" | "multiply":
                is_valid &= {shape.channels for shape in given} == {channels}
                is_valid &= len({shape.stride for shape in given} - {0}) < 2
                stride = max((shape.stride for shape in given), default=0)
            case "upsample":
                is_valid, stride = is_valid and stride > 0 and stride % 2 == 0, stride // 2
            case "maxpool":
                is_valid, stride = is_valid and node.window % 2 == 1, stride * node.stride
            case "mean":
                stride = 0
        if not is_valid or stride > 64 or np.shape(self.arrays.get(f"{node.name}.range", (0, 0))) != (2,):
            raise InputError(f"the network's layer {node.name!r} does not fit its inputs or its arrays")
        return Shape(channels, stride)


class Builder:
    """Adds layers to a graph: with random weights, or with those of (inputs + 1, outputs) `matrices`, bias last."""

    def __init__(self, graph: Graph, matrices: Mapping[str, np.ndarray] | None = None, seed: int = 0) -> None:
        self.graph, self.matrices, self.rng = graph, matrices, np.random.default_rng(seed)

    def channels(self, x: str) -> int:
        """Return a value's number of channels."""
        return self.graph.shapes()[x].channels

    def conv(self, name: str, x: str, channels: int, kernel: int = 3, stride: int = 1) -> str:
        """Convolve, normalise and rectify."""
        self._weights(name, (channels, kernel, kernel, self.channels(x)), 1, is_normalised=True)
        return self.node(Node(name, "conv", (x,), "relu", stride))

    def project(self, name: str, x: str, channels: int) -> str:
        """Mix a map's channels linearly."""
        self._weights(name, (channels, 1, 1, self.channels(x)), 0.05)
        return self.node(Node(name, "conv", (x,)))

    def dense(self, name: str, rows: str, width: int, rectify: bool = True) -> str:
        """Apply a fully connected layer."""
        self._weights(name, (width, self.channels(rows)), 1 if rectify else 0.05)
        return self.node(Node(name, "dense", (rows,), "relu" if rectify else "none"))

    def add(self, x: str, other: str) -> str:
        """Add two values of one shape."""
        return self.node(Node(f"{other}+", "add", (x, other)))

    def upsample(self, x: str) -> str:
        """Double the resolution by repeating cells."""
        return self.node(Node(f"{x}^", "upsample", (x,)))

    def node(self, node: Node) -> str:
        """Append a layer and return its name."""
        self.graph.nodes.append(node)
        return node.name

    def _weights(self, name: str, shape: tuple[int, ...], gain: float, is_normalised: bool = False) -> None:
        outputs, inputs = shape[0], int(np.prod(shape[1:]))
        if self.matrices is None:
            arrays = {"weight": self.rng.standard_normal(shape, np.float32) * np.float32(gain / inputs**0.5)}
            starts = dict(zip(NORM, (1, 0, 0, 1), strict=True)) if is_normalised else {"bias": 0}
            arrays |= {part: np.full(outputs, value, np.float32) for part, value in starts.items()}
        elif np.shape(matrix := self.matrices.get(name, np.empty(0))) == (inputs + 1, outputs):
            arrays = {"weight": np.ascontiguousarray(matrix[:-1].T).reshape(shape), "bias": matrix[-1].copy()}
        else:
            raise InputError(f"the network needs its array {name!r} as {(inputs + 1, outputs)}, not {np.shape(matrix)}")
        self.graph.arrays |= {f"{name}.{part}": array for part, array in arrays.items()}
