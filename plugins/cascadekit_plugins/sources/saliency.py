"""The multi-scale saliency baseline of Alexe, Deselaers and Ferrari (CVPR 2010)."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from cascadekit import Component, Floats, Limits, Pixels, Scene, Windows, kernel
from cascadekit.boxes import rescaled


@dataclass(frozen=True)
class Saliency(Component):
    """Draws windows of a dense grid in proportion to the density of saliency in them.

    Attributes:
        count: How many windows, with repeats, shared evenly between the scales.
        scales: The sides of the squares that the image is shrunk to. Every window of their pixels can be drawn.
        threshold: Pixels count as salient above this share of the map's peak.
    """

    count: Annotated[int, Limits(ge=1, le=10_000_000)] = 100_000
    scales: Annotated[tuple[Annotated[int, Limits(ge=4, le=128)], ...], Limits(min_length=1, max_length=16)] = (
        16,
        24,
        32,
        48,
        64,
    )
    threshold: Annotated[float, Limits(ge=0, lt=1)] = 0.3

    def generate(self, scene: Scene) -> Windows:
        rng, parts = scene.rng("saliency"), []
        for index, side in enumerate(self.scales):
            count = len(range(index, self.count, len(self.scales)))
            boxes = salient_windows(spectral_residual(scene.image, side), self.threshold, count, rng)
            parts.append(rescaled(boxes, (side, side), (scene.width, scene.height)))
        return Windows(np.concatenate(parts).round().take(rng.permutation(self.count), axis=0))


def spectral_residual(image: Pixels, side: int) -> np.ndarray:
    """Return Hou and Zhang's saliency (CVPR 2007) of the image shrunk to a square, averaged over the colours."""
    small = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA) / 255
    spectrum = np.fft.fft2(small, axes=(0, 1))
    expected = cv2.blur(np.log(np.abs(spectrum) + 1e-6), (3, 3), borderType=cv2.BORDER_REPLICATE)
    energy = np.abs(np.fft.ifft2(spectrum / np.exp(expected), axes=(0, 1))) ** 2
    return np.asarray(cv2.GaussianBlur(energy.mean(axis=2), (0, 0), side / 25))


def salient_windows(saliency: np.ndarray, threshold: float, count: int, rng: np.random.Generator) -> Floats:
    """Draw windows of a map in proportion to the saliency of their salient pixels times those pixels' share."""
    salient = saliency >= threshold * saliency.max()
    mass = cv2.integral(salient * (saliency + 1e-12), sdepth=cv2.CV_64F)
    pixels = cv2.integral(salient.astype(np.float64), sdepth=cv2.CV_64F)
    boxes = np.tile(np.array([0, 0, *saliency.shape[::-1]], np.float32), (count, 1))
    total = _walk(mass, pixels, np.empty(0), boxes)
    _walk(mass, pixels, np.sort(rng.random(count)) * total, boxes)
    return boxes


@kernel
def _walk(mass: np.ndarray, pixels: np.ndarray, marks: np.ndarray, boxes: Floats) -> float:
    """Add up the scores of all windows, noting the window at which the sum passes each mark. Return the sum."""
    total, passed = 0.0, 0
    lines, columns = mass.shape
    for bottom in range(lines):
        for top in range(bottom):
            for right in range(columns):
                for left in range(right):
                    inside = mass[bottom, right] - mass[bottom, left] - mass[top, right] + mass[top, left]
                    salient = pixels[bottom, right] - pixels[bottom, left] - pixels[top, right] + pixels[top, left]
                    total += inside * salient / ((right - left) * (bottom - top))
                    while passed < len(marks) and marks[passed] < total:
                        boxes[passed, 0], boxes[passed, 1], boxes[passed, 2], boxes[passed, 3] = (
                            left,
                            top,
                            right,
                            bottom,
                        )
                        passed += 1
    return total
