"""Boxes of regions from several hierarchies, each of another segmentation or merge rule."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from cascadekit import Component, Floats, Limits, Scene, Windows
from cascadekit.boxes import areas, rescaled
from cascadekit_plugins.analyses.regions import Regions
from cascadekit_plugins.kernels.merging import Tree, merge_regions

Cue = Literal["contour", "colour", "size", "fill"]

CUE_WEIGHTS = {"contour": 2.0, "colour": 1.0, "size": 1.0, "fill": 1.0}
MEASUREMENTS = ("fill", "contour", "lifetime")


@dataclass(frozen=True)
class Grouping(Component):
    """Gives each distinct box once, with these columns, averaged over the regions that have it.

    - `fill`: the share of the box that the region covers.
    - `contour`: the mean contour strength along its border, from 0 to 1.
    - `lifetime`: how much the box grows at the next merge, as a logarithm of at most 1.
    - `votes`: the logarithm of one more than the number of such regions.

    Attributes:
        segmentations: The parameters of each segmentation. These take most of the time.
        rules: For each merge rule, the cues that it heeds. Every rule is run on every segmentation.
    """

    working_columns: ClassVar[tuple[str, ...]] = (*MEASUREMENTS, "votes")

    segmentations: Annotated[tuple[Regions, ...], Limits(min_length=1, max_length=32)] = (Regions(),)
    rules: Annotated[tuple[tuple[Cue, ...], ...], Limits(min_length=1, max_length=16)] = (
        ("contour", "colour", "size", "fill"),
        ("contour", "colour", "size"),
        ("colour", "size", "fill"),
        ("contour", "fill"),
    )

    def generate(self, scene: Scene) -> Windows:
        found, measured = [], []
        for segmentation in self.segmentations:
            graph = scene.get(segmentation)
            for rule in self.rules:
                tree = merge_regions(graph, [weight * (cue in rule) for cue, weight in CUE_WEIGHTS.items()])
                found.append(rescaled(tree.boxes, graph.size, (scene.width, scene.height)))
                measured.append(_measure(tree))
        boxes = np.concatenate(found)
        keys = np.rint(boxes).astype(np.uint16).view(np.uint64).ravel()
        _, first, group, votes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        columns = {
            name: (np.bincount(group, values) / votes).astype(np.float32)
            for name, values in zip(MEASUREMENTS, np.hstack(measured), strict=True)
        }
        return Windows(boxes[first], {**columns, "votes": np.log1p(votes).astype(np.float32)})


def _measure(tree: Tree) -> Floats:
    extents = areas(tree.boxes)
    contours = tree.outlines[:, 1] / np.maximum(tree.outlines[:, 0], 1)
    contours[-1] = contours.mean()  # the whole image has no border
    return np.stack([tree.areas / extents, contours, np.minimum(np.log(extents[tree.parents] / extents), 1)])
