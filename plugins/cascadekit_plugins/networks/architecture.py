"""The box network: what its weights mean, and the shape that a new one gets.

The trunk, an encoder with a feature pyramid, gives a scored box for every anchor and a fine map of channels.
A small head pools those channels around any box, scores it and regresses its sides.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Annotated

import msgspec
import numpy as np

from cascadekit import Floats, InputError
from cascadekit_plugins.networks.graph import Builder, Graph, Shape
from cascadekit_plugins.networks.lowering import IMAGE

BACKBONE_STRIDE = 16
COARSEST_STRIDE = 32
ANCHOR_OUTPUTS = 5  # a score and four side shifts
HEAD_OUTPUTS = 9  # the same, and the logarithm of each shift's expected error
SUMMARY_WIDTH = 48
SCORE_PRIOR = -5.0  # nearly every anchor is background

Length = Annotated[float, msgspec.Meta(ge=0.01, le=4096)]
Lengths = Annotated[tuple[Length, ...], msgspec.Meta(min_length=1, max_length=8)]


class Design(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What gives a network's inputs and outputs their meaning. Lengths are in the canvas's pixels.

    Attributes:
        anchor_sizes: For each of the strides 8, 16 and 32.
        anchor_aspects: Width over height. Each size has them all.
        knots: The borders of the head's pooling bins as fractions of a box's side. Thin bins straddle the sides.
        pixels: The mean and deviation by which pixels are normalised.
        shape_unit: The head is told a box's width and height as logarithms of multiples of this.
        small_anchor: The closer look gives the boxes of anchors up to this size,
        small_box: and its head takes the boxes up to this size.
    """

    anchor_sizes: tuple[Lengths, Lengths, Lengths]
    anchor_aspects: Lengths
    knots: Annotated[
        tuple[Annotated[float, msgspec.Meta(ge=-10, le=10)], ...], msgspec.Meta(min_length=2, max_length=17)
    ]
    pixels: tuple[Annotated[int, msgspec.Meta(ge=0, le=255)], Length]
    shape_unit: Length
    small_anchor: Length
    small_box: Length

    @property
    def levels(self) -> dict[int, int]:
        """The number of anchors in a cell, by stride."""
        return {8 << level: len(sizes) * len(self.anchor_aspects) for level, sizes in enumerate(self.anchor_sizes)}

    def box_shapes(self, boxes: Floats) -> Floats:
        """Return what the head is told of width and height, which pooling hides from it."""
        sides: Floats = np.log(np.maximum(boxes[..., 2:] - boxes[..., :2], 1) / np.float32(self.shape_unit))
        return sides


NEW_DESIGN = Design(
    anchor_sizes=((11, 24), (44, 72), (120, 200)),
    anchor_aspects=(0.4, 1.0, 2.4),
    knots=(-0.35, -0.08, 0.08, 0.3, 0.7, 0.92, 1.08, 1.35),
    pixels=(115, 64),
    shape_unit=64,
    small_anchor=130,
    small_box=160,
)


@dataclass(frozen=True, eq=False)
class Weights:
    """A whole network. The trunk's outputs are the anchors' at each stride, then the map."""

    design: Design
    trunk: Graph
    head: Graph

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray]) -> Weights:
        """Read and check a network, which may come from a stranger's file."""
        trunk, head = Graph.from_state(state, "trunk"), Graph.from_state(state, "head")
        try:
            design = msgspec.json.decode(state["design"].tobytes(), type=Design)
        except (KeyError, msgspec.MsgspecError) as error:
            raise InputError(f"the network's design is missing or damaged: {error}") from None
        *levels, maps = [trunk.shapes()[name] for name in trunk.outputs] or [Shape(0, 0)]
        pooled = Shape((len(design.knots) - 1) ** 2 * maps.channels, 0)
        if (
            levels != [(count * ANCHOR_OUTPUTS, stride) for stride, count in design.levels.items()]
            or not maps.stride
            or trunk.inputs.get(IMAGE) != (3, 1)
            or head.inputs != {"pooled": pooled, "sides": (2, 0)}
            or [head.shapes()[name] for name in head.outputs] != [(HEAD_OUTPUTS, 0), (SUMMARY_WIDTH, 0)]
            or any(first >= second for first, second in pairwise(design.knots))
        ):
            raise InputError("the network's graphs do not fit its design")
        return cls(design, trunk, head)

    def to_state(self) -> dict[str, np.ndarray]:
        """Return the arrays that a model file keeps."""
        design = np.frombuffer(msgspec.json.encode(self.design), np.uint8)
        return {"design": design, **self.trunk.to_state("trunk"), **self.head.to_state("head")}


def build(
    design: Design,
    widths: tuple[int, int, int],
    extras: Mapping[str, int],
    encoder: Graph | None = None,
    matrices: Mapping[str, np.ndarray] | None = None,
    seed: int = 0,
) -> Weights:
    """Return a network with random weights, or with those of `matrices`.

    Args:
        design: Its anchors, bins and normalisation.
        widths: The channels at stride 8, those of the map, and the units of the head's first layer.
        extras: The channels of further inputs at the backbone's stride, by name.
        encoder: A graph whose outputs have the strides 4, 8, 16 and 32. Without one, a plain encoder is built.
        matrices: See `Builder`.
        seed: For the random weights.
    """
    width, channels, head_width = widths
    sizes = 32, width, width + 32, 2 * width + 32
    trunk = encoder or Graph({IMAGE: Shape(3, 1)})
    ops = Builder(trunk, matrices, seed)
    if encoder is None:
        maps = _plain_encoder(ops, sizes, extras)
    else:
        maps = [
            x if ops.channels(x) == size else ops.conv(f"lateral{4 << level}", x, size, kernel=1)
            for level, (x, size) in enumerate(zip(encoder.outputs, sizes, strict=True))
        ]

    def merge(name: str, fine: str, coarse: str) -> str:
        return ops.add(fine, ops.upsample(ops.conv(name, coarse, ops.channels(fine), kernel=1)))

    up16 = _block(ops, "up16", merge("from32", maps[2], maps[3]))
    up8 = _block(ops, "up8", merge("from16", maps[1], up16))
    up32 = maps[3]
    if encoder is not None:  # large objects get the finer levels' sides
        up32 = _block(ops, "up32", ops.add(up32, ops.conv("to32", up16, sizes[3], stride=2)))
    up4 = ops.conv("up4", merge("from8", maps[0], up8), channels)
    levels = [
        ops.project(f"anchors{stride}", level, count * ANCHOR_OUTPUTS)
        for (stride, count), level in zip(design.levels.items(), (up8, up16, up32), strict=True)
    ]
    trunk.outputs = [*levels, up4]
    for name in levels if matrices is None else ():
        trunk.arrays[f"{name}.bias"][::ANCHOR_OUTPUTS] = SCORE_PRIOR
    if encoder is not None:
        graft(trunk, extras, seed + 2)

    head = Graph({"pooled": Shape((len(design.knots) - 1) ** 2 * channels, 0), "sides": Shape(2, 0)})
    ops = Builder(head, matrices, seed + 1)
    hidden = ops.add(ops.dense("head", "pooled", head_width), ops.dense("shape", "sides", head_width))
    summary = ops.dense("summary", hidden, SUMMARY_WIDTH)
    head.outputs = [ops.dense("verdict", summary, HEAD_OUTPUTS, rectify=False), summary]
    return Weights(design, trunk, head)


def graft(trunk: Graph, extras: Mapping[str, int], seed: int) -> None:
    """Give a trained trunk further inputs, which at first change next to nothing.

    They join the first residual path at their stride, so that all the deeper layers can work on them.
    """
    shapes = trunk.shapes()
    summed = {name for node in trunk.nodes if node.operator == "add" for name in node.inputs}
    place, joint = next(
        (index, node.name)
        for index, node in enumerate(trunk.nodes, 1)
        if node.name in summed and shapes[node.name].stride == BACKBONE_STRIDE
    )
    later, trunk.nodes = trunk.nodes[place:], trunk.nodes[:place]
    outputs, trunk.outputs = trunk.outputs, []
    joined = _joined(Builder(trunk, None, seed), joint, extras)
    for name in extras:
        trunk.arrays[f"{name}.scale"][:] = 0.1
    for node in later:
        trunk.nodes.append(
            msgspec.structs.replace(node, inputs=tuple(joined if x == joint else x for x in node.inputs))
        )
    trunk.outputs = outputs


def _plain_encoder(ops: Builder, sizes: Sequence[int], extras: Mapping[str, int]) -> list[str]:
    down4 = ops.conv("down4", ops.conv("stem", IMAGE, sizes[0], kernel=7, stride=4), sizes[0])
    down8 = _block(ops, "down8b", ops.conv("down8", down4, sizes[1], stride=2))
    down16 = _block(ops, "down16b", _joined(ops, ops.conv("down16", down8, sizes[2], stride=2), extras))
    down32 = _block(ops, "down32c", _block(ops, "down32b", ops.conv("down32", down16, sizes[3], stride=2)))
    return [down4, down8, down16, down32]


def _joined(ops: Builder, x: str, extras: Mapping[str, int]) -> str:
    for name, channels in extras.items():
        ops.graph.inputs[extra_input(name)] = Shape(channels, BACKBONE_STRIDE)
        x = ops.add(x, ops.conv(name, extra_input(name), ops.channels(x), kernel=1))
    return x


def _block(ops: Builder, name: str, x: str) -> str:
    return ops.add(x, ops.conv(name, x, ops.channels(x)))


def extra_input(layer: str) -> str:
    """Return the name of the trunk's input that a layer takes from the backbone."""
    return f"{layer} input"


def grid_size(width: int, height: int, cells: float) -> tuple[int, int]:
    """Return the columns and rows of a grid of about `cells` squared cells, near the image's aspect."""
    stretch = min(max(width / height, 1 / 4), 4) ** 0.5
    return max(1, round(cells * stretch)), max(1, round(cells / stretch))


def canvas_size(width: int, height: int, side: float) -> tuple[int, int]:
    """Return a size of about `side` squared pixels that every stride divides."""
    columns, rows = grid_size(width, height, side / COARSEST_STRIDE)
    return columns * COARSEST_STRIDE, rows * COARSEST_STRIDE


@lru_cache(maxsize=32)
def anchors(design: Design, width: int, height: int) -> Floats:
    """Return the anchor boxes of a canvas, in the order of the network's outputs."""
    levels = []
    for stride, sizes in zip(design.levels, design.anchor_sizes, strict=True):
        half = np.array(
            [(size * aspect**0.5, size / aspect**0.5) for size in sizes for aspect in design.anchor_aspects]
        )
        x, y = np.meshgrid(np.arange(stride / 2, width, stride), np.arange(stride / 2, height, stride))
        centres = np.stack([x, y, x, y], axis=-1).reshape(-1, 1, 4)
        levels.append((centres + np.hstack([-half, half]) / 2).reshape(-1, 4))
    boxes: Floats = np.clip(np.concatenate(levels), 0, [width, height, width, height]).astype(np.float32)
    boxes.flags.writeable = False
    return boxes
