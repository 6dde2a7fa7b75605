"""A non-linear ranker."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import Batch, Batches, Floats, Limits
from cascadekit_plugins.networks.perceptron import Perceptron
from cascadekit_plugins.networks.perceptron_graph import Lesson
from cascadekit_plugins.networks.shifts import quality


@dataclass
class MlpRanker(Perceptron):
    """A perceptron that scores a window by the logarithm of its probability to be an object's own box.

    Attributes:
        sharing: At 1, the windows on an object share one vote in training, so that a crowd on a large object counts
            no more than the few on a small one. At 0, each has its own.
    """

    sharing: Annotated[float, Limits(ge=0, le=1)] = 1.0

    def fit(self, batches: Batches) -> None:
        self.learn(batches, self._lesson, "scoring")

    def score(self, columns: Floats) -> Floats:
        scores: Floats = -np.logaddexp(np.float32(0), -self.predict(columns, "scoring")[:, 0])
        return scores

    def _lesson(self, batch: Batch) -> Lesson:
        wanted = quality(batch.overlaps)
        owners = np.unique(np.ascontiguousarray(batch.targets).view("V16").ravel(), return_inverse=True)[1]
        crowds = np.maximum(np.bincount(owners, wanted * batch.weights), 1)[owners] ** self.sharing
        return batch.columns, (batch.trust * wanted / crowds).astype(np.float32)[:, None], batch.weights
