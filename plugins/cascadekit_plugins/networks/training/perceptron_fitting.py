"""Trains a perceptron on batches streamed from disk."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cascadekit import Batch, Batches, Floats, InputError
from cascadekit_plugins.networks.perceptron_graph import Lesson, Task, perceptron
from cascadekit_plugins.networks.training.losses import regression_errors
from cascadekit_plugins.networks.training.optimiser import Optimiser
from cascadekit_plugins.networks.training.torch_graph import TorchGraph, torch_threads

SHUFFLED_IMAGES = 256  # held in memory at a time
STEP_ROWS = 1024
RATE = 0.004
DECAY = 0.05
LEAST_STEPS = 300  # so that a small dataset converges too
TUNING_SHARE = 0.3  # of the rate, for one that is fitted already
INPUT_LAYERS = ("first", "linear")


def fit_perceptron(
    batches: Batches,
    lesson: Callable[[Batch], Lesson],
    task: Task,
    width: int,
    epochs: int,
    start: Mapping[str, np.ndarray],
) -> dict[str, Floats]:
    """Return an (inputs + 1, outputs) matrix for each layer, with the standardisation of the columns folded in."""
    mean, deviation, rows = _statistics(batches, lesson)
    steps = max(epochs * rows // STEP_ROWS, LEAST_STEPS)
    matrices = _standardised(start, mean, deviation, width)
    model = TorchGraph(perceptron(len(mean), width, task, matrices, batches.seed))
    rates = dict.fromkeys(model.trained, RATE * (1 if matrices is None else TUNING_SHARE))
    optimiser = Optimiser(model.trained, ["first.weight", "second.weight"], rates, DECAY, steps)
    with torch_threads(1):  # the products are too small to share
        for step, (columns, targets, weights) in zip(range(steps), _minibatches(batches, lesson), strict=False):
            (predicted,) = model.outputs({"columns": torch.from_numpy((columns - mean) / deviation)})
            loss = _errors(predicted, torch.from_numpy(targets), task) @ torch.from_numpy(weights / weights.sum())
            gradients = torch.autograd.grad(loss, list(model.trained.values()))
            optimiser.step(dict(zip(model.trained, gradients, strict=True)), step)
    graph = model.exported()
    layers = {node.name: graph.folded(node.name) for node in graph.nodes if node.operator == "dense"}
    state = {name: np.vstack([weight.T, bias]) for name, (weight, bias) in layers.items()}
    for name in INPUT_LAYERS:
        state[name][:-1] /= deviation[:, None]
        state[name][-1] -= mean @ state[name][:-1]
    return state


def _standardised(
    start: Mapping[str, np.ndarray], mean: Floats, deviation: Floats, width: int
) -> dict[str, np.ndarray] | None:
    """Return a fitted perceptron's matrices for standardised columns, with zeros for those that are new."""
    if not start or len(start["first"]) > len(mean) + 1 or start["first"].shape[1] != width:
        return None
    matrices = dict(start)
    for name in INPUT_LAYERS:
        weights = np.pad(start[name][:-1], ((0, len(mean) + 1 - len(start[name])), (0, 0)))
        spread = np.where(np.isfinite(deviation), deviation, 0)[:, None]
        matrices[name] = np.vstack([weights * spread, start[name][-1] + mean @ weights])
    return matrices


def _errors(predicted: Tensor, targets: Tensor, task: Task) -> Tensor:
    if task == "regression":
        return regression_errors(predicted, targets)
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
