"""RR: the paper's ridge regression."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import Batches, InputError, Limits
from cascadekit_plugins.rankers.linear import LearnedLinear


@dataclass
class Ridge(LearnedLinear):
    """Predicts each window's overlap by least squares, accumulated image by image.

    Attributes:
        ridge: The penalty on the weights' squared length, against the squared errors summed over all windows.
        intercept: Also fit a constant, without penalty. The paper mentions none. The scores leave it out.
    """

    ridge: Annotated[float, Limits(ge=0, le=1e30)] = 1.0
    intercept: bool = False

    def fit(self, batches: Batches) -> None:
        moments: np.ndarray | None = None
        for batch in batches:
            rows = np.column_stack([batch.columns, np.ones(len(batch.columns)), batch.overlaps])
            products = rows.T @ (rows * batch.weights[:, None])
            moments = products if moments is None else moments + products
        if moments is None:
            raise InputError("Ridge has nothing to learn from: no window reaches its layer")
        count = len(moments) - 2
        used = count + self.intercept
        penalty = np.diag(self.ridge * (np.arange(used) < count))
        solution = np.linalg.lstsq(moments[:used, :used] + penalty, moments[:used, -1])[0]
        self.state = {"weights": solution[:count].astype(np.float32)}
