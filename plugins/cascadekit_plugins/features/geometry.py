"""Where a window is and how large, which lets a ranker judge its other features by size."""

from dataclasses import dataclass

import numpy as np

from cascadekit import Component, Floats, Scene, Windows

CHUNK = 8192  # windows whose intermediate arrays fit the processor's second-level cache


@dataclass(frozen=True)
class Geometry(Component):
    """Eight columns.

    They are the logarithm of the window's share of the image, the squared logarithm of its aspect, its centre's
    squared distance from the image's, how many of its sides lie on the image's border, and x1, y1, x2, y2 as shares
    of the image's sides.
    """

    def compute(self, scene: Scene, windows: Windows) -> Floats:
        columns = np.empty((len(windows), 8), np.float32)
        for start in range(0, len(windows), CHUNK):
            columns[start : start + CHUNK] = _measures(windows.boxes[start : start + CHUNK], scene).T
        return columns


def _measures(boxes: Floats, scene: Scene) -> Floats:
    rows = np.empty((8, len(boxes)), np.float32)
    rows[4:] = boxes.T / np.array([[scene.width], [scene.height]] * 2, np.float32)
    left, top, right, bottom = rows[4:]
    width, height = right - left, bottom - top
    rows[0] = np.log(width * height)
    rows[1] = np.square(np.log(width * scene.width / (height * scene.height)))
    rows[2] = (np.square(left + right - 1) + np.square(top + bottom - 1)) / 4
    rows[3] = (rows[4:6] <= 0).sum(axis=0) + (rows[6:] >= 1).sum(axis=0)
    return rows
