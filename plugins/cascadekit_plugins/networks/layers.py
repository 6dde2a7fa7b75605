"""Runs the networks' operations on one thread, with no framework. Maps are (rows, columns, channels)."""

from functools import lru_cache
from typing import ClassVar

import numpy as np

from cascadekit import Floats, Indices, Learner
from cascadekit_plugins.networks.products import Weights, pack, products, rounded


class Layers:
    """Finds each layer's matrix in a fitted component's state, and lays it out for the kernel on first use.

    Convolutions multiply in whole numbers, and dense layers too if the owner's `rounds_rows` says so.
    """

    def __init__(self, owner: "NetworkLearner") -> None:
        self.owner = owner
        self.state = owner.state
        self._packed: dict[tuple[str, int, int], Weights] = {}

    def conv(self, name: str, x: Floats, channels: int, kernel: int = 3, stride: int = 1) -> Floats:
        (height, width, depth), margin = x.shape, kernel // 2
        weights = self._weights(name, kernel * kernel * depth, channels, kernel, whole=True)
        values, units = rounded(np.ascontiguousarray(x).reshape(1, height, -1), margin, margin * depth)
        row_step = (width + 2 * margin) * depth
        starts = _patch_starts(height, width, stride, row_step, depth)
        return products(values, units, starts.ravel(), row_step, weights, 0.0)[:, :channels].reshape(*starts.shape, -1)

    def project(self, name: str, x: Floats, channels: int) -> Floats:
        return self.dense(name, x.reshape(-1, x.shape[2]), channels, rectify=False)

    def dense(self, name: str, rows: Floats, width: int, rectify: bool = True) -> Floats:
        (count, inputs), whole = rows.shape, self.owner.rounds_rows
        weights, rows = self._weights(name, inputs, width, 1, whole), np.ascontiguousarray(rows, np.float32)
        # Each row has a unit of its own, so that its result does not depend on the others.
        values, units = rounded(rows[:, None], 0, 0) if whole else (rows.ravel(), np.ones(1, np.float32))
        return products(values, units, np.arange(count) * inputs, 0, weights, 0.0 if rectify else -np.inf)[:, :width]

    def add(self, x: Floats, other: Floats) -> Floats:
        other += x
        return other

    def enlarge(self, x: Floats) -> Floats:
        return x.repeat(2, axis=1).repeat(2, axis=0)

    def _weights(self, name: str, inputs: int, outputs: int, runs: int, whole: bool) -> Weights:
        key = name, inputs, outputs
        if key not in self._packed:
            self._packed[key] = pack(self.owner.learned(name, (inputs + 1, outputs)), runs, whole)
        return self._packed[key]


class NetworkLearner(Learner):
    """Base for components whose state is a network's layers."""

    rounds_rows: ClassVar[bool] = False  # safe only where all of a row's values are on one scale

    @property
    def layers(self) -> Layers:
        """The runnable layers for the present state."""
        layers: Layers | None = vars(self).get("_layers")
        if layers is None or layers.state is not self.state:
            layers = vars(self)["_layers"] = Layers(self)
        return layers

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_layers"}


@lru_cache(maxsize=256)
def _patch_starts(height: int, width: int, stride: int, row_step: int, depth: int) -> Indices:
    return np.add.outer(np.arange(0, height, stride) * row_step, np.arange(0, width, stride) * depth)
