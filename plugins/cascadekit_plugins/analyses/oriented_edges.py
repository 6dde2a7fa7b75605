"""Edge strength in four orientations, which the features BE and WS share."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cascadekit import Floats, Pixels, Scene, kernel
from cascadekit_plugins.kernels import lanes

ORIENTATIONS = 4
_FRAME = 5
_WEAKEST_EDGE = 0.02


@dataclass(frozen=True)
class OrientedEdges:
    """Gives the (H + 1, W + 1, 4) integral image of `oriented_edge_maps`."""

    def compute(self, scene: Scene) -> Floats:
        integral = np.empty((scene.height + 1, scene.width + 1, ORIENTATIONS), np.float32)
        integral[0] = integral[:, 0] = 0
        _integrate(oriented_edge_maps(scene.image), integral)
        return integral


def oriented_edge_maps(image: Pixels) -> Floats:
    """Return (H, W, 4) edge strength for gradients at 0°, 45°, 90° and 135°, with y pointing down."""
    across, down = colour_gradient(image)
    strong = _strong_edges(canny_edges(image), across, down)
    maps = np.empty((*image.shape[:2], ORIENTATIONS), np.float32)
    _project(_filtered(strong, _gaussian(1, 2), _gaussian(1, 2)), across, down, maps)
    return _filtered(maps, _gaussian(1.5, 3), _gaussian(1.5, 3))


def colour_gradient(image: Pixels) -> tuple[Floats, Floats]:
    """Return the x and y derivatives of colours from 0 to 1, each from the channel where it is steepest."""
    across, down = np.zeros((2, *image.shape[:2]), np.float32)
    smooth, slope = _gaussian(1, 2), _derivative(1, 2) / 255
    for channel in cv2.split(image):
        plane = channel.astype(np.float32)
        _keep_steeper(across, _filtered(plane, slope, smooth))
        _keep_steeper(down, _filtered(plane, smooth, slope))
    return across, down


def canny_edges(image: Pixels) -> Pixels:
    """Return Canny's edges of the grey image, with half the thresholds that MATLAB would choose."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    # OpenCV's Canny wants 16-bit derivatives. The steepest possible one, 72 grey levels a pixel, fills that range.
    smooth, slope = _gaussian(math.sqrt(2), 5), _derivative(math.sqrt(2), 5) * 256
    across, down = (_filtered(grey, *taps, cv2.BORDER_REPLICATE) for taps in ((slope, smooth), (smooth, slope)))
    magnitude = cv2.magnitude(across, down)
    peak = float(magnitude.max()) + 1
    counts = cv2.calcHist([magnitude], [0], None, [64], [0, peak]).cumsum()
    high = float(np.argmax(counts > 0.7 * grey.size) + 1) / 64 * peak / 2
    return np.asarray(cv2.Canny(across.astype(np.int16), down.astype(np.int16), 0.4 * high, high, L2gradient=True))


def _gaussian(sigma: float, radius: int) -> Floats:
    """Return samples of a Gaussian, which are not scaled to sum to one."""
    places = np.arange(-radius, radius + 1)
    return np.asarray(np.exp(-(places**2) / (2 * sigma**2)) / (sigma * math.sqrt(2 * math.pi)), np.float32)


def _derivative(sigma: float, radius: int) -> Floats:
    return np.asarray(np.arange(-radius, radius + 1) / sigma**2 * _gaussian(sigma, radius), np.float32)


def _filtered(image: np.ndarray, along_x: np.ndarray, along_y: np.ndarray, border: int = cv2.BORDER_CONSTANT) -> Floats:
    return np.asarray(cv2.sepFilter2D(image, cv2.CV_32F, along_x, along_y, borderType=border))


def _strong_edges(edges: Pixels, across: Floats, down: Floats) -> Floats:
    """Clear the gradient near the border, in place, and return 1 for the edge pixels where it is still strong."""
    for slope in (across, down):
        slope[:_FRAME] = slope[-_FRAME:] = slope[:, :_FRAME] = slope[:, -_FRAME:] = 0
    return np.asarray((cv2.magnitude(across, down) > _WEAKEST_EDGE) & (edges > 0), np.float32)


@kernel
def _keep_steeper(steepest: Floats, slope: Floats) -> None:
    for y in range(slope.shape[0]):
        for x in range(slope.shape[1]):
            steepest[y, x] = slope[y, x] if abs(slope[y, x]) > abs(steepest[y, x]) else steepest[y, x]


@kernel
def _project(mask: Floats, across: Floats, down: Floats, maps: Floats) -> None:
    diagonal = np.float32(math.sqrt(0.5))
    for y in range(mask.shape[0]):
        row = maps[y].reshape(-1)
        for x in range(mask.shape[1]):
            gx, gy = mask[y, x] * across[y, x], mask[y, x] * down[y, x]
            row[4 * x], row[4 * x + 1] = abs(gx), abs(gx + gy) * diagonal
            row[4 * x + 2], row[4 * x + 3] = abs(gy), abs(gy - gx) * diagonal


@kernel
def _integrate(maps: Floats, integral: Floats) -> None:
    for y in range(maps.shape[0]):
        values, above, row = maps[y], integral[y], integral[y + 1]
        running = lanes.filled(0.0, ORIENTATIONS)
        for x in range(maps.shape[1]):
            running = running + lanes.load(values, x * ORIENTATIONS, ORIENTATIONS)
            lanes.store(row, (x + 1) * ORIENTATIONS, running + lanes.load(above, (x + 1) * ORIENTATIONS, ORIENTATIONS))
