"""What the `mlp` ranker and refiner share: two hidden layers beside a linear path."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

from cascadekit import Batch, Batches, Floats, Limits
from cascadekit_plugins.networks.architecture import Operations
from cascadekit_plugins.networks.layers import NetworkLearner
from cascadekit_plugins.networks.requirements import needs_torch

T = TypeVar("T")

Lesson = tuple[Floats, Floats, Floats]  # columns, (N, k) targets, weights
Task = Literal["scoring", "placing"]
OUTPUTS = {"scoring": 1, "placing": 8}


def forward(ops: Operations[T], columns: T, width: int, outputs: int) -> T:
    """Run the perceptron. The linear path passes on a column that is nearly the answer already."""
    hidden = ops.dense("second", ops.dense("first", columns, width), width // 2)
    return ops.add(ops.dense("out", hidden, outputs, False), ops.dense("linear", columns, outputs, False))


@dataclass
class Perceptron(NetworkLearner):
    """Base of the two.

    Attributes:
        width: Units of the first hidden layer; the second has half as many.
        epochs: Passes over the training rows. Training needs PyTorch.
    """

    width: Annotated[int, Limits(ge=2, le=4096)] = 64
    epochs: Annotated[int, Limits(ge=1)] = 3

    def learn(self, batches: Batches, lesson: Callable[[Batch], Lesson], task: Task) -> None:
        with needs_torch():
            from cascadekit_plugins.networks.perceptron_fitting import fit_perceptron
        self.state = fit_perceptron(batches, lesson, task, self.width, self.epochs)

    def predict(self, columns: Floats, task: Task) -> Floats:
        return forward(self.layers, columns, self.width, OUTPUTS[task])
