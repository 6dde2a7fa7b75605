"""A learned refiner."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import Batch, Batches, Floats, Limits, Scene, Windows
from cascadekit_plugins.networks.perceptron import Perceptron
from cascadekit_plugins.networks.perceptron_graph import Lesson
from cascadekit_plugins.networks.shifts import LEAST_OVERLAP, scattered, shifts_between


@dataclass
class MlpRefiner(Perceptron):
    """A perceptron that moves each of a window's four sides toward the object that it is nearly on.

    Attributes:
        scatter: Also moves each side at random, by this times its expected error. Windows on one object then spread
            over the places where it may be, and do not all land on one. That helps at large budgets.
        skip: Windows that have this column stay where they are. The sides of `grouping`'s, which have "votes", lie
            on real contours already.
    """

    scatter: Annotated[float, Limits(ge=0, le=10)] = 0.0
    skip: str | None = None

    def fit(self, batches: Batches) -> None:
        self.learn(batches, _lesson, "regression")

    def refine(self, scene: Scene, windows: Windows, columns: Floats) -> Windows:
        rows = windows.rows_without(self.skip)
        shifts, log_errors = np.hsplit(self.predict(columns.take(rows, axis=0), "regression"), 2)
        boxes = windows.boxes.copy()
        boxes[rows] = scattered(boxes.take(rows, axis=0), shifts, log_errors, self.scatter, scene.seed)
        return Windows(boxes)


def _lesson(batch: Batch) -> Lesson:
    near = batch.take(batch.overlaps > LEAST_OVERLAP)
    return near.columns, shifts_between(near.boxes, near.targets), near.trust * near.weights * np.square(near.overlaps)
