"""Orders windows so that every prefix has the most recall that can be expected of it."""

import math
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from cascadekit import Component, Floats, Indices, Limits, Scene, Windows, kernel
from cascadekit.boxes import areas
from cascadekit.ordering import best_first
from cascadekit_plugins.kernels.lanes import LANES, aligned, filled, greater, lesser, load, store, total

# The guesses are stored in blocks of LANES, with a plane for each of their values.
PLANES = 7
LEFT, TOP, RIGHT, BOTTOM, SIZE, CHANCE, COVERED = (plane * LANES for plane in range(PLANES))
BLOCK = PLANES * LANES
LARGEST = 1e38
LAST_ROW = 2**32 - 1


@dataclass(frozen=True)
class Coverage(Component):
    """Treats each window as a guess at an object, with a chance in proportion to exp(score).

    The next window is always the one that most raises the expected average recall over all the guesses. So a box
    that many guesses agree on comes early, and near copies of it come when nothing better is left. One ordering
    serves every budget. The scores returned are those gains, which can be compared between images and tiles.

    Attributes:
        sharpness: Multiplies the scores. More trusts the ranker, and less spreads the windows out.
        least_overlap: A window does nothing for a guess that it overlaps less than this.
        pool: Only so many of the best windows take part. Time grows with its square.
        favour: Columns of the windows to add to the scores first, with their weights. A ranker knows only the classes
            that it was trained on; favouring `grouping`'s "votes" keeps a share of the budget for the others.
    """

    sharpness: Annotated[float, Limits(gt=0, le=100)] = 1.0
    least_overlap: Annotated[float, Limits(ge=0.1, le=0.95)] = 0.5
    pool: Annotated[int, Limits(ge=1, le=50_000)] = 10_000
    favour: dict[str, Annotated[float, Limits(ge=-100, le=100)]] = field(default_factory=dict)

    def select(self, scene: Scene, windows: Windows, scores: Floats, budget: int) -> tuple[Indices, Floats]:
        exact = scores.astype(np.float64)  # in which no sum of weighted float32 columns overflows
        for name, weight in self.favour.items():
            exact += np.float64(weight) * windows.column(name).reshape(len(scores))
        exact = np.clip(exact, -LARGEST, LARGEST)
        rows = best_first(exact.astype(np.float32), self.pool)
        # In order of area, the windows that can overlap one enough are a short stretch.
        rows = rows[best_first(-areas(windows.boxes)[rows])]
        boxes = windows.boxes.take(rows, axis=0)
        sizes = areas(boxes)
        starts = np.searchsorted(sizes, sizes * np.float32(self.least_overlap)) // LANES
        stops = -(-np.searchsorted(sizes, sizes / np.float32(self.least_overlap), "right") // LANES)
        best = exact.max(initial=-LARGEST)
        chances = np.exp(np.maximum(self.sharpness * (exact[rows] - best), -30))
        planes = np.zeros((PLANES, math.ceil(len(rows) / LANES) * LANES), np.float32)
        planes[:, : len(rows)] = *boxes.T, sizes, chances, np.full_like(sizes, self.least_overlap)
        guesses = aligned((planes.shape[1] // LANES, PLANES, LANES))
        guesses[...] = planes.reshape(PLANES, -1, LANES).transpose(1, 0, 2)
        chosen, gains = _cover(guesses.ravel(), starts, stops, budget)
        return rows[chosen], gains * np.float32(np.exp(np.clip(self.sharpness * best, -40, 60)))


@kernel
def _cover(guesses: Floats, starts: Indices, stops: Indices, budget: int) -> tuple[Indices, Floats]:
    # A tournament: each node holds the higher key of its two children, and the leaves are the windows.
    leaves = len(starts)
    tree = np.zeros(2 * leaves + 2, np.int64)
    for row in range(leaves):
        _enter(tree, leaves, row, _gain(guesses, row, starts[row], stops[row], False))
    chosen, gains = np.empty(min(budget, leaves), np.intp), np.empty(min(budget, leaves), np.float32)
    count = 0
    while count < len(chosen) and tree[1] > LAST_ROW:  # an exact copy of a chosen window gains nothing
        row = LAST_ROW - (tree[1] & LAST_ROW)
        gain = _gain(guesses, row, starts[row], stops[row], False)
        # Gains only shrink, so one that is fresh and still beats the stale ones is the best.
        if _enter(tree, leaves, row, gain) and gain > 0:
            _gain(guesses, row, starts[row], stops[row], True)
            _enter(tree, leaves, row, np.float32(0))
            chosen[count], gains[count] = row, gain
            count += 1
    return chosen[:count], gains[:count]


@kernel
def _enter(tree: NDArray[np.int64], leaves: int, row: int, gain: np.float32) -> bool:
    """Set a window's gain and return whether it now leads. Its key is the gain's bits above the row, counted down."""
    key = best = np.int64(np.float32(gain).view(np.int32)) << 32 | LAST_ROW - row
    node, one = np.uintp(leaves + row), np.uintp(1)
    tree[node] = key
    while node > one:
        best = max(best, tree[node ^ one])
        node >>= one
        tree[node] = best
    return bool(best == key)


@kernel
def _gain(guesses: Floats, row: int, start: int, stop: int, take: bool) -> np.float32:
    """Return how much a window would add to the expected overlap. With `take`, record that it was chosen."""
    own = row // LANES * BLOCK + row % LANES
    x1, y1 = filled(guesses[own + LEFT], LANES), filled(guesses[own + TOP], LANES)
    x2, y2 = filled(guesses[own + RIGHT], LANES), filled(guesses[own + BOTTOM], LANES)
    size = filled(guesses[own + SIZE], LANES)
    gain = zero = filled(0.0, LANES)
    for at in range(start * BLOCK, stop * BLOCK, BLOCK):
        width = lesser(x2, load(guesses, at + RIGHT, LANES)) - greater(x1, load(guesses, at + LEFT, LANES))
        height = lesser(y2, load(guesses, at + BOTTOM, LANES)) - greater(y1, load(guesses, at + TOP, LANES))
        # A negative height gives a negative overlap, which counts for nothing.
        shared, covered = greater(width, zero) * height, load(guesses, at + COVERED, LANES)
        overlap = greater(shared / (size + load(guesses, at + SIZE, LANES) - shared), covered)
        gain = gain + load(guesses, at + CHANCE, LANES) * (overlap - covered)
        if take:
            store(guesses, at + COVERED, overlap)
    return total(gain)
