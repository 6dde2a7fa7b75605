"""Masks as polygons, for the formats that hold nothing else."""

import numpy as np

from cascadekit.formats.records import Record

FINEST = 1024  # pixels; a larger mask is traced at this size
TOLERANCE = 1.5  # pixels of the traced mask


def outlines(record: Record) -> list[np.ndarray] | None:
    """Return a (K, 2) polygon for each mask, without its holes. Loaders take its bounds for the box, so they agree."""
    if record.masks is None:
        return None
    pixels = np.rint(record.boxes).astype(int)
    pixels[:, :2] = np.minimum(pixels[:, :2], np.subtract(record.entry.size, 1))
    pixels[:, 2:] = np.maximum(pixels[:, 2:], pixels[:, :2] + 1)
    return [_outline(record.masks.crop(row, pixels[row].tolist()), box) for row, box in enumerate(record.boxes)]


def _outline(bitmap: np.ndarray, box: np.ndarray) -> np.ndarray:
    import cv2

    step = -(-max(bitmap.shape) // FINEST)
    bitmap = bitmap[::step, ::step]
    size = np.array(bitmap.shape[::-1])
    # A contour runs through pixels' centres. At twice the size, it tells which of their corners are outside.
    doubled = bitmap.repeat(2, axis=0).repeat(2, axis=1).view(np.uint8)
    contours = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    rings = [(cv2.approxPolyDP(contour, TOLERANCE, closed=True)[:, 0] + 1) // 2 for contour in contours]
    rings = sorted((ring for ring in rings if len(ring) > 2), key=len, reverse=True)
    points = rings[0] if rings else np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size
    for ring in rings[1:]:
        near = _nearest(points, ring[0])
        points = _with_detour(points, near, np.roll(ring, -(start := _nearest(ring, points[near])), 0), ring[start])
    for axis, length in enumerate(size):
        for side in (0, length):
            gaps = np.abs(points[:, axis] - side)
            if gaps.min() <= TOLERANCE and length > 2 * TOLERANCE:
                points[gaps == gaps.min(), axis] = side
            elif gaps.min():
                tip = points[near := int(gaps.argmin())].copy()
                tip[axis] = side
                points = _with_detour(points, near, tip)
    polygon: np.ndarray = box[:2] + points / size * (box[2:] - box[:2])
    return polygon


def _nearest(points: np.ndarray, target: np.ndarray) -> int:
    return int(np.abs(points - target).sum(axis=1).argmin())


def _with_detour(points: np.ndarray, at: int, *detour: np.ndarray) -> np.ndarray:
    """Leave a polygon at one vertex and come back to it, along a line that has no area."""
    return np.vstack([points[: at + 1], *detour, points[at:]])
