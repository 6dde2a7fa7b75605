"""SP1, SP12 and SP123: the boxes of superpixels, of adjacent pairs and of connected triples."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from cascadekit import Component, Floats, Indices, Scene, Windows
from cascadekit_plugins.analyses.superpixels import SuperpixelMap, Superpixels
from cascadekit_plugins.kernels.segmentation import Labels

# Triples grow with the square of a superpixel's neighbours, as when one background touches thousands of spots.
MOST_TRIPLES = 1_000_000


@dataclass(frozen=True)
class SuperpixelSingles(Component):
    """The bounding box of each superpixel.

    Attributes:
        superpixels: The segmentation.
    """

    superpixels: Superpixels = field(default_factory=Superpixels)
    largest_group: ClassVar[int] = 1

    def generate(self, scene: Scene) -> Windows:
        return Windows(superpixel_boxes(scene.get(self.superpixels), self.largest_group))


class SuperpixelPairs(SuperpixelSingles):
    """The bounding boxes of each superpixel and each adjacent pair."""

    largest_group = 2


class SuperpixelTriples(SuperpixelSingles):
    """The bounding boxes of each superpixel, each adjacent pair and each connected triple."""

    largest_group = 3


def superpixel_boxes(superpixels: SuperpixelMap, largest_group: int) -> Floats:
    """Return the distinct boxes of connected groups of up to three superpixels, those of smaller groups first."""
    groups = [[np.arange(len(superpixels.boxes))]]
    if largest_group > 1:
        centres, neighbours = _adjacency(superpixels.labels, len(superpixels.boxes))
        groups.append([centres, neighbours])
        if largest_group > 2:
            groups.append(_chains(centres, neighbours))
    boxes = np.concatenate([_bounding(superpixels.boxes, members) for members in groups])
    keys = boxes.astype(np.uint16).view(np.uint64)
    return np.asarray(boxes[np.sort(np.unique(keys, return_index=True)[1])], np.float32)


def _adjacency(labels: Labels, count: int) -> tuple[Indices, Indices]:
    """Return each pair that shares a pixel's side, both ways round, sorted."""
    flat, width = labels.reshape(-1), labels.shape[1]
    beside = np.flatnonzero(flat[:-1] != flat[1:])
    beside, below = beside[beside % width != width - 1], np.flatnonzero(flat[:-width] != flat[width:])
    first = flat[np.concatenate([beside, below])].astype(np.intp)
    second = flat[np.concatenate([beside + 1, below + width])].astype(np.intp)
    codes = np.sort(np.concatenate([first * count + second, second * count + first]))
    centres, neighbours = np.divmod(codes[np.diff(codes, prepend=-1) > 0], count)
    return centres, neighbours


def _chains(centres: Indices, neighbours: Indices) -> list[Indices]:
    """Every connected triple has a member that touches both others, so pair up each superpixel's neighbours."""
    later = centres.searchsorted(centres, side="right") - np.arange(len(centres)) - 1
    later = later[: later.cumsum().searchsorted(MOST_TRIPLES, side="right")]
    first = np.repeat(np.arange(len(later)), later)
    second = first + 1 + np.arange(len(first)) - np.repeat(later.cumsum() - later, later)
    return [centres[first], neighbours[first], neighbours[second]]


def _bounding(boxes: np.ndarray, members: list[Indices]) -> np.ndarray:
    flip = np.array([1, 1, -1, -1], boxes.dtype)  # so that one minimum finds all four sides
    return np.asarray(np.minimum.reduce([(boxes * flip).take(rows, axis=0) for rows in members]) * flip)
