"""The eight EXIF orientations, applied to sizes, pixels and boxes."""

import cv2
import numpy as np

from cascadekit.arrays import Floats, Pixels

# What turns the stored image upright: swap the axes, then mirror left to right, then top to bottom.
STEPS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
INVERSES = {6: 8, 8: 6}  # the others undo themselves


def turned_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    """Return an image's width and height after the turn."""
    return (size[1], size[0]) if STEPS[orientation][0] else size


def turned_pixels(pixels: Pixels, orientation: int) -> Pixels:
    """Return a turned copy, or the same array if it is upright. OpenCV is several times faster at it than NumPy."""
    swap, horizontal, vertical = STEPS[orientation]
    if swap:
        pixels = np.asarray(cv2.transpose(pixels))
    if horizontal or vertical:
        axes = -1 if horizontal and vertical else int(horizontal)
        pixels = np.asarray(cv2.flip(pixels, axes, pixels if swap else None))
    return pixels


def reoriented(
    boxes: Floats, size: tuple[int, int], orientation: int, is_applied: bool, apply: bool
) -> tuple[Floats, tuple[int, int]]:
    """Return boxes and their image's size once the orientation is applied, or no longer applied."""
    if orientation == 1 or is_applied == apply:
        return boxes, size
    turn = orientation if apply else INVERSES.get(orientation, orientation)
    swap, *mirrors = STEPS[turn]
    boxes, size = boxes.take([1, 0, 3, 2], axis=1) if swap else boxes.copy(), turned_size(size, turn)
    for axis, length in enumerate(size):
        if mirrors[axis]:
            boxes[:, [axis, axis + 2]] = length - boxes[:, [axis + 2, axis]]
    return boxes, size
