"""BI: the paper's superpixel boundary integral."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from cascadekit import Component, Floats, Scene, Windows, kernel
from cascadekit_plugins.analyses.pixel_windows import Corners, PixelWindows
from cascadekit_plugins.analyses.superpixels import SuperpixelMap, Superpixels


@dataclass(frozen=True)
class BoundaryIntegral(Component):
    """How much of a window's outline follows the bounding boxes of superpixels.

    Attributes:
        normalise: Divide by the image's perimeter, as the paper does. The authors' weights expect plain pixels.
        superpixels: The segmentation.
    """

    normalise: bool = True
    superpixels: Superpixels = field(default_factory=Superpixels)

    def compute(self, scene: Scene, windows: Windows) -> Floats:
        rounded = PixelWindows.of(scene, windows)
        sums = rounded.in_original_order(outline_sums(boundary_map(scene.get(self.superpixels)), rounded.corners))
        return sums / np.float32(2 * (scene.width + scene.height)) if self.normalise else sums


def boundary_map(superpixels: SuperpixelMap) -> Floats:
    """Return the outlines of the superpixels' boxes, thickened and blurred: (H, W) values from 0 to 1."""
    outlines = np.zeros(superpixels.labels.shape, np.uint8)
    for left, top, right, bottom in superpixels.boxes.tolist():
        cv2.rectangle(outlines, (left, top), (right - 1, bottom - 1), 1)
    thick = cv2.dilate(outlines, np.ones((5, 5), np.uint8)).astype(np.float32)
    return np.asarray(cv2.GaussianBlur(thick, (13, 13), 3, borderType=cv2.BORDER_CONSTANT))


def outline_sums(values: Floats, corners: Corners) -> Floats:
    """Return the sum of a map along each window's outermost pixels."""
    return _outline_sums(*_running_sums(values), corners)


@kernel
def _running_sums(values: Floats) -> tuple[Floats, Floats]:
    """Return each pixel's sum along its row plus that down its column, and the first minus the second."""
    height, width = values.shape
    sums, differences = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    down = np.empty(width, np.float32)
    for x in range(width):
        down[x] = 0
    for y in range(height):
        along = np.float32(0)
        for x in range(width):
            along += values[y, x]
            down[x] += values[y, x]
            sums[y, x], differences[y, x] = along + down[x], along - down[x]
    return sums, differences


@kernel
def _outline_sums(sums: Floats, differences: Floats, corners: Corners) -> Floats:
    values = np.empty(len(corners), np.float32)
    for window in range(len(corners)):
        left, top = np.uint32(corners[window, 0]), np.uint32(corners[window, 1])
        right, bottom = np.uint32(corners[window, 2] - 1), np.uint32(corners[window, 3] - 1)
        total = (sums[bottom, right] - sums[top, left]) + (differences[top, right] - differences[bottom, left])
        values[window] = max(total, np.float32(0))
    return values
