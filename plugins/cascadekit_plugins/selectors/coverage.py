"""Orders windows so that every prefix has the most recall that can be expected of it."""

import heapq
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from cascadekit import Component, Floats, Indices, Limits, Scene, Windows, kernel
from cascadekit.boxes import areas
from cascadekit.ordering import best_first
from cascadekit_plugins.features.attached import column


@dataclass(frozen=True)
class Coverage(Component):
    """Treats each window as a guess at an object, with a chance in proportion to exp(score).

    The next window is always the one that most raises the expected average recall over all the guesses. So a box
    that many guesses agree on comes early, and near copies of it come when nothing better is left. One ordering
    serves every budget. The scores returned are those gains.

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
        for name, weight in self.favour.items():
            scores = scores + np.float32(weight) * column(windows, name).reshape(len(scores))
        rows = best_first(scores, self.pool)
        # In order of area, the windows that can overlap one enough are a short stretch.
        rows = rows[best_first(-areas(windows.boxes)[rows])]
        boxes = windows.boxes.take(rows, axis=0)
        sizes = areas(boxes)
        starts = np.searchsorted(sizes, sizes * np.float32(self.least_overlap))
        stops = np.searchsorted(sizes, sizes / np.float32(self.least_overlap), "right")
        chances = np.exp(np.maximum(self.sharpness * (scores[rows] - scores.max(initial=-np.inf)), -30))
        guesses = np.vstack([boxes.T, sizes, chances, np.full_like(sizes, self.least_overlap)])
        chosen, gains = _cover(np.ascontiguousarray(guesses), starts, stops, budget)
        return rows[chosen], gains


@kernel
def _cover(guesses: Floats, starts: Indices, stops: Indices, budget: int) -> tuple[Indices, Floats]:
    # Gains only shrink, so one that is fresh and still beats the stale ones is the best.
    queue = [(-_gain(guesses, row, starts[row], stops[row], False), row) for row in range(len(starts))]
    heapq.heapify(queue)
    chosen, gains = np.empty(min(budget, len(starts)), np.intp), np.empty(min(budget, len(starts)), np.float32)
    count = 0
    while count < len(chosen) and len(queue):
        before, row = heapq.heappop(queue)
        gain = min(_gain(guesses, row, starts[row], stops[row], False), -before)
        if len(queue) and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, row))
        elif gain > 0:  # an exact copy of a chosen window adds nothing
            _gain(guesses, row, starts[row], stops[row], True)
            chosen[count], gains[count] = row, gain
            count += 1
    return chosen[:count], gains[:count]


@kernel
def _gain(guesses: Floats, row: int, start: int, stop: int, take: bool) -> np.float32:
    """Return how much a window would add to the expected overlap. With `take`, record that it was chosen."""
    x1, y1, x2, y2, size = guesses[0, row], guesses[1, row], guesses[2, row], guesses[3, row], guesses[4, row]
    left, top, right, bottom = guesses[0, start:], guesses[1, start:], guesses[2, start:], guesses[3, start:]
    sizes, chances, covered = guesses[4, start:], guesses[5, start:], guesses[6, start:]
    gain = zero = np.float32(0)
    for other in range(stop - start):
        width = max(min(x2, right[other]) - max(x1, left[other]), zero)
        shared = width * max(min(y2, bottom[other]) - max(y1, top[other]), zero)
        overlap = shared / (size + sizes[other] - shared)
        gain += chances[other] * max(overlap - covered[other], zero)
        if take:
            covered[other] = max(covered[other], overlap)
    return gain
