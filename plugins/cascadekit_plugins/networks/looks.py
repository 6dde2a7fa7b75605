"""What the box network made of a scene. Boxes go in and come out in the scene's pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cascadekit import Floats, Indices
from cascadekit.boxes import areas, rescaled
from cascadekit.ordering import best_first
from cascadekit_plugins.kernels.pooling import ChannelTable
from cascadekit_plugins.networks import architecture
from cascadekit_plugins.networks.layers import Layers
from cascadekit_plugins.networks.shifts import shifted

CHUNK = 240  # boxes whose pooled channels fit the processor's second-level cache
# In pixels squared of the closer look's canvas: its anchors up to the first, and boxes up to the second, are small.
SMALL_ANCHOR = 56**2
SMALL_BOX = 110**2


@dataclass(frozen=True, eq=False)
class Look:
    """One pass of the network, at one scale."""

    table: ChannelTable
    anchor_outputs: Floats
    canvas: tuple[int, int]
    scene_size: tuple[int, int]
    layers: Layers
    head_width: int

    def best_boxes(self, count: int, largest: float = np.inf) -> tuple[Floats, Floats]:
        """Return the boxes of the best anchors up to an area, and their scores as logits."""
        allowed = _anchors_up_to(self.canvas, largest)
        rows = allowed[best_first(self.anchor_outputs[allowed, 0], count)]
        outputs = self.anchor_outputs.take(rows, axis=0)
        boxes = shifted(architecture.anchors(*self.canvas).take(rows, axis=0), outputs[:, 1:])
        return rescaled(boxes, self.canvas, self.scene_size), outputs[:, 0]

    def judge(self, boxes: Floats, rows: Indices, out: Floats) -> None:
        """Write the head's outputs and summary for some rows of `boxes` to the same rows of `out`."""
        boxes = rescaled(boxes.take(rows, axis=0), self.scene_size, self.canvas)
        shapes, in_map = architecture.box_shapes(boxes), boxes / np.float32(architecture.MAP_STRIDE)
        for start in range(0, len(boxes), CHUNK):
            part = slice(start, start + CHUNK)
            pooled = self.table.pool(in_map[part], architecture.HEAD_KNOTS, 1 / architecture.MAP_STRIDE)
            out[rows[part]] = np.hstack(architecture.head(self.layers, pooled, shapes[part], self.head_width))


@dataclass(frozen=True, eq=False)
class NetworkView:
    """A look at the whole scene, and perhaps a closer one that takes over the small boxes."""

    looks: Sequence[Look]

    def best_boxes(self, count: int, small: int) -> tuple[Floats, Floats]:
        """Return `count` boxes of the first look and `small` small ones of the last, with their scores as logits."""
        boxes, logits = zip(
            self.looks[0].best_boxes(count), self.looks[-1].best_boxes(small, SMALL_ANCHOR), strict=True
        )
        return np.concatenate(boxes), np.concatenate(logits)

    def judge(self, boxes: Floats, rows: Indices) -> Floats:
        """Return for these rows a score, four shifts, their log errors and the summary behind them; else zeros."""
        out = np.zeros((len(boxes), architecture.HEAD_OUTPUTS + architecture.SUMMARY_WIDTH), np.float32)
        wide, close = self.looks[0], self.looks[-1]
        is_small = areas(boxes)[rows] * (np.prod(close.canvas) / np.prod(close.scene_size)) < SMALL_BOX
        wide.judge(boxes, rows[~is_small], out)
        close.judge(boxes, rows[is_small], out)
        return out


@lru_cache(maxsize=32)
def _anchors_up_to(canvas: tuple[int, int], area: float) -> Indices:
    return np.flatnonzero(areas(architecture.anchors(*canvas)) <= area)
