"""What BE and WS have in common: cutting windows into cells of the edge maps, and scaling by the best window."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cascadekit import Floats, Scene, Windows
from cascadekit_plugins.analyses.oriented_edges import OrientedEdges
from cascadekit_plugins.analyses.pixel_windows import Corners, PixelWindows

Cuts = NDArray[np.int32]


def cell_cuts(cells: int, longest: int) -> Cuts:
    """Return where the cells begin and end, from the window's side, in a row for each length up to `longest`.

    A length too short to cut gets a row of zeros. Its cells are empty, so its windows measure nothing.
    """
    lengths = np.arange(longest + 1)[:, None]
    cuts = (2 * np.arange(cells + 1) * lengths + cells - 1) // (2 * cells)
    return np.where(lengths < cells, 0, cuts).astype(np.int32)


def measure_cells(
    scene: Scene, windows: Windows, cells: int, measure: Callable[[Floats, Corners, Cuts], Floats]
) -> Floats:
    """Return `measure(integral, corners, cuts)`, divided by its highest value among the candidate windows."""
    rounded = PixelWindows.of(scene, windows)
    cuts = cell_cuts(cells, max(scene.width, scene.height))
    values = rounded.in_original_order(measure(scene.get(OrientedEdges()), rounded.corners, cuts))
    candidates = values[~windows.is_truth] if windows.columns else values
    peak = candidates.max(initial=0)
    return values / peak if peak > 0 else np.zeros_like(values)
