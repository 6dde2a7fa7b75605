"""Where a window is and how large, which lets a ranker judge its other features by size."""

from dataclasses import dataclass

import numpy as np

from cascadekit import Component, Floats, Scene, Windows


@dataclass(frozen=True)
class Geometry(Component):
    """Eight columns.

    They are the logarithm of the window's share of the image, the squared logarithm of its aspect, its centre's
    squared distance from the image's, how many of its sides lie on the image's border, and x1, y1, x2, y2 as shares
    of the image's sides.
    """

    def compute(self, scene: Scene, windows: Windows) -> Floats:
        columns = np.empty((8, len(windows)), np.float32)
        columns[4:] = windows.boxes.T / np.array([[scene.width], [scene.height]] * 2, np.float32)
        left, top, right, bottom = columns[4:]
        width, height = right - left, bottom - top
        columns[0] = np.log(width * height)
        columns[1] = np.square(np.log(width * scene.width / (height * scene.height)))
        columns[2] = (np.square(left + right - 1) + np.square(top + bottom - 1)) / 4
        columns[3] = (columns[4:6] <= 0).sum(axis=0) + (columns[6:] >= 1).sum(axis=0)
        return columns.T
