"""Geometry of boxes: (N, 4) float32 rows of x1, y1, x2, y2, 0-based and half-open."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cascadekit.arrays import Floats, Indices
from cascadekit.errors import InputError
from cascadekit.jit import kernel


def as_boxes(boxes: ArrayLike) -> Floats:
    """Return one box, or any number of them, as a contiguous (N, 4) float32 array.

    >>> as_boxes([0, 0, 4, 3]).shape, as_boxes([]).shape
    ((1, 4), (0, 4))
    """
    array = np.ascontiguousarray(boxes, np.float32)
    if array.size and array.shape[-1] != 4 and array.shape[1:] != (2, 2):
        raise InputError(f"boxes must be rows of x1, y1, x2, y2, not an array of shape {array.shape}")
    return array.reshape(-1, 4)


def areas(boxes: ArrayLike) -> Floats:
    """Return the (N,) areas of (N, 4) boxes.

    >>> areas([[0, 0, 4, 3]]).tolist()
    [12.0]
    """
    boxes = as_boxes(boxes)
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def clipped(boxes: ArrayLike, width: int, height: int) -> Floats:
    """Return the boxes moved inside an image, each at least one pixel wide and high.

    >>> clipped([[-5, 2, 50, 2]], width=20, height=10).tolist()
    [[0.0, 2.0, 20.0, 3.0]]
    """
    return _clipped(as_boxes(boxes).copy(), np.float32(width), np.float32(height))


def rescaled(boxes: ArrayLike, old_size: tuple[int, int], new_size: tuple[int, int]) -> Floats:
    """Follow boxes through a resize. A side on the image's border stays exactly on it.

    >>> rescaled([[1, 1, 4, 2]], old_size=(4, 2), new_size=(8, 6)).tolist()
    [[2.0, 3.0, 8.0, 6.0]]
    """
    boxes = as_boxes(boxes)
    if old_size == new_size:
        return boxes
    # Side by side, as NumPy is slow along an axis of four.
    sides = np.array(boxes.T, np.float64, order="C")
    sides *= np.array(new_size * 2)[:, None]
    sides /= np.array(old_size * 2)[:, None]
    return as_boxes(sides.T)


def mirrored(boxes: ArrayLike, width: int) -> Floats:
    """Follow boxes through a swap of left and right."""
    boxes = as_boxes(boxes)
    return np.stack([width - boxes[:, 2], boxes[:, 1], width - boxes[:, 0], boxes[:, 3]], axis=1)


def overlaps(first: ArrayLike, second: ArrayLike) -> Floats:
    """Return the (len(first), len(second)) table of IoU; 0 for two empty boxes.

    >>> overlaps([[0, 0, 2, 2]], [[0, 0, 2, 1], [5, 5, 6, 6]]).tolist()
    [[0.5, 0.0]]
    """
    return _overlaps(as_boxes(first).copy(), as_boxes(second).T.copy())


def exact_overlaps(first: Floats, second: Floats) -> NDArray[np.float64]:
    """Return `overlaps` in double precision, so that an overlap that lies on a threshold counts as reaching it."""
    return _overlaps(as_boxes(first).astype(np.float64), as_boxes(second).T.astype(np.float64, order="C"))


def best_matches(boxes: ArrayLike, others: ArrayLike) -> tuple[Floats, Indices]:
    """Return each box's highest IoU with any of `others`, and that one's index (0 and -1 if there are none)."""
    boxes, others = as_boxes(boxes), as_boxes(others)
    best, index = np.zeros(len(boxes), np.float32), np.full(len(boxes), -1, np.intp)
    step = max(1, 2**22 // max(len(others), 1))  # bounds the table's memory
    for start in range(0, len(boxes) if len(others) else 0, step):
        table = overlaps(boxes[start : start + step], others)
        index[start : start + step] = table.argmax(axis=1)
        best[start : start + step] = table[np.arange(len(table)), index[start : start + step]]
    return best, index


def inside(boxes: ArrayLike, regions: ArrayLike, share: float = 0.6) -> NDArray[np.bool_]:
    """Flag the boxes that have more than `share` of their area in one of the regions.

    >>> inside([[1, 1, 3, 3], [3, 3, 9, 9]], regions=[[0, 0, 5, 5]]).tolist()
    [True, False]
    """
    table, own = overlaps(regions, boxes), areas(boxes)
    return np.asarray((table / (1 + table) * (areas(regions)[:, None] + own) > share * own).any(axis=0))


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
def _overlaps[Real: (np.float32, np.float64)](boxes: NDArray[Real], sides: NDArray[Real]) -> NDArray[Real]:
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
