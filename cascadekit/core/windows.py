"""Candidate boxes as columns of arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cascadekit.arrays import Floats, Indices

SCORE = "score"
TRUTH = "truth"


@dataclass(frozen=True, eq=False)
class Windows:
    """Boxes in a scene's pixels, with whatever their sources measured about them.

    Attributes:
        boxes: (N, 4) float32 x1, y1, x2, y2. Those that a cascade hands to a component lie inside the scene and
            are at least one pixel wide and high. They need not be whole numbers.
        columns: (N,) or (N, k) float32 arrays by name. After a layer, "score" holds that layer's scores.
    """

    boxes: Floats
    columns: Mapping[str, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def is_truth(self) -> np.ndarray:
        """Flag the ground-truth rows that training appends. A feature must not let them affect other rows."""
        return self.columns[TRUTH] > 0 if TRUTH in self.columns else np.zeros(len(self), bool)

    def take(self, rows: Indices) -> "Windows":
        """Return the given rows, in that order."""
        columns = {name: column.take(rows, axis=0) for name, column in self.columns.items()}
        return Windows(self.boxes.take(rows, axis=0), columns)

    def head(self, count: int) -> "Windows":
        """Return the first rows."""
        return Windows(self.boxes[:count], {name: column[:count] for name, column in self.columns.items()})

    def with_columns(self, **columns: Floats) -> "Windows":
        """Return the same boxes with these columns added or replaced."""
        return Windows(self.boxes, {**self.columns, **columns})

    @staticmethod
    def join(parts: Sequence["Windows"]) -> "Windows":
        """Concatenate windows. Rows whose part lacks a column get zeros in it."""
        if len(parts) == 1:
            return parts[0]
        shapes = {name: column.shape[1:] for part in parts for name, column in part.columns.items()}
        columns = {
            name: np.concatenate([part.columns.get(name, np.zeros((len(part), *shape), np.float32)) for part in parts])
            for name, shape in shapes.items()
        }
        return Windows(np.concatenate([part.boxes for part in parts]), columns)
