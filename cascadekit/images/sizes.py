"""The limit on an image's size, and resizing."""

import cv2
import numpy as np

from cascadekit.arrays import Pixels
from cascadekit.errors import InputError

MAX_PIXELS = 200_000_000


def check_size(width: int, height: int) -> None:
    """Refuse an image that is empty or over the limit."""
    if width < 1 or height < 1:
        raise InputError(f"the image has no pixels: it is {width}×{height}")
    if width * height > MAX_PIXELS:
        raise InputError(f"the image is {width}×{height}, over the limit of {MAX_PIXELS // 10**6} megapixels")


def working_size(width: int, height: int, max_side: int) -> tuple[int, int]:
    """Return the size of an image once its long side is at most `max_side`."""
    scale = min(1, max_side / max(width, height, 1))
    return max(1, round(width * scale)), max(1, round(height * scale))


def resize(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Resize to a width and height. Halving, then interpolating, is several times faster than averaging areas."""
    while True:
        height, width = pixels.shape[:2]
        half = (width // 2 if width >= 2 * size[0] else width, height // 2 if height >= 2 * size[1] else height)
        if half == (width, height):
            return np.asarray(cv2.resize(pixels, size))
        pixels = np.asarray(cv2.resize(pixels, half))


def shrink(pixels: Pixels, max_side: int) -> Pixels:
    """Return a fresh, contiguous copy whose long side is at most `max_side`."""
    return resize(pixels, working_size(pixels.shape[1], pixels.shape[0], max_side))
