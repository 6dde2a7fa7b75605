"""Ranking by score, and non-maximum suppression."""

import numpy as np

from cascadekit.arrays import Floats, Indices
from cascadekit.boxes import as_boxes
from cascadekit.errors import InputError
from cascadekit.jit import kernel


def best_first(scores: Floats, count: int | None = None) -> Indices:
    """Return the rows of the `count` highest scores, best first. Equal scores keep their order.

    >>> best_first(np.float32([1, 3, 3, 2]), count=3).tolist()
    [1, 2, 3]
    """
    # One integer key a row, score above row number, lets NumPy's vectorised unstable sort give a stable order.
    bits = (np.float32(0) - scores).astype(np.float32, copy=False).view(np.int32)
    keys = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(len(scores))
    if count is not None and count < len(keys):
        keys = np.partition(keys, count)[:count]
    keys.sort()
    return keys & 0xFFFFFFFF


def suppress(boxes: Floats, scores: Floats, threshold: float, budget: int, groups: Indices | None = None) -> Indices:
    """Return the rows of at most `budget` boxes, best first, of which no two have an IoU above `threshold`.

    Boxes with the same number in `groups` do not suppress each other.

    >>> suppress(np.float32([[0, 0, 9, 9], [0, 0, 9, 8], [5, 5, 9, 9]]), np.float32([2, 3, 1]), 0.5, 10).tolist()
    [1, 2]
    """
    boxes, rows = np.array(as_boxes(boxes)), np.empty(min(budget, len(boxes)), np.intp)
    kinds = np.arange(len(boxes), dtype=np.float32) if groups is None else groups.astype(np.float32)
    if not len(boxes) == len(scores) == len(kinds):
        raise InputError(f"{len(boxes)} boxes need as many scores and groups")
    return rows[: _suppress(boxes, kinds, best_first(scores), np.float32(threshold), rows)]


@kernel
def _suppress(boxes: Floats, groups: Floats, order: Indices, threshold: np.float32, rows: Indices) -> int:
    block = 128  # long enough to vectorise, short enough to leave soon after the first clash
    taken = np.empty((len(rows) // block + 1, 6, block), np.float32)
    count, zero = 0, np.float32(0)
    for row in order:
        if count == len(rows):
            break
        left, top, right, bottom = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
        area, group, clashes = (right - left) * (bottom - top), groups[row], False
        for part in range((count + block - 1) // block):
            for other in range(block):
                width = min(right, taken[part, 2, other]) - max(left, taken[part, 0, other])
                height = min(bottom, taken[part, 3, other]) - max(top, taken[part, 1, other])
                shared = max(width, zero) * height
                is_near = shared > threshold * (area + taken[part, 4, other] - shared)
                clashes |= is_near & (group != taken[part, 5, other])
            if clashes:
                break
        if not clashes:
            part, place = divmod(count, block)
            # The rest of a new block repeats its first box, so that every block is full.
            for other in range(place, place + 1 if place else block):
                taken[part, 0, other], taken[part, 1, other], taken[part, 2, other] = left, top, right
                taken[part, 3, other], taken[part, 4, other], taken[part, 5, other] = bottom, area, group
            rows[count] = row
            count += 1
    return count
