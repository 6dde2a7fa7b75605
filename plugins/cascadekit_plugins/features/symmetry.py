"""WS: the paper's window symmetry."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np

from cascadekit import Component, Floats, Limits, Scene, Windows, kernel
from cascadekit_plugins.analyses.oriented_edges import ORIENTATIONS
from cascadekit_plugins.analyses.pixel_windows import Corners
from cascadekit_plugins.features.edge_cells import Cuts, measure_cells
from cascadekit_plugins.kernels import lanes
from cascadekit_plugins.kernels.lanes import Lanes

CELLS = 4

_Row = tuple[Lanes, Lanes, Lanes, Lanes]


@dataclass(frozen=True)
class WindowSymmetry(Component):
    """How well a window's edges match their mirror images, from 0 to 1 for the image's best window.

    Attributes:
        centre_weight: Of the four central cells; the twelve outer ones weigh 1.
    """

    centre_weight: Annotated[float, Limits(ge=0, le=100)] = 0.25

    def compute(self, scene: Scene, windows: Windows) -> Floats:
        return measure_cells(scene, windows, CELLS, partial(window_symmetry, centre_weight=self.centre_weight))


def window_symmetry(integral: Floats, corners: Corners, cuts: Cuts, centre_weight: float = 0.25) -> Floats:
    """Return the edge strength that each window's 4×4 cells share with their reflections in both axes."""
    return _symmetry(integral, corners, cuts, np.full(ORIENTATIONS, centre_weight, np.float32))


@kernel
def _sums_above(integral: Floats, start: int, xs: tuple[int, int, int, int]) -> _Row:
    """Return the edges of each column of cells, from the top of the image down to the row of the corner `start`."""
    a = lanes.load(integral, start * ORIENTATIONS, ORIENTATIONS)
    b = lanes.load(integral, (start + xs[0]) * ORIENTATIONS, ORIENTATIONS)
    c = lanes.load(integral, (start + xs[1]) * ORIENTATIONS, ORIENTATIONS)
    d = lanes.load(integral, (start + xs[2]) * ORIENTATIONS, ORIENTATIONS)
    e = lanes.load(integral, (start + xs[3]) * ORIENTATIONS, ORIENTATIONS)
    return b - a, c - b, d - c, e - d


@kernel
def _between(upper: _Row, lower: _Row) -> _Row:
    return lower[0] - upper[0], lower[1] - upper[1], lower[2] - upper[2], lower[3] - upper[3]


@kernel
def _shared(top_left: Lanes, top_right: Lanes, bottom_left: Lanes, bottom_right: Lanes) -> Lanes:
    """Intersect four cells that are each other's reflections."""
    right, below = lanes.reflected(top_right), lanes.reflected(bottom_left)
    sideways = lanes.lesser(top_left, right) + lanes.lesser(below, bottom_right)
    return sideways + (lanes.lesser(top_left, below) + lanes.lesser(right, bottom_right))


@kernel
def _symmetry(integral: Floats, corners: Corners, cuts: Cuts, centre_weight: Floats) -> Floats:
    values = np.empty(len(corners), np.float32)
    stride, weight = integral.shape[1], lanes.load(centre_weight, 0, ORIENTATIONS)
    for window in range(len(corners)):
        left, top = corners[window, 0], corners[window, 1]
        width, height = np.uint32(corners[window, 2] - left), np.uint32(corners[window, 3] - top)
        start, xs = top * stride + left, (cuts[width, 1], cuts[width, 2], cuts[width, 3], cuts[width, 4])
        line0 = _sums_above(integral, start, xs)
        line1 = _sums_above(integral, start + cuts[height, 1] * stride, xs)
        line2 = _sums_above(integral, start + cuts[height, 2] * stride, xs)
        line3 = _sums_above(integral, start + cuts[height, 3] * stride, xs)
        line4 = _sums_above(integral, start + cuts[height, 4] * stride, xs)
        a, b, c, d = _between(line0, line1), _between(line1, line2), _between(line2, line3), _between(line3, line4)
        rim = _shared(a[0], a[3], d[0], d[3]) + _shared(a[1], a[2], d[1], d[2]) + _shared(b[0], b[3], c[0], c[3])
        values[window] = max(lanes.total(rim + weight * _shared(b[1], b[2], c[1], c[2])), np.float32(0))
    return values
