"""Averages a map's channels in a grid of cells laid over each box."""

from collections.abc import Sequence

import numpy as np

from cascadekit import Floats, kernel
from cascadekit.boxes import as_boxes
from cascadekit_plugins.kernels.lanes import LANES, aligned, filled, load, store


class ChannelTable:
    """The integral image of a (rows, columns, channels) map."""

    def __init__(self, maps: Floats) -> None:
        self.size: tuple[int, int] = maps.shape[1], maps.shape[0]
        self.channels: int = maps.shape[2]
        spare = -self.channels % LANES
        whole = np.pad(maps, ((0, 0), (0, 0), (0, spare))) if spare else maps
        self.sums = aligned((whole.shape[0] + 1, whole.shape[1] + 1, whole.shape[2]))
        self.sums[0] = self.sums[:, 0] = 0
        _integrate(np.ascontiguousarray(whole, np.float32), self.sums)

    def pool(
        self,
        boxes: Floats,
        knots: Sequence[float],
        least_side: float = 0.25,
        grid: tuple[np.float32, np.uint8] | None = None,
    ) -> np.ndarray:
        """Return (N, cells × channels) means for boxes in the map's pixels; the map is zero outside.

        `knots` are the cells' borders as rising fractions of a box's side, and may reach beyond 0 and 1. With a
        `grid`, a scale and a zero point, the means come as bytes.
        """
        means = np.empty((len(boxes), (len(knots) - 1) ** 2, self.sums.shape[2]), np.uint8 if grid else np.float32)
        scale, zero = np.array(grid or (1, 0), np.float32)
        _cell_means(self.sums, as_boxes(boxes), np.array(knots, np.float32), np.float32(least_side), scale, zero, means)
        return means[..., : self.channels].reshape(len(boxes), (len(knots) - 1) ** 2 * self.channels)


@kernel
def _integrate(maps: Floats, sums: Floats) -> None:
    rows, columns, depth = maps.shape
    for row in range(rows):
        for lane in range(0, depth, LANES):
            running = filled(0.0, LANES)
            for column in range(columns):
                running = running + load(maps, (row * columns + column) * depth + lane, LANES)
                above = (row * (columns + 1) + column + 1) * depth + lane
                store(sums, above + (columns + 1) * depth, running + load(sums, above, LANES))


@kernel
def _cell_means(
    sums: Floats,
    boxes: Floats,
    knots: Floats,
    least_side: np.float32,
    scale: np.float32,
    zero: np.float32,
    means: np.ndarray,
) -> None:
    count, depth = len(knots), sums.shape[2]
    steps = (depth, sums.shape[1] * depth)
    limits = (sums.shape[1] - 1, sums.shape[0] - 1)
    offsets, fractions = np.empty((2, count), np.intp), np.empty((2, count), np.float32)
    per_length, corners = np.empty((2, count), np.float32), np.empty(count * count * LANES, np.float32)
    for box in range(len(boxes)):
        for axis in range(2):
            side = max(boxes[box, axis + 2] - boxes[box, axis], least_side)
            for knot in range(count):
                place = min(max(boxes[box, axis] + side * knots[knot], np.float32(0)), np.float32(limits[axis]))
                pixel = max(min(int(place), limits[axis] - 1), 0)
                offsets[axis, knot], fractions[axis, knot] = pixel * steps[axis], place - np.float32(pixel)
            for knot in range(count - 1):
                per_length[axis, knot] = np.float32(1) / (side * (knots[knot + 1] - knots[knot]))
        for lane in range(0, depth, LANES):
            # Interpolating an integral image gives the exact sum up to a fractional position.
            for row in range(count):
                down = filled(fractions[1, row], LANES)
                for column in range(count):
                    at, across = offsets[1, row] + offsets[0, column] + lane, filled(fractions[0, column], LANES)
                    upper, lower = load(sums, at, LANES), load(sums, at + steps[1], LANES)
                    upper = upper + across * (load(sums, at + depth, LANES) - upper)
                    lower = lower + across * (load(sums, at + steps[1] + depth, LANES) - lower)
                    store(corners, (row * count + column) * LANES, upper + down * (lower - upper))
            for row in range(count - 1):
                per_height = per_length[1, row] / scale
                for column in range(count - 1):
                    at, below = (row * count + column) * LANES, ((row + 1) * count + column) * LANES
                    upper = load(corners, at + LANES, LANES) - load(corners, at, LANES)
                    lower = load(corners, below + LANES, LANES) - load(corners, below, LANES)
                    mean = (lower - upper) * filled(per_height * per_length[0, column], LANES) + filled(zero, LANES)
                    store(means, ((box * (count - 1) + row) * (count - 1) + column) * depth + lane, mean)
