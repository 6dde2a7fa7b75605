"""The baseline of Figure 7(b)."""

from dataclasses import dataclass

import numpy as np

from cascadekit import Component, Floats, Scene, Windows


@dataclass(frozen=True)
class Constant(Component):
    """1 for every window, so that sampling in proportion to it draws windows at random."""

    def compute(self, scene: Scene, windows: Windows) -> Floats:
        return np.ones(len(windows), np.float32)
