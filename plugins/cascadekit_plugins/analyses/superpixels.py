"""The paper's coarse superpixels."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from cascadekit import Component, Limits, Scene, kernel
from cascadekit_plugins.kernels.segmentation import Labels, felzenszwalb

REFERENCE_AREA = 60_000


@dataclass(frozen=True, eq=False)
class SuperpixelMap:
    """A segmentation and its measurements.

    Attributes:
        labels: (H, W) number of each pixel's superpixel.
        boxes: (n, 4) bounding boxes.
        sizes: (n,) pixel counts.
        runs: (m, 4) stretches of a row within one superpixel, in reading order: row, start, end and label.
    """

    labels: Labels
    boxes: NDArray[np.int32]
    sizes: NDArray[np.int32]
    runs: NDArray[np.int32]

    @staticmethod
    def measure(labels: Labels, count: int) -> SuperpixelMap:
        """Measure labels that use every number below `count`."""
        height, width = labels.shape
        boxes, sizes = np.tile(np.array([width, height, 0, 0], np.int32), (count, 1)), np.zeros(count, np.int32)
        runs = np.empty((np.count_nonzero(labels[:, 1:] != labels[:, :-1]) + height, 4), np.int32)
        _measure(labels, boxes, sizes, runs)
        return SuperpixelMap(labels, boxes, sizes, runs)


@dataclass(frozen=True)
class Superpixels(Component):
    """Felzenszwalb and Huttenlocher's segmentation, with constants that follow the image's size.

    Attributes:
        k: For colours from 0 to 255. Raising it gives larger superpixels.
        sigma: The smoothing in pixels, for an image of 60,000 pixels. It grows with the image's side.
        min_size: The fewest pixels in a superpixel, for such an image. It also grows with the side.
    """

    k: Annotated[float, Limits(gt=0, le=1e6)] = 450.0
    sigma: Annotated[float, Limits(ge=0, le=10)] = 0.5
    min_size: Annotated[int, Limits(ge=1, le=1_000_000)] = 200

    def compute(self, scene: Scene) -> SuperpixelMap:
        scale = math.sqrt(scene.width * scene.height / REFERENCE_AREA)
        return SuperpixelMap.measure(*felzenszwalb(scene.image, self.k, int(self.min_size * scale), self.sigma * scale))


@kernel
def _measure(labels: Labels, boxes: NDArray[np.int32], sizes: NDArray[np.int32], runs: NDArray[np.int32]) -> None:
    height, width = labels.shape
    count = 0
    for y in range(height):
        start, label = 0, labels[y, 0]
        for x in range(width + 1):
            following = labels[y, x] if x < width else -1
            if following != label:
                runs[count, 0], runs[count, 1], runs[count, 2], runs[count, 3] = y, start, x, label
                boxes[label, 0], boxes[label, 1] = min(boxes[label, 0], start), min(boxes[label, 1], y)
                boxes[label, 2], boxes[label, 3] = max(boxes[label, 2], x), y + 1
                sizes[label] += x - start
                count, start, label = count + 1, x, following
