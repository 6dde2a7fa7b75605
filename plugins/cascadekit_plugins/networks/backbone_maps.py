"""What the box network reads of a backbone's map: its features, and how alike its cells are."""

from collections.abc import Collection, Sequence

import numpy as np

from cascadekit import Floats, Indices, kernel
from cascadekit_plugins.networks.architecture import BACKBONE_STRIDE, extra_input

# The names of the layers that take them.
FEATURES, LIKENESS = "backbone", "likeness"
NEIGHBOURS = (-4, -2, -1, 0, 1, 2, 4)  # in cells, along each axis


def on_canvas(maps: np.ndarray, canvas: tuple[int, int], part: Sequence[float] = (0, 0, 1, 1)) -> Floats:
    """Resample a backbone's map to the grid where it joins the network. `part` is a box in shares of the image."""
    places = []
    for axis in (0, 1):
        have, want = maps.shape[axis], canvas[1 - axis] // BACKBONE_STRIDE
        start, stop = part[1 - axis], part[3 - axis]
        places.append(np.clip((start + (stop - start) * (np.arange(want) + 0.5) / want) * have - 0.5, 0, have - 1))
    return _interpolated(np.ascontiguousarray(maps, np.float32), *places)


def trunk_inputs(maps: Floats, wanted: Collection[str]) -> dict[str, np.ndarray]:
    """Return those of the trunk's `wanted` inputs that come from a backbone's map on the canvas."""
    names = [name for name in (LIKENESS, FEATURES) if extra_input(name) in wanted]
    return {extra_input(name): maps if name == FEATURES else likeness(maps) for name in names}


def likeness(maps: Floats) -> Floats:
    """Return the cosine between each cell and each of its neighbours, and zero for those outside the map.

    That says what belongs together without saying what it is, so nothing about classes can be learned from it.
    """
    lengths = np.sqrt(np.einsum("ijk,ijk->ij", maps, maps))
    return _cosines(maps, 1 / np.maximum(lengths, np.float32(1e-6)), np.array(NEIGHBOURS))


@kernel
def _interpolated(maps: Floats, ys: np.ndarray, xs: np.ndarray) -> Floats:
    out = np.empty((len(ys), len(xs), maps.shape[2]), np.float32)
    for row, y in enumerate(ys):
        top, bottom, down = int(y), min(int(y) + 1, maps.shape[0] - 1), np.float32(y % 1)
        for column, x in enumerate(xs):
            left, right, across = int(x), min(int(x) + 1, maps.shape[1] - 1), np.float32(x % 1)
            for channel in range(maps.shape[2]):
                upper, lower = maps[top, left, channel], maps[bottom, left, channel]
                upper += across * (maps[top, right, channel] - upper)
                lower += across * (maps[bottom, right, channel] - lower)
                out[row, column, channel] = upper + down * (lower - upper)
    return out


@kernel
def _cosines(maps: Floats, per_length: Floats, steps: Indices) -> Floats:
    rows, columns, depth = maps.shape
    count = len(steps) ** 2
    out = np.zeros((rows, columns, count), np.float32)
    for y in range(rows):
        for x in range(columns):
            # The steps are symmetric, so each pair is worked out once and given to both cells.
            for index in range(count // 2 + 1):
                v, u = y + steps[index // len(steps)], x + steps[index % len(steps)]
                if 0 <= v < rows and 0 <= u < columns:
                    product = np.float32(0)
                    for channel in range(depth):
                        product += maps[y, x, channel] * maps[v, u, channel]
                    out[y, x, index] = out[v, u, count - 1 - index] = product * per_length[y, x] * per_length[v, u]
    return out
