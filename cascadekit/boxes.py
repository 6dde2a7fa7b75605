"""Geometry of boxes: (N, 4) float32 rows of x1, y1, x2, y2, 0-based and half-open."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cascadekit.arrays import Floats, Indices
from cascadekit.jit import kernel

Real = TypeVar("Real", np.float32, np.float64)


def as_boxes(boxes: ArrayLike) -> Floats:
    """Return a contiguous (N, 4) float32 array."""
    return np.ascontiguousarray(boxes, np.float32).reshape(-1, 4)


def areas(boxes: Floats) -> Floats:
    """Return each box's area."""
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def clipped(boxes: Floats, width: int, height: int) -> Floats:
    """Return the boxes moved inside an image, each at least one pixel wide and high."""
    return _clipped(np.array(boxes, np.float32, order="C"), np.float32(width), np.float32(height))


def rescaled(boxes: Floats, old_size: tuple[int, int], new_size: tuple[int, int]) -> Floats:
    """Follow boxes through a resize. A side on the image's border stays exactly on it."""
    if old_size == new_size:
        return boxes
    # Side by side, as NumPy is slow along an axis of four.
    sides = np.array(np.reshape(boxes, (-1, 4)).T, np.float64, order="C")
    sides *= np.array(new_size * 2)[:, None]
    sides /= np.array(old_size * 2)[:, None]
    return as_boxes(sides.T)


def mirrored(boxes: Floats, width: int) -> Floats:
    """Follow boxes through a swap of left and right."""
    return np.stack([width - boxes[:, 2], boxes[:, 1], width - boxes[:, 0], boxes[:, 3]], axis=1)


def overlaps(first: ArrayLike, second: ArrayLike) -> Floats:
    """Return the (len(first), len(second)) table of intersection over union; 0 for two empty boxes."""
    return _overlaps(as_boxes(first).copy(), as_boxes(second).T.copy())


def exact_overlaps(first: Floats, second: Floats) -> NDArray[np.float64]:
    """Return `overlaps` in double precision, so that an overlap that lies on a threshold counts as reaching it."""
    return _overlaps(np.array(first, np.float64, order="C"), np.array(second.T, np.float64, order="C"))


def best_matches(boxes: Floats, others: Floats) -> tuple[Floats, Indices]:
    """Return each box's highest overlap with any of `others`, and that one's index (0 and -1 if there are none)."""
    best, index = np.zeros(len(boxes), np.float32), np.full(len(boxes), -1, np.intp)
    step = max(1, 2**22 // max(len(others), 1))  # bounds the table's memory
    for start in range(0, len(boxes) if len(others) else 0, step):
        table = overlaps(boxes[start : start + step], others)
        index[start : start + step] = table.argmax(axis=1)
        best[start : start + step] = table[np.arange(len(table)), index[start : start + step]]
    return best, index


@kernel
def _clipped(boxes: Floats, width: np.float32, height: np.float32) -> Floats:
    zero, one = np.float32(0), np.float32(1)
    for row in range(len(boxes)):
        left = min(max(boxes[row, 0], zero), width - one)
        top = min(max(boxes[row, 1], zero), height - one)
        boxes[row, 0], boxes[row, 1] = left, top
        boxes[row, 2] = min(max(boxes[row, 2], left + one), width)
        boxes[row, 3] = min(max(boxes[row, 3], top + one), height)
    return boxes


@kernel
def _overlaps(boxes: NDArray[Real], sides: NDArray[Real]) -> NDArray[Real]:
    left, top, right, bottom = sides[0], sides[1], sides[2], sides[3]
    table = np.empty((len(boxes), len(left)), boxes.dtype)
    zero = np.float32(0)
    for row in range(len(boxes)):
        x1, y1, x2, y2 = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
        area = (x2 - x1) * (y2 - y1)
        for other in range(len(left)):
            width = max(min(x2, right[other]) - max(x1, left[other]), zero)
            height = max(min(y2, bottom[other]) - max(y1, top[other]), zero)
            union = area + (right[other] - left[other]) * (bottom[other] - top[other]) - width * height
            table[row, other] = width * height / max(union, np.float32(1e-12))
    return table
