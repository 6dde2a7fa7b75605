"""BE: the paper's boundary edge distribution."""

from dataclasses import dataclass

import numpy as np

from cascadekit import Component, Floats, Scene, Windows, kernel
from cascadekit_plugins.analyses.oriented_edges import ORIENTATIONS
from cascadekit_plugins.analyses.pixel_windows import Corners
from cascadekit_plugins.features.edge_cells import Cuts, measure_cells
from cascadekit_plugins.kernels import lanes

CELLS = 6
# The gradient's direction that each cell expects, in degrees with y pointing down, and the weights from the rim inward.
DIRECTIONS = (
    (45, 90, 90, 90, 90, 135),
    (0, 45, 90, 90, 135, 0),
    (0, 0, 45, 135, 0, 0),
    (0, 0, 135, 45, 0, 0),
    (0, 135, 90, 90, 45, 0),
    (135, 90, 90, 90, 90, 45),
)
RING_WEIGHTS = (1.0, 0.5, 0.0)


@dataclass(frozen=True)
class BoundaryEdges(Component):
    """How much edge runs along a window's rim, from 0 to 1 for the image's best window."""

    def compute(self, scene: Scene, windows: Windows) -> Floats:
        return measure_cells(scene, windows, CELLS, boundary_edges)


def boundary_edges(integral: Floats, corners: Corners, cuts: Cuts) -> Floats:
    """Return the weighted sum over each window's 6×6 cells of the edges in the direction that the cell expects."""
    return _weighted_corners(integral, corners, cuts, _corner_weights())


def _corner_weights() -> Floats:
    """Cells share corners of the integral image, so each of the 7×7 corners gets one weight for each orientation."""
    rows, columns = np.indices((CELLS, CELLS))
    rings = np.minimum.reduce([rows, columns, CELLS - 1 - rows, CELLS - 1 - columns])
    cells = np.zeros((CELLS + 2, CELLS + 2, ORIENTATIONS), np.float32)
    cells[rows + 1, columns + 1, np.array(DIRECTIONS) // 45] = np.array(RING_WEIGHTS)[rings]
    return np.diff(np.diff(cells, axis=0), axis=1)


@kernel
def _weighted_corners(integral: Floats, corners: Corners, cuts: Cuts, weights: Floats) -> Floats:
    values = np.empty(len(corners), np.float32)
    stride = integral.shape[1]
    for window in range(len(corners)):
        left, top = corners[window, 0], corners[window, 1]
        width, height = np.uint32(corners[window, 2] - left), np.uint32(corners[window, 3] - top)
        total = lanes.filled(0.0, ORIENTATIONS)
        for i in range(CELLS + 1):
            row, row_total = (top + cuts[height, i]) * stride + left, lanes.filled(0.0, ORIENTATIONS)
            for j in range(CELLS + 1):
                weight = lanes.load(weights, (i * (CELLS + 1) + j) * ORIENTATIONS, ORIENTATIONS)
                row_total = row_total + weight * lanes.load(
                    integral, (row + cuts[width, j]) * ORIENTATIONS, ORIENTATIONS
                )
            total = total + row_total
        values[window] = max(lanes.total(total), np.float32(0)) if min(width, height) >= CELLS else 0
    return values
