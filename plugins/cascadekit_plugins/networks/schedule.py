"""How long and on what views a network is trained."""

from typing import NamedTuple


class Schedule(NamedTuple):
    """The plan of one training.

    Attributes:
        views: How many random views are trained on.
        rate: The peak learning rate.
        decay: The weight decay.
        variety: The share of the pictures whose colours and orientation are changed beyond what a camera does.
        scenes: The share of the pictures that are made up.
        sides: The sides at which the network will look at an image.
        is_tuning: Whether this adapts a finished network to a few images.
        retained: The share of the starting weights in the result.
        prune: The share of the network's work that is removed first.
    """

    views: int
    rate: float
    decay: float
    variety: float
    scenes: float
    sides: tuple[float, ...]
    is_tuning: bool
    retained: float = 0.0
    prune: float = 0.0
