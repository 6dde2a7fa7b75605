"""The two ways to decide whether an object was found: by its best overlap, or by COCO's one-to-one matching."""

import numpy as np
from numpy.typing import ArrayLike

from cascadekit.arrays import Floats
from cascadekit.boxes import exact_overlaps
from cascadekit.errors import InputError
from cascadekit.jit import kernel

PROTOCOLS = {
    "best-overlap": "each object counts with its best IoU, and AR is the area under recall from IoU 0.5 to 1",
    "coco": "boxes take objects one to one in order of score, and AR is the mean recall at IoU 0.50, 0.55, ... 0.95",
}
DEFAULT_PROTOCOL = "best-overlap"
COCO_THRESHOLDS = np.linspace(0.5, 0.95, 10)  # rounded as pycocotools rounds them
NEVER = np.iinfo(np.int32).max
LARGEST_TABLE = 2**22


def credits(overlaps: ArrayLike) -> np.ndarray:
    """Return each object's share of average recall: 0 up to a best overlap of 0.5, rising to 1 at 1."""
    return np.maximum(2 * np.asarray(overlaps, np.float64) - 1, 0)


def average_recall(overlaps: ArrayLike) -> float:
    """Return the area under recall between overlaps 0.5 and 1, scaled to 1, from each object's best overlap."""
    shares = credits(overlaps)
    if not shares.size:
        raise InputError("average recall needs at least one object")
    return float(shares.mean())


def best_overlaps(truth: Floats, boxes: Floats, counts: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return each object's best overlap among the first boxes, for each rising count, and the row of its best box.

    The row is -1 for an object that no box touches.
    """
    best, rows = np.zeros((len(truth), len(counts))), np.full(len(truth), -1)
    step = max(1, LARGEST_TABLE // max(len(boxes), 1))
    for start in range(0, len(truth), step):
        part = slice(start, start + step)
        _running_best(exact_overlaps(truth[part], boxes), np.array(counts), best[part], rows[part])
    return best, rows


def coco_ranks(
    truth: Floats, boxes: Floats, groups: np.ndarray, thresholds: np.ndarray = COCO_THRESHOLDS
) -> np.ndarray:
    """Return the row of the box that takes each object, or NEVER, as (objects, groups, thresholds).

    `groups` is (objects, groups) flags, and each group is matched as if the other objects were not there. That is
    what COCO's ignoring comes to for recall, since a box takes an ignored object or a crowd only when no other is left.
    """
    ranks = np.full((*groups.shape, len(thresholds)), NEVER, np.int32)
    step = max(1, LARGEST_TABLE // max(len(truth), 1))
    for start in range(0, len(boxes) if len(truth) else 0, step):
        table = exact_overlaps(truth, boxes[start : start + step])
        close = np.flatnonzero(table.max(axis=0) >= thresholds[0])
        _take_objects(table.T[close], start + close, np.array(groups, order="C"), thresholds, ranks)
    return ranks


@kernel
def _running_best(table: np.ndarray, counts: np.ndarray, best: np.ndarray, rows: np.ndarray) -> None:
    for item in range(len(table)):
        highest, start = 0.0, 0
        for column in range(len(counts)):
            for row in range(start, min(counts[column], table.shape[1])):
                if table[item, row] > highest:
                    highest, rows[item] = table[item, row], row
            best[item, column], start = highest, counts[column]


@kernel
def _take_objects(
    table: np.ndarray, rows: np.ndarray, groups: np.ndarray, thresholds: np.ndarray, ranks: np.ndarray
) -> None:
    for box in range(len(table)):
        for group in range(groups.shape[1]):
            for level in range(len(thresholds)):
                highest, taken = thresholds[level], -1
                for item in range(len(groups)):
                    if table[box, item] >= highest and groups[item, group] and ranks[item, group, level] == NEVER:
                        highest, taken = table[box, item], item
                if taken >= 0:
                    ranks[taken, group, level] = rows[box]
