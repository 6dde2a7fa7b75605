"""Hands the ranker what sources and earlier layers measured."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import Component, Floats, Limits, Scene, Windows


@dataclass(frozen=True)
class Attached(Component):
    """Copies the windows' own columns. Rows from a source that lacks one hold zeros.

    Attributes:
        names: The columns, such as "fill" from `grouping` or "score" from the layer before.
    """

    names: Annotated[tuple[str, ...], Limits(min_length=1)] = ("score",)

    def compute(self, scene: Scene, windows: Windows) -> Floats:
        return np.column_stack([windows.column(name) for name in self.names])
