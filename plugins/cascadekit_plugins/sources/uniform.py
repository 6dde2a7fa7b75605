"""The paper's random baseline."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import Component, Floats, Limits, Scene, Windows, kernel


@dataclass(frozen=True)
class Uniform(Component):
    """Draws the top-left corner anywhere, then the bottom-right one anywhere in what remains.

    Attributes:
        count: How many windows.
        min_side: In pixels, where the image is that large.
    """

    count: Annotated[int, Limits(ge=1, le=10_000_000)] = 100_000
    min_side: Annotated[int, Limits(ge=1, le=8192)] = 4

    def generate(self, scene: Scene) -> Windows:
        draws = scene.rng("uniform").random((2, 2, self.count), np.float32)
        size = np.array([scene.width, scene.height], np.float32)
        return Windows(_boxes(draws, size, np.minimum(size, self.min_side)))


@kernel
def _boxes(draws: Floats, size: Floats, least: Floats) -> Floats:
    boxes, one = np.empty((draws.shape[2], 4), np.float32), np.float32(1)
    for row in range(len(boxes)):
        for axis in range(2):
            room = size[axis] - least[axis] + one
            boxes[row, axis] = start = np.floor(draws[0, axis, row] * room)
            boxes[row, axis + 2] = size[axis] - np.floor(draws[1, axis, row] * (room - start))
    return boxes
