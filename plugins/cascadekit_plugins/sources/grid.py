"""The paper's regular baseline."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import Component, Floats, Limits, Scene, Windows


@dataclass(frozen=True)
class Grid(Component):
    """Every window whose sides lie on the lines of an even grid.

    Attributes:
        count: The grid is the finest that gives at most so many windows.
    """

    count: Annotated[int, Limits(ge=1, le=10_000_000)] = 100_000

    def generate(self, scene: Scene) -> Windows:
        rows = _spans(scene.height, math.isqrt(self.count))
        columns = _spans(scene.width, self.count // len(rows))
        boxes = np.empty((len(rows), len(columns), 4), np.float32)
        boxes[..., 0::2], boxes[..., 1::2] = columns, rows[:, None]
        return Windows(boxes.reshape(-1, 4))


def _spans(length: int, most: int) -> Floats:
    """Return the start and end of every run of cells; n cells have n(n + 1) / 2."""
    cells = min((math.isqrt(8 * most + 1) - 1) // 2, length)
    lines = np.linspace(0, length, cells + 1).round().astype(np.float32)
    return lines[np.stack(np.triu_indices(cells + 1, 1), axis=1)]
