"""Finds the objects in the training images that nobody labelled, so that they are not learned as background."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import Component, Floats, Limits
from cascadekit.boxes import best_matches, clipped, mirrored, overlaps
from cascadekit_plugins.networks.looks import NetworkView
from cascadekit_plugins.networks.shifts import shifted
from cascadekit_plugins.networks.views import View

CANDIDATES = 400  # of each look at a view
MOST_AN_IMAGE = 16
SAME_OBJECT = 0.4  # a box that overlaps a known object more is no new one
AGREEING = 0.7  # boxes that overlap a new object more are averaged into it


@dataclass(frozen=True)
class Discovery(Component):
    """A scout is trained first. It sees how alike the backbone's cells are, but not the features that tell classes.

    Its best boxes then join the labelled ones, and training goes on with the features.

    Attributes:
        objects: How many boxes are added, on average over the images.
        epochs: The scout's passes over the training images.
        trust: What an added box counts for in training, where a labelled one counts 1.
    """

    objects: Annotated[float, Limits(gt=0, le=MOST_AN_IMAGE)] = 5.0
    epochs: Annotated[int, Limits(ge=1)] = 64
    trust: Annotated[float, Limits(gt=0, le=1)] = 0.6


def new_objects(scout: Callable[[View], NetworkView], plain: View, mirror: View) -> tuple[Floats, Floats]:
    """Return the boxes in an image that are not on its labelled objects, and their chances, best first."""
    (boxes, chances), (turned, turned_chances) = (_guesses(scout(view), view.size) for view in (plain, mirror))
    boxes, chances = np.vstack([boxes, mirrored(turned, plain.size[0])]), np.hstack([chances, turned_chances])
    is_free = best_matches(boxes, plain.boxes)[0] < SAME_OBJECT
    found: list[list[float]] = []
    while is_free.any() and len(found) < MOST_AN_IMAGE:
        best = np.argmax(np.where(is_free, chances, -1))
        overlap = overlaps(boxes[best], boxes)[0]
        found.append([*np.average(boxes, 0, chances * (overlap > AGREEING)), chances[best]])
        is_free &= overlap < SAME_OBJECT
    table = np.array(found, np.float32).reshape(-1, 5)
    return table[:, :4], table[:, 4]


def likeliest(found: Sequence[tuple[Floats, Floats]], objects: float) -> list[Floats]:
    """Return each image's share of the best boxes of all images, which are `objects` an image."""
    best = np.sort(np.concatenate([chances for _, chances in found]))[::-1][: round(objects * len(found))]
    least = best.min(initial=np.inf)
    return [boxes[chances >= least] for boxes, chances in found]


def _guesses(view: NetworkView, size: tuple[int, int]) -> tuple[Floats, Floats]:
    boxes, logits = view.best_boxes(CANDIDATES, CANDIDATES)
    boxes = clipped(boxes, *size)
    verdicts = view.judge(boxes, np.arange(len(boxes)))
    log_chances = -(np.logaddexp(0, -logits) + np.logaddexp(0, -verdicts[:, 0])) / 2
    return clipped(shifted(boxes, verdicts[:, 1:5]), *size), np.exp(np.maximum(log_chances, -30))
