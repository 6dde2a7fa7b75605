"""Candidate boxes as columns of arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cascadekit.arrays import Floats, Indices
from cascadekit.errors import ConfigError

SCORE = "score"
TRUTH = "truth"
MASKS = "masks"
PROBABILITY = "probability"


@dataclass(frozen=True, eq=False)
class Windows:
    """Boxes in a scene's pixels, with whatever their sources measured about them.

    Attributes:
        boxes: (N, 4) float32 x1, y1, x2, y2. Those that a cascade hands to a component lie inside the scene and
            are at least one pixel wide and high. They need not be whole numbers.
        columns: (N,) or (N, k) float32 arrays by name. After a layer, "score" holds that layer's scores.
            "masks" holds for each window a square grid of logits over its box, row by row.

    >>> windows = Windows(np.float32([[0, 0, 4, 4], [1, 1, 3, 3]]), {"votes": np.float32([0, 2])})
    >>> windows.rows_without("votes").tolist()
    [0]
    """

    boxes: Floats
    columns: Mapping[str, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def is_truth(self) -> np.ndarray:
        """Flag the ground-truth rows that training appends. A feature must not let them affect other rows."""
        return self.columns[TRUTH] > 0 if TRUTH in self.columns else np.zeros(len(self), bool)

    def column(self, name: str) -> Floats:
        """Return a column, or say which there are."""
        if name not in self.columns:
            raise ConfigError(f"the windows have no column {name!r}; they have: {', '.join(self.columns) or 'none'}")
        return self.columns[name]

    def rows_without(self, name: str | None) -> Indices:
        """Return the rows that hold zero in a column, which are those from other sources; all rows for None."""
        if name is None:
            return np.arange(len(self))
        values = self.column(name)
        return np.flatnonzero(values == 0 if values.ndim == 1 else ~values.any(axis=1))

    def take(self, rows: Indices) -> Windows:
        """Return the given rows, in that order."""
        columns = {name: column.take(rows, axis=0) for name, column in self.columns.items()}
        return Windows(self.boxes.take(rows, axis=0), columns)

    def head(self, count: int) -> Windows:
        """Return the first rows."""
        return Windows(self.boxes[:count], {name: column[:count] for name, column in self.columns.items()})

    def with_columns(self, **columns: Floats) -> Windows:
        """Return the same boxes with these columns added or replaced."""
        return Windows(self.boxes, {**self.columns, **columns})

    @staticmethod
    def join(parts: Sequence[Windows]) -> Windows:
        """Concatenate windows. Rows whose part lacks a column get zeros in it.

        Those without a score come after all that have one, in their order.
        """
        if len(parts) == 1:
            return parts[0]
        shapes = {name: column.shape[1:] for part in parts for name, column in part.columns.items()}
        columns = {
            name: np.concatenate([part.columns.get(name, np.zeros((len(part), *shape), np.float32)) for part in parts])
            for name, shape in shapes.items()
        }
        if SCORE in columns:
            is_scored = np.repeat([SCORE in part.columns for part in parts], [len(part) for part in parts])
            lowest = columns[SCORE][is_scored].min(initial=0)
            columns[SCORE][~is_scored] = lowest - max(1, -1e-6 * lowest) * np.arange(1, 1 + (~is_scored).sum())
        return Windows(np.concatenate([part.boxes for part in parts]), columns)
