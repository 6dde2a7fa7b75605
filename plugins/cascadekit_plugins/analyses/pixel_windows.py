"""Windows as the kernels of the paper's features want them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cascadekit import Floats, Scene, Windows, kernel

Corners = NDArray[np.int32]

_BANDS = 64


@dataclass(frozen=True, eq=False)
class PixelWindows:
    """Windows on whole pixels, ordered so that neighbours in the list read the same rows of an integral image.

    Attributes:
        corners: (N, 4) boxes, inside the image and not empty.
        places: Where each of the original windows is in that list.
    """

    corners: Corners
    places: NDArray[np.uint32]

    @staticmethod
    def of(scene: Scene, windows: Windows) -> PixelWindows:
        """Round and order the windows, once for all the features of a layer."""
        return scene.get(RoundWindows(windows))

    def in_original_order(self, values: Floats) -> Floats:
        """Turn a value for each row of `corners` into one for each original window."""
        return _gathered(values, self.places)


@dataclass(frozen=True)
class RoundWindows:
    """The analysis behind `PixelWindows.of`. Windows are equal only to themselves, so they can be its key."""

    windows: Windows

    def compute(self, scene: Scene) -> PixelWindows:
        boxes = np.ascontiguousarray(self.windows.boxes, np.float32)
        corners, places = np.empty(boxes.shape, np.int32), np.empty(len(boxes), np.uint32)
        _round_and_order(boxes, scene.width, scene.height, np.zeros(_BANDS**2, np.uint32), corners, places)
        return PixelWindows(corners, places)


@kernel
def _round_and_order(
    boxes: Floats, width: int, height: int, starts: NDArray[np.uint32], corners: Corners, places: NDArray[np.uint32]
) -> None:
    """A counting sort by the bands of rows in which a window starts and ends."""
    half, to_band = np.float32(0.5), np.float32(_BANDS / (height + 1))
    for row in range(len(boxes)):
        first, last = np.int32(boxes[row, 1] * to_band), np.int32(boxes[row, 3] * to_band)
        places[row] = (first * _BANDS + last) & (_BANDS**2 - 1)
    for row in range(len(boxes)):
        starts[places[row]] += 1
    total = 0
    for bucket in range(len(starts)):
        starts[bucket], total = total, total + starts[bucket]
    for row in range(len(boxes)):
        place = starts[places[row]]
        starts[places[row]], places[row] = place + 1, place
        left = min(max(int(boxes[row, 0] + half), 0), width - 1)
        top = min(max(int(boxes[row, 1] + half), 0), height - 1)
        corners[place, 0], corners[place, 1] = left, top
        corners[place, 2] = min(max(int(boxes[row, 2] + half), left + 1), width)
        corners[place, 3] = min(max(int(boxes[row, 3] + half), top + 1), height)


@kernel
def _gathered(values: Floats, places: NDArray[np.uint32]) -> Floats:
    gathered = np.empty(len(places), np.float32)
    for row in range(len(places)):
        gathered[row] = values[places[row]]
    return gathered
