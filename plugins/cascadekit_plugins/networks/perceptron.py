"""What the `mlp` ranker and refiner share: two hidden layers beside a linear path."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import Batch, Batches, Floats, InputError, Limits
from cascadekit_plugins.networks.lowering import lower
from cascadekit_plugins.networks.perceptron_graph import Lesson, Task, perceptron
from cascadekit_plugins.networks.requirements import needs_torch
from cascadekit_plugins.networks.sessions import start_session
from cascadekit_plugins.networks.started import NetworkLearner


@dataclass
class Perceptron(NetworkLearner):
    """Base of the two. A fitted one trains on from its weights, and takes new columns after those that it knows.

    Attributes:
        width: Units of the first hidden layer; the second has half as many.
        epochs: Passes over the training rows. Training needs PyTorch.
    """

    width: Annotated[int, Limits(ge=2, le=4096)] = 64
    epochs: Annotated[int, Limits(ge=1)] = 3

    def learn(self, batches: Batches, lesson: Callable[[Batch], Lesson], task: Task) -> None:
        with needs_torch():
            from cascadekit_plugins.networks.training.perceptron_fitting import fit_perceptron
        self.state = fit_perceptron(batches, lesson, task, self.width, self.epochs, self.state)

    def predict(self, columns: Floats, task: Task) -> Floats:
        known = len(self.learned("first", (None, self.width))) - 1
        if columns.shape[1] != known:
            raise InputError(
                f"{type(self).__name__} was fitted on {known} columns, but its layer's features give"
                f" {columns.shape[1]}: fit it to them with cascadekit.train(cascade, examples, refit=False)"
            )
        session = self.started(lambda: start_session(lower(perceptron(known, self.width, task, self.state)), "cpu"))
        out: Floats = session.run(None, {"columns": np.ascontiguousarray(columns, np.float32)})[0]
        return out
