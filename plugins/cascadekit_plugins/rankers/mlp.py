"""A non-linear ranker."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import Batch, Batches, Floats, Limits
from cascadekit_plugins.networks.perceptron import Lesson, Perceptron
from cascadekit_plugins.networks.shifts import quality


@dataclass
class MlpRanker(Perceptron):
    """A perceptron that scores a window by the logarithm of its expected quality, as `coverage` wants it.

    Attributes:
        sharing: With 1, the windows on an object share one vote, so that a crowd of them counts no more than a
            single one. With 0, each is judged by its own overlap.
    """

    sharing: Annotated[float, Limits(ge=0, le=1)] = 0.0
    power: float = 1.0

    def fit(self, batches: Batches) -> None:
        self.learn(batches, self._lesson, "scoring")

    def score(self, columns: Floats) -> Floats:
        scores: Floats = -np.logaddexp(np.float32(0), -self.predict(columns, "scoring")[:, 0])
        return scores

    def _lesson(self, batch: Batch) -> Lesson:
        wanted = quality(batch.overlaps) ** self.power
        owners = np.unique(batch.targets @ np.array([1e12, 1e8, 1e4, 1]), return_inverse=True)[1]
        crowds = np.maximum(np.bincount(owners, wanted * batch.weights), 1)[owners]
        return batch.columns, (wanted / crowds**self.sharing).astype(np.float32)[:, None], batch.weights
