"""Trains a perceptron on batches streamed from disk."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cascadekit import Batch, Batches, Floats, InputError
from cascadekit_plugins.networks.descent import Descent
from cascadekit_plugins.networks.perceptron import OUTPUTS, Lesson, Task, forward
from cascadekit_plugins.networks.torch_layers import TorchLayers, placing_errors, torch_threads

SHUFFLED_IMAGES = 256  # held in memory at a time
STEP_ROWS = 1024
RATE = 0.004
DECAY = 0.05
LEAST_STEPS = 300  # so that a small dataset converges too


def fit_perceptron(
    batches: Batches, lesson: Callable[[Batch], Lesson], task: Task, width: int, epochs: int
) -> dict[str, Floats]:
    """Return the weights, with the standardisation of the columns folded in."""
    mean, deviation, rows = _statistics(batches, lesson)
    outputs = OUTPUTS[task]
    steps = max(epochs * rows // STEP_ROWS, LEAST_STEPS)
    layers = TorchLayers(batches.seed)
    forward(layers, torch.zeros(1, len(mean)), width, outputs)  # creates the layers
    descent = Descent(layers, ["out", "linear"], RATE, DECAY, steps)
    with torch_threads(1):  # the products are too small to share
        for step, (columns, targets, weights) in zip(range(steps), _minibatches(batches, lesson), strict=False):
            predicted = forward(layers, torch.from_numpy((columns - mean) / deviation), width, outputs)
            errors = _errors(predicted, torch.from_numpy(targets), task)
            descent.step(errors @ torch.from_numpy(weights / weights.sum()), step)
    state = layers.export()
    for name in ("first", "linear"):
        state[name][:-1] /= deviation[:, None]
        state[name][-1] -= mean @ state[name][:-1]
    return state


def _errors(predicted: Tensor, targets: Tensor, task: Task) -> Tensor:
    if task == "placing":
        return placing_errors(predicted, targets)
    return functional.binary_cross_entropy_with_logits(predicted, targets, reduction="none")[:, 0]


def _statistics(batches: Batches, lesson: Callable[[Batch], Lesson]) -> tuple[Floats, Floats, int]:
    rows, sums = 0, np.zeros((2, 1))
    for batch in batches:
        exact = lesson(batch)[0].astype(np.float64)
        rows += len(exact)
        sums = sums + np.stack([exact.sum(axis=0), np.square(exact).sum(axis=0)])
    if not rows:
        raise InputError("there is nothing to train on: no window that reaches the layer is near an object")
    mean = sums[0] / rows
    deviation = np.sqrt(np.maximum(sums[1] / rows - mean**2, 0))
    # A column that hardly varies in training must not be blown up when it does later.
    deviation = np.where(deviation > 1e-3 * np.abs(mean) + 1e-6, deviation, np.inf)
    return mean.astype(np.float32), deviation.astype(np.float32), rows


def _minibatches(batches: Batches, lesson: Callable[[Batch], Lesson]) -> Iterator[Lesson]:
    rng = np.random.default_rng(batches.seed)
    while True:
        order = rng.permutation(len(batches.source))
        for group in np.array_split(order, -(-len(order) // SHUFFLED_IMAGES)):
            lessons = [lesson(batch) for batch in Batches([batches.source[index] for index in group])]
            if not any(len(weights) for _, _, weights in lessons):
                continue
            columns, targets, weights = (np.concatenate(part) for part in zip(*lessons, strict=True))
            for rows in np.array_split(rng.permutation(len(weights)), max(1, len(weights) // STEP_ROWS)):
                yield columns[rows], targets[rows], weights[rows]
