"""Small components whose behaviour is plain to see, for tests of the framework."""

from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from cascadekit import Cascade, Component, Layer, Learner, Limits, Windows, installed
from cascadekit.boxes import areas, as_boxes
from cascadekit.ordering import best_first


@dataclass(frozen=True)
class Scatter(Component):
    """Random windows, with a column that numbers them from 1."""

    count: Annotated[int, Limits(ge=0)] = 200

    def generate(self, scene):
        corners = np.sort(scene.rng("scatter").random((self.count, 2, 2)), axis=1) * (scene.width, scene.height)
        return Windows(as_boxes(corners), {"serial": np.arange(1, self.count + 1, dtype=np.float32)})


@dataclass(frozen=True)
class Fixed(Component):
    boxes: tuple[tuple[float, float, float, float], ...] = ()

    def generate(self, scene):
        return Windows(scene.from_original(as_boxes(self.boxes)))


@dataclass(frozen=True)
class Saturation:
    def compute(self, scene):
        return np.ptp(scene.image, axis=2).astype(np.float32) / 255


def area(scene, windows):
    return areas(windows.boxes) / (scene.width * scene.height)


def serial(scene, windows):
    return windows.columns["serial"]


@dataclass(frozen=True)
class Vividness(Component):
    """Mean saturation, which tells the sample images' shapes from their grey ground."""

    settings: ClassVar = ("device",)
    power: Annotated[float, Limits(gt=0)] = 1.0
    device: str = "cpu"

    def compute(self, scene, windows):
        saturation = scene.get(Saturation())
        whole = windows.boxes.round().astype(int)
        crops = (saturation[y1 : max(y2, y1 + 1), x1 : max(x2, x1 + 1)] for x1, y1, x2, y2 in whole)
        return np.array([crop.mean() ** self.power for crop in crops])


@dataclass(frozen=True)
class Sum(Component):
    def score(self, columns):
        return columns.sum(axis=1)


@dataclass
class LeastSquares(Learner):
    ridge: Annotated[float, Limits(gt=0)] = 0.01

    def fit(self, batches):
        columns = np.concatenate([batch.columns for batch in batches]).astype(float)
        overlaps = np.concatenate([batch.overlaps for batch in batches])
        weights = np.linalg.solve(columns.T @ columns + self.ridge * np.eye(columns.shape[1]), columns.T @ overlaps)
        self.state = {"weights": weights.astype(np.float32)}

    def score(self, columns):
        return columns @ self.learned("weights", (columns.shape[1],))


@dataclass(frozen=True)
class Shift(Component):
    pixels: float = 5.0

    def refine(self, scene, windows, columns):
        return Windows(windows.boxes + np.float32(self.pixels))


@dataclass(frozen=True)
class EveryOther(Component):
    def select(self, scene, windows, scores, budget):
        rows = best_first(scores)[::2][:budget]
        return rows, scores[rows]


TOYS = {
    "analysis": {"toy-saturation": Saturation},
    "source": {"toy-scatter": Scatter, "toy-fixed": Fixed},
    "feature": {"toy-area": area, "toy-vividness": Vividness},
    "ranker": {"toy-sum": Sum, "toy-squares": LeastSquares},
    "refiner": {"toy-shift": Shift},
    "selector": {"toy-other": EveryOther},
}


def toy_cascade(**options):
    """An unfitted cascade of two layers with every kind of component."""
    layers = [
        Layer([area, Vividness()], LeastSquares(), budget=60),
        Layer([Vividness(2)], LeastSquares(), [EveryOther()], Shift(1)),
    ]
    return Cascade([Scatter()], layers, {"saturation": Saturation()}, **options)


@contextmanager
def toys_registered():
    """Give the installed registry with the toys in it, and leave a clean one for other tests."""
    for kind, components in TOYS.items():
        for name, component in components.items():
            installed().add(kind, name, component)
    try:
        yield installed()
    finally:
        installed.cache_clear()
