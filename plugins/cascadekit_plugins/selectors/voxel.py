"""The paper's first stage of suppression, on grids over the four coordinates of a window."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray

from cascadekit import Component, Floats, Indices, Limits, Scene, Windows, kernel
from cascadekit.ordering import best_first

_Voxels = NDArray[np.uint32]


@dataclass(frozen=True)
class Voxel(Component):
    """Collects the best window of each voxel, from coarse grids to fine ones, and then the best of the rest.

    Attributes:
        count: How many windows to collect.
        rule: "best" takes every voxel's window. "maxima" takes it only if it beats those of the eight voxels
            beside it, which is the paper's wording and loses recall.
        levels: Each grid's number of bins on an axis.
    """

    count: Annotated[int, Limits(ge=1)] = 10_000
    rule: Literal["best", "maxima"] = "best"
    levels: Annotated[tuple[Annotated[int, Limits(ge=1, le=48)], ...], Limits(max_length=48)] = (
        *(2, 3, 4, 5, 6, 8, 10, 12, 20),
    )

    def select(self, scene: Scene, windows: Windows, scores: Floats, budget: int) -> tuple[Indices, Floats]:
        size, missing = (scene.width, scene.height), min(self.count, len(windows))
        winners = _winners_by_level(windows.boxes, scores, size, self.levels)
        is_taken = np.zeros(len(windows), bool)
        for bins in self.levels:
            rows, voxels = winners[bins]
            if self.rule == "maxima":
                rows = rows[_are_maxima(voxels, scores[rows], bins)]
            missing -= _take_best(rows[~is_taken[rows]], scores, missing, is_taken)
        if missing:
            _take_best(np.flatnonzero(~is_taken), scores, missing, is_taken)
        rows = np.flatnonzero(is_taken)
        rows = rows[best_first(scores[rows], budget)]
        return rows, scores[rows]


def _take_best(rows: Indices, scores: Floats, count: int, is_taken: np.ndarray) -> int:
    chosen = rows if len(rows) <= count else rows[best_first(scores[rows], count)]
    is_taken[chosen] = True
    return len(chosen)


def _winners_by_level(
    boxes: Floats, scores: Floats, size: tuple[int, int], levels: tuple[int, ...]
) -> dict[int, tuple[Indices, _Voxels]]:
    """Return for each level the rows that are best in their voxel, in order, and those voxels."""
    winners: dict[int, tuple[Indices, _Voxels]] = {}
    sides = np.ascontiguousarray(boxes.T)
    for bins in sorted(set(levels), reverse=True):
        # Where a finer grid divides this one, only its winners can win here.
        finer = min((other for other in winners if other % bins == 0), default=None)
        rows = None if finer is None else winners[finer][0]
        own_sides, own_scores = (sides, scores) if rows is None else (sides.take(rows, axis=1), scores.take(rows))
        voxels = _voxels(own_sides, *size, bins)
        won = _winners(voxels, own_scores, np.full(bins**4, -np.inf, np.float32))
        winners[bins] = won if rows is None else rows[won], voxels[won]
    return winners


def _are_maxima(voxels: _Voxels, scores: Floats, bins: int) -> np.ndarray:
    grid = np.full((bins + 1,) * 4, -np.inf, np.float32)  # the extra bin is the empty neighbour at both ends
    places = np.array(np.unravel_index(voxels, (bins,) * 4))
    grid[tuple(places)] = scores
    steps = np.vstack([np.eye(4, dtype=int), -np.eye(4, dtype=int)])
    return np.asarray(scores > np.max([grid[tuple(places + step[:, None])] for step in steps], axis=0))


@kernel
def _bin(pixel: np.float32, length: np.float32, bins: np.float32) -> np.float32:
    """The paper counts pixels from 1. Less a quarter, its ceiling becomes a floor that rounding cannot upset."""
    place: np.float32 = np.floor((np.floor(pixel + np.float32(0.5)) * bins - np.float32(0.25)) / length)
    return min(max(place, np.float32(0)), bins - np.float32(1))


@kernel
def _voxels(sides: Floats, width: int, height: int, count: int) -> _Voxels:
    voxels = np.empty(sides.shape[1], np.uint32)
    across, down, bins, one = np.float32(width), np.float32(height), np.float32(count), np.float32(1)
    for row in range(len(voxels)):
        start = _bin(sides[0, row] + one, across, bins) * bins + _bin(sides[1, row] + one, down, bins)
        end = _bin(sides[2, row], across, bins) * bins + _bin(sides[3, row], down, bins)
        voxels[row] = np.int32(start * bins * bins + end)
    return voxels


@kernel
def _winners(voxels: _Voxels, scores: Floats, highest: Floats) -> Indices:
    for row in range(len(voxels)):
        highest[voxels[row]] = max(highest[voxels[row]], scores[row])
    rows, count = np.empty(len(voxels), np.intp), 0
    for row in range(len(voxels)):
        wins = scores[row] == highest[voxels[row]]
        rows[count] = row
        count += wins
        highest[voxels[row]] += np.float32(np.inf) if wins else np.float32(0)  # of equal scores, the first wins
    return rows[:count]
