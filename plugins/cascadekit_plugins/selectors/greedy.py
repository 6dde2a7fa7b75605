"""Greedy non-maximum suppression."""

from dataclasses import dataclass
from typing import Annotated

from cascadekit import Component, Floats, Indices, Limits, Scene, Windows
from cascadekit.ordering import suppress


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
