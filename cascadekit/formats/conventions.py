"""The ways in which tools write a box, and its conversion from and to x1, y1, x2, y2, 0-based and half-open."""

from dataclasses import dataclass

import numpy as np

SWAPPED = [1, 0, 3, 2]


@dataclass(frozen=True)
class Convention:
    """A way to write a box. Conversions are in float64, so that float32 boxes come back as they were.

    Attributes:
        origin: The number of the first pixel.
        inclusive: The far side is the box's last pixel, not the one after it.
        sizes: The last two values are the far sides less the near ones.
        y_first: The vertical value of each pair comes first.
    """

    origin: int = 0
    inclusive: bool = False
    sizes: bool = False
    y_first: bool = False

    def from_xyxy(self, boxes: np.ndarray) -> np.ndarray:
        """Return boxes in this convention."""
        result = boxes.astype(np.float64) + self.origin
        if self.inclusive:
            result[:, 2:] = np.maximum(result[:, 2:] - 1, result[:, :2])
        if self.sizes:
            result[:, 2:] -= result[:, :2]
        return result.take(SWAPPED, axis=1) if self.y_first else result

    def to_xyxy(self, boxes: np.ndarray) -> np.ndarray:
        """Return boxes of this convention in the project's own."""
        result = (boxes.take(SWAPPED, axis=1) if self.y_first else boxes).astype(np.float64)
        if self.sizes:
            result[:, 2:] += result[:, :2]
        result[:, 2:] += self.inclusive
        return result - self.origin


XYXY = Convention()
XYWH = Convention(sizes=True)
INCLUSIVE = Convention(inclusive=True)
MATLAB = Convention(origin=1, inclusive=True)
MATLAB_YX = Convention(origin=1, inclusive=True, y_first=True)
SHORT_XYWH = Convention(inclusive=True, sizes=True)
