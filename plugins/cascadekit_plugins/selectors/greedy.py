"""Greedy non-maximum suppression."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import Component, Floats, Indices, Limits, Scene, Windows, kernel
from cascadekit.ordering import best_first


@dataclass(frozen=True)
class Greedy(Component):
    """Takes windows best first, passing over those that overlap one already taken.

    Attributes:
        threshold: The highest overlap allowed. Lowering it favours recall at loose overlaps over exact boxes.
    """

    threshold: Annotated[float, Limits(ge=0, le=1)] = 0.75

    def select(self, scene: Scene, windows: Windows, scores: Floats, budget: int) -> tuple[Indices, Floats]:
        rows = suppress(windows.boxes, scores, self.threshold, budget)
        return rows, scores[rows]


def suppress(boxes: Floats, scores: Floats, threshold: float, budget: int) -> Indices:
    """Return the rows of at most `budget` boxes, best first, of which no two overlap by more than `threshold`."""
    rows = np.empty(min(budget, len(boxes)), np.intp)
    return rows[: _suppress(boxes, best_first(scores), np.float32(threshold), rows)]


@kernel
def _suppress(boxes: Floats, order: Indices, threshold: np.float32, rows: Indices) -> int:
    block = 128  # long enough to vectorise, short enough to leave soon after the first clash
    taken = np.empty((len(rows) // block + 1, 5, block), np.float32)
    count, zero = 0, np.float32(0)
    for row in order:
        if count == len(rows):
            break
        left, top, right, bottom = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
        area, clashes = (right - left) * (bottom - top), False
        for part in range((count + block - 1) // block):
            for other in range(block):
                width = min(right, taken[part, 2, other]) - max(left, taken[part, 0, other])
                height = min(bottom, taken[part, 3, other]) - max(top, taken[part, 1, other])
                shared = max(width, zero) * height
                clashes |= shared > threshold * (area + taken[part, 4, other] - shared)
            if clashes:
                break
        if not clashes:
            part, place = divmod(count, block)
            # The rest of a new block repeats its first box, so that every block is full.
            for other in range(place, place + 1 if place else block):
                taken[part, 0, other], taken[part, 1, other], taken[part, 2, other] = left, top, right
                taken[part, 3, other], taken[part, 4, other] = bottom, area
            rows[count] = row
            count += 1
    return count
