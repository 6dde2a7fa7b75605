"""Sampling in proportion to the score, with which the paper compares single features."""

from dataclasses import dataclass

import numpy as np

from cascadekit import Component, Floats, Indices, Scene, Windows
from cascadekit.ordering import best_first


@dataclass(frozen=True)
class Proportional(Component):
    """Draws windows without replacement. Those whose score is not positive come last, in random order."""

    def select(self, scene: Scene, windows: Windows, scores: Floats, budget: int) -> tuple[Indices, Floats]:
        # Sorting by log score plus Gumbel noise is the same as drawing one window after another.
        noise = scene.rng("proportional").gumbel(size=len(scores)).astype(np.float32)
        keys = np.log(np.maximum(scores, np.finfo(np.float32).tiny)) + noise
        rows = best_first(keys, budget)
        return rows, keys[rows]
