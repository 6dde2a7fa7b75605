"""Learned, rising maps of scores: to probabilities, and to the scale on which a layer blends two orders."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.core.components import Component, Limits
from cascadekit.errors import ConfigError

Points = Annotated[tuple[Annotated[float, Limits(ge=-1e38, le=1e38)], ...], Limits(min_length=1, max_length=1000)]


@dataclass(frozen=True)
class Curve(Component):
    """A piecewise linear function that never falls, and is constant beyond its ends."""

    knots: Points
    values: Points

    def __post_init__(self) -> None:
        super().__post_init__()
        steps = [after - before for points in (self.knots, self.values) for before, after in pairwise(points)]
        if len(self.knots) != len(self.values) or min(steps, default=0) < 0:
            raise ConfigError("a curve needs as many values as knots, and neither may fall")

    def __call__(self, scores: Floats) -> Floats:
        return np.interp(scores, self.knots, self.values).astype(np.float32)


@dataclass(frozen=True)
class Calibration(Curve):
    """Turns a cascade's scores into the probability that a box is an object that no earlier box has found.

    Attributes:
        cut: The confidence below which `find` leaves objects out.
    """

    cut: Annotated[float, Limits(ge=0, le=1)] = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.values[0] < 0 or self.values[-1] > 1:
            raise ConfigError("a calibration's values must lie from 0 to 1")


@dataclass(frozen=True)
class Blend(Curve):
    """Lets a layer start from the order that it is given. The curve takes incoming scores to minus their log rank.

    Attributes:
        weight: What the ranker's scores count for beside that.
    """

    weight: Annotated[float, Limits(ge=0, le=1e30)] = 0.0

    def mixed(self, incoming: Floats, scores: Floats) -> Floats:
        """Return the layer's scores."""
        return self(incoming) + np.float32(self.weight) * scores
