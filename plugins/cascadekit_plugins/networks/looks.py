"""Runs the box network, and holds what it made of a scene. Boxes go in and come out in the scene's pixels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cascadekit import Floats, Indices, InputError, Pixels
from cascadekit.boxes import areas, rescaled
from cascadekit.images import resize
from cascadekit.ordering import best_first
from cascadekit_plugins.kernels.pooling import ChannelTable
from cascadekit_plugins.networks.architecture import (
    ANCHOR_OUTPUTS,
    HEAD_OUTPUTS,
    SUMMARY_WIDTH,
    Design,
    Weights,
    anchors,
    canvas_size,
)
from cascadekit_plugins.networks.backbone_maps import on_canvas, trunk_inputs
from cascadekit_plugins.networks.lowering import IMAGE, image_input, lower
from cascadekit_plugins.networks.sessions import start_session
from cascadekit_plugins.networks.shifts import shifted

CHUNK = 128  # boxes whose pooled channels fit the processor's second-level cache


class Runtime:
    """A network, started on a device."""

    def __init__(self, weights: Weights, device: str = "cpu", int8: bool = True) -> None:
        self.design, self.inputs = weights.design, weights.trunk.inputs
        self.chunk = CHUNK if device == "cpu" else 64 * CHUNK
        int8 = int8 and device == "cpu"  # the 8-bit operators exist for the processor only
        self.trunk = start_session(lower(weights.trunk, int8=int8, pixels=self.design.pixels), device)
        self.head = start_session(lower(weights.head, int8=int8), device)

    def views(
        self, images: Sequence[Pixels], backbones: Sequence[Floats | None], sides: Sequence[float]
    ) -> list[NetworkView]:
        """Look at each image at each side. Images with equal canvases go through the trunk together."""
        sizes = [(image.shape[1], image.shape[0]) for image in images]
        looks: list[list[Look]] = [[] for _ in images]
        for side in sides:
            groups = defaultdict(list)
            for index, size in enumerate(sizes):
                groups[canvas_size(*size, side)].append(index)
            for canvas, members in groups.items():
                inputs = [self._inputs(images[index], backbones[index], canvas) for index in members]
                batch = {name: np.stack([own[name] for own in inputs]) for name in self.inputs}
                *levels, maps = self.trunk.run(None, batch)
                outputs = np.hstack([level.reshape(len(members), -1, ANCHOR_OUTPUTS) for level in levels])
                for row, index in enumerate(members):
                    looks[index].append(Look(self, ChannelTable(maps[row]), outputs[row], canvas, sizes[index]))
        return [NetworkView(own) for own in looks]

    def _inputs(self, image: Pixels, backbone: Floats | None, canvas: tuple[int, int]) -> dict[str, np.ndarray]:
        inputs = {} if backbone is None else trunk_inputs(on_canvas(backbone, canvas), self.inputs)
        wanted = {name: shape.channels for name, shape in self.inputs.items() if name != IMAGE}
        if any(name not in inputs or inputs[name].shape[2] != channels for name, channels in wanted.items()):
            raise InputError("the network was trained with another backbone than it has now: train it again")
        return inputs | {IMAGE: image_input(resize(image, canvas))}


@dataclass(frozen=True, eq=False)
class Look:
    """One pass of the trunk, at one scale."""

    _runtime: Runtime
    table: ChannelTable
    anchor_outputs: Floats
    canvas: tuple[int, int]
    scene_size: tuple[int, int]

    @property
    def design(self) -> Design:
        """What the outputs mean."""
        return self._runtime.design

    def best_boxes(self, count: int, largest: float = np.inf) -> tuple[Floats, Floats]:
        """Return the boxes of the best anchors up to a size, and their scores as logits."""
        allowed = _anchors_up_to(self.design, self.canvas, largest)
        rows = allowed[best_first(self.anchor_outputs[:, 0].take(allowed), count)]
        outputs = self.anchor_outputs.take(rows, axis=0)
        boxes = shifted(anchors(self.design, *self.canvas).take(rows, axis=0), outputs[:, 1:])
        return rescaled(boxes, self.canvas, self.scene_size), outputs[:, 0]

    def judge(self, boxes: Floats, rows: Indices, out: Floats) -> None:
        """Write the head's outputs and summary for some rows of `boxes` to the same rows of `out`."""
        boxes, cell = (
            rescaled(boxes.take(rows, axis=0), self.scene_size, self.canvas),
            self.table.size[0] / self.canvas[0],
        )
        sides, in_map = self.design.box_shapes(boxes), boxes * np.float32(cell)
        for start in range(0, len(boxes), self._runtime.chunk):
            part = slice(start, start + self._runtime.chunk)
            pooled = self.table.pool(in_map[part], self.design.knots, cell)
            out[rows[part]] = np.hstack(self._runtime.head.run(None, {"pooled": pooled, "sides": sides[part]}))


class NetworkView:
    """A look at the whole scene, and perhaps a closer one that takes over the small boxes."""

    def __init__(self, looks: Sequence[Look]) -> None:
        self.looks = looks
        self._last: tuple[Floats, Indices, Floats] | None = None  # a feature and a refiner ask the same

    def best_boxes(self, count: int, small: int) -> tuple[Floats, Floats]:
        """Return `count` boxes of the first look and `small` small ones of the last, with their scores as logits."""
        wide, close = self.looks[0], self.looks[-1]
        parts = [wide.best_boxes(count), *([close.best_boxes(small, close.design.small_anchor)] if small else [])]
        boxes, logits = zip(*parts, strict=True)
        return np.concatenate(boxes), np.concatenate(logits)

    def judge(self, boxes: Floats, rows: Indices) -> Floats:
        """Return for these rows a score, four shifts, their log errors and the summary behind them; else zeros."""
        if (last := self._last) and np.array_equal(last[0], boxes) and np.array_equal(last[1], rows):
            return last[2]
        out = np.zeros((len(boxes), HEAD_OUTPUTS + SUMMARY_WIDTH), np.float32)
        wide, close = self.looks[0], self.looks[-1]
        is_small = areas(boxes)[rows] * (np.prod(close.canvas) / np.prod(close.scene_size)) < close.design.small_box**2
        wide.judge(boxes, rows[~is_small], out)
        close.judge(boxes, rows[is_small], out)
        self._last = boxes.copy(), rows, out
        return out


@lru_cache(maxsize=32)
def _anchors_up_to(design: Design, canvas: tuple[int, int], size: float) -> Indices:
    return np.flatnonzero(areas(anchors(design, *canvas)) <= size**2)
