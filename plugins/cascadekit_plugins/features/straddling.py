"""SS: the superpixel straddling of Alexe, Deselaers and Ferrari (CVPR 2010)."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cascadekit import Component, Floats, Scene, Windows, kernel
from cascadekit_plugins.analyses.pixel_windows import Corners, PixelWindows
from cascadekit_plugins.analyses.superpixels import SuperpixelMap, Superpixels
from cascadekit_plugins.kernels import lanes

_GROUP = 16

_Integers = NDArray[np.int32]


@dataclass(frozen=True)
class Straddling(Component):
    """1 for a window that cuts no superpixel, down to 0 for one that lies inside a large one.

    Attributes:
        superpixels: The segmentation.
    """

    superpixels: Superpixels = field(default_factory=Superpixels)

    def compute(self, scene: Scene, windows: Windows) -> Floats:
        rounded = PixelWindows.of(scene, windows)
        return rounded.in_original_order(straddling(scene.get(self.superpixels), rounded.corners))


def straddling(superpixels: SuperpixelMap, corners: Corners) -> Floats:
    """Return 1 − Σ min(a superpixel's pixels inside, its pixels outside) / area, for each window.

    Sixteen superpixels at a time share an integral image, a lane each. It covers only their bounding box, and only
    the rows and columns on which some window has a side.
    """
    height, width = superpixels.labels.shape
    used_x, used_y = np.zeros(width + 1, bool), np.zeros(height + 1, bool)
    _mark_sides(corners, used_x, used_y)
    straddled = np.zeros(len(corners), np.float32)
    for first in range(0, len(superpixels.sizes), _GROUP):
        boxes = superpixels.boxes[first : first + _GROUP]
        xs, column_of = _grid_lines(used_x, boxes[:, 0].min(), boxes[:, 2].max())
        ys, row_of = _grid_lines(used_y, boxes[:, 1].min(), boxes[:, 3].max())
        integral = lanes.aligned((len(ys), len(xs), _GROUP))
        _integrate(superpixels.runs, first, xs, ys, column_of, np.zeros((len(xs), _GROUP), np.float32), integral)
        _add_straddled(integral, column_of * _GROUP, row_of * (len(xs) * _GROUP), corners, straddled)
    return _relative_to_area(straddled, corners)


def _grid_lines(used: NDArray[np.bool], low: np.int32, high: np.int32) -> tuple[_Integers, _Integers]:
    """Return the used places from `low` to `high`, and for every place the first of those at or after it."""
    lines = np.concatenate([[low], low + 1 + np.flatnonzero(used[low + 1 : high]), [high]]).astype(np.int32)
    return lines, lines[:-1].searchsorted(np.arange(len(used))).astype(np.int32)


@kernel
def _mark_sides(corners: Corners, used_x: NDArray[np.bool], used_y: NDArray[np.bool]) -> None:
    for window in range(len(corners)):
        used_x[np.uint32(corners[window, 0])] = used_x[np.uint32(corners[window, 2])] = True
        used_y[np.uint32(corners[window, 1])] = used_y[np.uint32(corners[window, 3])] = True


@kernel
def _integrate(
    runs: _Integers, first: int, xs: _Integers, ys: _Integers, column_of: _Integers, counts: Floats, integral: Floats
) -> None:
    """Sweep down the runs. `counts` holds each superpixel's pixels so far between a grid column and the one before."""
    run = 0
    for line in range(len(ys)):
        while run < len(runs) and runs[run, 0] < ys[line]:
            start, end, lane = runs[run, 1], runs[run, 2], runs[run, 3] - first
            if 0 <= lane < _GROUP:
                for column in range(column_of[start + 1], column_of[end] + 1):
                    inside = min(end, xs[np.uint32(column)]) - max(start, xs[np.uint32(column - 1)])
                    counts[np.uint32(column), np.uint32(lane)] += np.float32(inside)
            run += 1
        running = lanes.filled(0.0, _GROUP)
        for column in range(len(xs)):
            running = running + lanes.load(counts, column * _GROUP, _GROUP)
            lanes.store(integral, (line * len(xs) + column) * _GROUP, running)


@kernel
def _add_straddled(integral: Floats, x_at: _Integers, y_at: _Integers, corners: Corners, straddled: Floats) -> None:
    sizes = lanes.load(integral, integral.size - _GROUP, _GROUP)
    for window in range(len(corners)):
        top, bottom = y_at[np.uint32(corners[window, 1])], y_at[np.uint32(corners[window, 3])]
        if top != bottom:
            left, right = x_at[np.uint32(corners[window, 0])], x_at[np.uint32(corners[window, 2])]
            above_bottom = lanes.load(integral, bottom + right, _GROUP) - lanes.load(integral, bottom + left, _GROUP)
            above_top = lanes.load(integral, top + right, _GROUP) - lanes.load(integral, top + left, _GROUP)
            inside = above_bottom - above_top
            straddled[window] += lanes.total(lanes.lesser(inside, sizes - inside))


@kernel
def _relative_to_area(straddled: Floats, corners: Corners) -> Floats:
    for window in range(len(corners)):
        area = np.float32((corners[window, 2] - corners[window, 0]) * (corners[window, 3] - corners[window, 1]))
        straddled[window] = np.float32(1) - straddled[window] / area
    return straddled
