"""The shape of the perceptrons."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from cascadekit import Floats
from cascadekit_plugins.networks.graph import Builder, Graph, Shape

Lesson = tuple[Floats, Floats, Floats]  # columns, (N, k) targets, weights
Task = Literal["scoring", "regression"]
OUTPUTS = {"scoring": 1, "regression": 8}


def perceptron(columns: int, width: int, task: Task, matrices: Mapping[str, np.ndarray] | None, seed: int = 0) -> Graph:
    """Return the graph. Its linear path passes on a column that is nearly the answer already."""
    ops = Builder(Graph({"columns": Shape(columns, 0)}), matrices, seed)
    hidden = ops.dense("second", ops.dense("first", "columns", width), width // 2)
    ends = ops.dense("out", hidden, OUTPUTS[task], False), ops.dense("linear", "columns", OUTPUTS[task], False)
    ops.graph.outputs = [ops.add(*ends)]
    return ops.graph
