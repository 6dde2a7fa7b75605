"""Hands the ranker what sources and earlier layers measured."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import Component, ConfigError, Floats, Indices, Limits, Scene, Windows


@dataclass(frozen=True)
class Attached(Component):
    """Copies the windows' own columns. Rows from a source that lacks one hold zeros.

    Attributes:
        names: The columns, such as "fill" from `grouping` or "score" from the layer before.
    """

    names: Annotated[tuple[str, ...], Limits(min_length=1)] = ("score",)

    def compute(self, scene: Scene, windows: Windows) -> Floats:
        return np.column_stack([column(windows, name) for name in self.names])


def column(windows: Windows, name: str) -> Floats:
    """Return one of the windows' columns."""
    if name not in windows.columns:
        raise ConfigError(f"the windows have no column {name!r}; they have: {', '.join(windows.columns) or 'none'}")
    return windows.columns[name]


def rows_without(windows: Windows, name: str | None) -> Indices:
    """Return the rows that hold zero in a column, which are those from other sources; all rows for None."""
    if name is None:
        return np.arange(len(windows))
    values = column(windows, name)
    return np.flatnonzero(values == 0 if values.ndim == 1 else ~values.any(axis=1))
