"""Runs the networks' operations on one thread, with no framework. Maps are (rows, columns, channels)."""

from functools import lru_cache

import numpy as np

from cascadekit import Floats, Indices, Learner, kernel
from cascadekit_plugins.lanes import LANES, filled, greater, load, store

TILE = 8  # outputs worked on together, which keeps two multipliers with a latency of four busy


class Layers:
    """Finds each layer's matrix in a fitted component's state, and lays it out for the kernel on first use."""

    def __init__(self, owner: Learner) -> None:
        self.owner = owner
        self.state = owner.state
        self._packed: dict[tuple[str, int, int], Floats] = {}

    def conv(self, name: str, x: Floats, channels: int, kernel: int = 3, stride: int = 1) -> Floats:
        height, width, depth = x.shape
        padded = _padded(x, kernel // 2)
        row_step = padded.shape[1] * depth
        starts = _patch_starts(height, width, stride, row_step, depth)
        weights = self._weights(name, kernel * kernel * depth, channels)
        out = _products(padded.ravel(), starts.ravel(), kernel, row_step, weights, np.float32(0))
        return out[:, :channels].reshape(*starts.shape, channels)

    def project(self, name: str, x: Floats, channels: int) -> Floats:
        return self.dense(name, x.reshape(-1, x.shape[2]), channels, rectify=False)

    def dense(self, name: str, rows: Floats, width: int, rectify: bool = True) -> Floats:
        count, inputs = rows.shape
        floor = np.float32(0 if rectify else -np.inf)
        flat = np.asarray(rows, np.float32).ravel()
        return _products(flat, np.arange(count) * inputs, 1, 0, self._weights(name, inputs, width), floor)[:, :width]

    def add(self, x: Floats, other: Floats) -> Floats:
        return x + other

    def enlarge(self, x: Floats) -> Floats:
        return x.repeat(2, axis=1).repeat(2, axis=0)

    def _weights(self, name: str, inputs: int, outputs: int) -> Floats:
        key = name, inputs, outputs
        if key not in self._packed:
            matrix = np.pad(self.owner.learned(name, (inputs + 1, outputs)), ((0, 0), (0, -outputs % LANES)))
            self._packed[key] = _aligned(matrix.reshape(inputs + 1, -1, LANES).transpose(1, 0, 2))
        return self._packed[key]


class NetworkLearner(Learner):
    """Base for components whose state is a network's layers."""

    @property
    def layers(self) -> Layers:
        """The runnable layers for the present state."""
        layers: Layers | None = vars(self).get("_layers")
        if layers is None or layers.state is not self.state:
            layers = vars(self)["_layers"] = Layers(self)
        return layers

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_layers"}


def _padded(x: Floats, margin: int) -> Floats:
    if not margin:
        return x
    padded = np.empty((x.shape[0] + 2 * margin, x.shape[1] + 2 * margin, x.shape[2]), np.float32)
    padded[:margin] = padded[-margin:] = padded[:, :margin] = padded[:, -margin:] = 0
    padded[margin:-margin, margin:-margin] = x
    return padded


@lru_cache(maxsize=256)
def _patch_starts(height: int, width: int, stride: int, row_step: int, depth: int) -> Indices:
    return np.add.outer(np.arange(0, height, stride) * row_step, np.arange(0, width, stride) * depth)


def _aligned(values: Floats) -> Floats:
    """Copy so that no load of lanes straddles two cache lines."""
    room = np.empty(values.size + LANES, np.float32)
    skip = -room.ctypes.data // 4 % LANES
    copy = room[skip : skip + values.size].reshape(values.shape)
    copy[...] = values
    return copy


@kernel
def _products(x: Floats, starts: Indices, runs: int, run_step: int, weights: Floats, floor: np.float32) -> Floats:
    """Multiply patches of `x` by `weights`, add the bias, and raise what is below `floor`.

    The patch of output `i` is `runs` stretches of `x`, the first at `starts[i]` and each `run_step` after the last.
    `weights` is (blocks, inputs + 1, LANES), with the bias last.
    """
    blocks, inputs = weights.shape[0], weights.shape[1] - 1
    width, length = blocks * LANES, inputs // runs
    out = np.empty((len(starts) + TILE, width), np.float32)
    lowest, tile = filled(floor, LANES), np.empty(TILE, np.intp)
    for first in range(0, len(starts), TILE):
        for row in range(TILE):
            tile[row] = starts[min(first + row, len(starts) - 1)]
        a, b, c, d, e, f, g, h = tile[0], tile[1], tile[2], tile[3], tile[4], tile[5], tile[6], tile[7]
        for block in range(blocks):
            position = block * (inputs + 1) * LANES
            sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = sum_g = sum_h = load(
                weights, position + inputs * LANES, LANES
            )
            for run in range(runs):
                for step in range(run * run_step, run * run_step + length):
                    weight = load(weights, position, LANES)
                    position += LANES
                    # Unsigned indices spare numba's test for negative ones.
                    sum_a = sum_a + weight * filled(x[np.uintp(a + step)], LANES)
                    sum_b = sum_b + weight * filled(x[np.uintp(b + step)], LANES)
                    sum_c = sum_c + weight * filled(x[np.uintp(c + step)], LANES)
                    sum_d = sum_d + weight * filled(x[np.uintp(d + step)], LANES)
                    sum_e = sum_e + weight * filled(x[np.uintp(e + step)], LANES)
                    sum_f = sum_f + weight * filled(x[np.uintp(f + step)], LANES)
                    sum_g = sum_g + weight * filled(x[np.uintp(g + step)], LANES)
                    sum_h = sum_h + weight * filled(x[np.uintp(h + step)], LANES)
            for row, total in enumerate((sum_a, sum_b, sum_c, sum_d, sum_e, sum_f, sum_g, sum_h)):
                store(out, (first + row) * width + block * LANES, greater(total, lowest))
    return out[: len(starts)]
