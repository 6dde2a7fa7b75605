"""The paper's random baseline."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import Component, Limits, Scene, Windows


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
        size = np.array([[scene.width], [scene.height]], np.float32)
        least = np.minimum(size, self.min_side)
        first, second = scene.rng("uniform").random((2, 2, self.count), np.float32)
        starts = np.floor(first * (size - least + 1))
        ends = size - np.floor(second * (size - least - starts + 1))
        return Windows(np.stack([*starts, *ends], axis=1))
