"""Runs the box network, and holds what it made of a scene. Boxes go in and come out in the scene's pixels."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from cascadekit import Floats, Indices, InputError, Pixels
from cascadekit.boxes import areas, mirrored, rescaled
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
from cascadekit_plugins.networks.lowering import IMAGE, grid_of, image_input, lower
from cascadekit_plugins.networks.sessions import start_session
from cascadekit_plugins.networks.shifts import lots, shifted

CHUNK = 384  # boxes whose pooled channels fit the processor's second-level cache
# What a mirror does to the head's outputs: a score, four shifts, and their four log errors.
MIRROR_ORDER, MIRROR_SIGNS = [0, 3, 2, 1, 4, 7, 6, 5, 8], np.array([1, -1, 1, -1, 1, 1, 1, 1, 1], np.float32)


class Runtime:
    """A network, started on a device."""

    def __init__(self, weights: Weights, device: str = "cpu", int8: bool = True) -> None:
        self.design, self.inputs = weights.design, weights.trunk.inputs
        self.chunk = CHUNK if device == "cpu" else 32 * CHUNK
        int8 = int8 and device == "cpu"  # the 8-bit operators exist for the processor only
        self.trunk = start_session(lower(weights.trunk, int8=int8, pixels=self.design.pixels), device)
        self.head = start_session(lower(weights.head, int8=int8), device)
        span = weights.head.arrays.get("pooled.range")
        self.pooled_grid = grid_of(*span.tolist()) if int8 and span is not None else None

    def views(
        self, images: Sequence[Pixels], backbones: Sequence[Floats | None], sides: Sequence[float]
    ) -> list[NetworkView]:
        """Look at each image at each side. Images with equal canvases go through the trunk together.

        The looks between the first and the last see the image mirrored, so that they make other mistakes.
        """
        sizes = [(image.shape[1], image.shape[0]) for image in images]
        looks: list[list[Look]] = [[] for _ in images]
        for number, side in enumerate(sides):
            groups, mirror = defaultdict(list), 0 < number < len(sides) - 1
            for index, size in enumerate(sizes):
                groups[canvas_size(*size, side)].append(index)
            for canvas, members in groups.items():
                inputs = [self._inputs(images[index], backbones[index], canvas, mirror) for index in members]
                batch = {name: np.stack([own[name] for own in inputs]) for name in self.inputs}
                *levels, maps = self.trunk.run(None, batch)
                outputs = np.hstack([level.reshape(len(members), -1, ANCHOR_OUTPUTS) for level in levels])
                for row, index in enumerate(members):
                    looks[index].append(Look(self, ChannelTable(maps[row]), outputs[row], canvas, sizes[index], mirror))
        return [NetworkView(own) for own in looks]

    def _inputs(
        self, image: Pixels, backbone: Floats | None, canvas: tuple[int, int], mirror: bool
    ) -> dict[str, np.ndarray]:
        if mirror:
            image, backbone = np.asarray(cv2.flip(image, 1)), None if backbone is None else backbone[:, ::-1]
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
    is_mirrored: bool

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
        return rescaled(self._facing(boxes), self.canvas, self.scene_size), outputs[:, 0]

    def judge(self, boxes: Floats, rows: Indices, out: Floats) -> None:
        """Write the head's outputs and summary for some rows of `boxes` to the same rows of `out`."""
        boxes = self._facing(rescaled(boxes.take(rows, axis=0), self.scene_size, self.canvas))
        cell = self.table.size[0] / self.canvas[0]
        sides, in_map = self.design.box_shapes(boxes), boxes * np.float32(cell)
        for start in range(0, len(boxes), self._runtime.chunk):
            part = slice(start, start + self._runtime.chunk)
            pooled = self.table.pool(in_map[part], self.design.knots, cell, self._runtime.pooled_grid)
            verdicts, summaries = self._runtime.head.run(None, {"pooled": pooled, "sides": sides[part]})
            out[rows[part], HEAD_OUTPUTS:] = summaries
            out[rows[part], :HEAD_OUTPUTS] = verdicts[:, MIRROR_ORDER] * MIRROR_SIGNS if self.is_mirrored else verdicts

    def _facing(self, boxes: Floats) -> Floats:
        return mirrored(boxes, self.canvas[0]) if self.is_mirrored else boxes


class NetworkView:
    """A look at the whole scene, and perhaps a close one that takes over the small boxes.

    Each look between those two judges its share of all the boxes, drawn by lot.
    """

    def __init__(self, looks: Sequence[Look]) -> None:
        self.looks = looks
        self._last: tuple[Floats, Indices, Floats] | None = None  # a feature and a refiner ask the same

    def best_boxes(self, count: int, small: int) -> tuple[Floats, Floats]:
        """Return `count` boxes of the wider looks and `small` small ones of the last, with their scores as logits."""
        wider, close = self.looks[:-1] or self.looks, self.looks[-1]
        parts = [look.best_boxes((count + number) // len(wider)) for number, look in enumerate(wider)]
        parts += [close.best_boxes(small, close.design.small_anchor)] if small else []
        boxes, logits = zip(*parts, strict=True)
        return np.concatenate(boxes), np.concatenate(logits)

    def judge(self, boxes: Floats, rows: Indices) -> Floats:
        """Return for these rows a score, four shifts, their log errors and the summary behind them; else zeros."""
        if (last := self._last) and np.array_equal(last[0], boxes) and np.array_equal(last[1], rows):
            return last[2]
        out = np.zeros((len(boxes), HEAD_OUTPUTS + SUMMARY_WIDTH), np.float32)
        judges = self._judges(boxes.take(rows, axis=0))
        for number, look in enumerate(self.looks):
            look.judge(boxes, rows[judges == number], out)
        self._last = boxes.copy(), rows, out
        return out

    def _judges(self, boxes: Floats) -> Indices:
        close, last = self.looks[-1], len(self.looks) - 1
        is_small = areas(boxes) * (math.prod(close.canvas) / math.prod(close.scene_size)) < close.design.small_box**2
        if last < 2:
            return is_small * last
        drawn = lots(boxes, 0) % len(self.looks)
        return np.where((drawn > 0) & (drawn < last), drawn, is_small * last)


@lru_cache(maxsize=32)
def _anchors_up_to(design: Design, canvas: tuple[int, int], size: float) -> Indices:
    return np.flatnonzero(areas(anchors(design, *canvas)) <= size**2)
