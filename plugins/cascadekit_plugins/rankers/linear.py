"""Rankers that take a weighted sum of the columns."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import Component, ConfigError, Floats, Learner, Limits, kernel


@dataclass(frozen=True)
class Linear(Component):
    """A weighted sum with weights that are given and not learned.

    Attributes:
        weights: One for each column of the layer's features. Without any, each weighs 1.
    """

    weights: tuple[Annotated[float, Limits(ge=-1e30, le=1e30)], ...] = ()

    def score(self, columns: Floats) -> Floats:
        if self.weights and len(self.weights) != columns.shape[1]:
            raise ConfigError(f"Linear has {len(self.weights)} weights for {columns.shape[1]} columns of features")
        return _weighted_sums(columns, np.array(self.weights or [1] * columns.shape[1], np.float32))


class LearnedLinear(Learner):
    """Base for rankers whose `fit` leaves an array `weights` in their state."""

    def score(self, columns: Floats) -> Floats:
        return _weighted_sums(columns, self.learned("weights", (columns.shape[1],)))


@kernel
def _weighted_sums(columns: Floats, weights: Floats) -> Floats:
    """Unlike a BLAS product, this gives the same bits with any number of threads."""
    sums = np.empty(len(columns), np.float32)
    block = 256  # rows that stay in the first cache while their columns pass
    for start in range(0, len(columns), block):
        rows, out = columns[start : start + block], sums[start : start + block]
        for row in range(len(rows)):
            out[row] = 0
        for column in range(len(weights)):
            weight = weights[column]
            for row in range(len(rows)):
                out[row] += weight * rows[row, column]
    return sums
