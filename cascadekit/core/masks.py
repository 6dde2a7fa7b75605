"""Binary masks, run-length encoded."""

import math
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, overload

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from cascadekit.arrays import Floats
from cascadekit.errors import InputError

Runs = NDArray[np.uint32]
Bitmap = NDArray[np.bool_]


class Masks(Sequence[Bitmap]):
    """The masks of one image's boxes. An index gives an (H, W) bool array; a slice or an array selects `Masks`.

    Attributes:
        runs: For each mask, the lengths of its alternating runs of background and object, column by column and
            starting with background. These are the uncompressed `counts` of COCO's RLE.
        size: The image's width and height.

    >>> masks = Masks.from_arrays([[[0, 1, 1], [0, 1, 0]]], size=(3, 2))
    >>> masks.runs[0].tolist(), masks.areas().tolist(), masks[0].shape
    ([2, 3, 1], [3], (2, 3))
    """

    def __init__(self, runs: Iterable[ArrayLike], size: tuple[int, int]) -> None:
        self.runs: list[Runs] = [np.asarray(own, np.uint32) for own in runs]
        self.size = size
        if any(own.ndim != 1 or own.sum(dtype=np.int64) != size[0] * size[1] for own in self.runs):
            raise InputError(f"a mask's runs do not add up to an image of size {size}")

    @classmethod
    def from_arrays(cls, bitmaps: Iterable[ArrayLike], size: tuple[int, int]) -> Masks:
        """Encode (H, W) arrays for an image of that width and height."""
        runs = []
        for bitmap in bitmaps:
            if np.shape(bitmap) != size[::-1]:
                raise InputError(f"a mask of shape {np.shape(bitmap)} does not fit an image of size {size}")
            runs.append(_encoded(np.asarray(bitmap, bool).T, 0, 0, size))
        return cls(runs, size)

    @classmethod
    def from_logits(cls, logits: Floats, boxes: Floats, size: tuple[int, int]) -> Masks:
        """Stretch (N, side²) grids over their boxes, and keep what is above zero."""
        side, runs = math.isqrt(logits.shape[1]), []
        for grid, (x1, y1, x2, y2) in zip(logits, np.rint(boxes).astype(int).tolist(), strict=True):
            left, top = min(x1, size[0] - 1), min(y1, size[1] - 1)
            columns = cv2.resize(grid.reshape(side, side).T, (max(y2 - top, 1), max(x2 - left, 1))) > 0
            runs.append(_encoded(columns, left, top, size))
        return cls(runs, size)

    def __len__(self) -> int:
        return len(self.runs)

    def __iter__(self) -> Iterator[Bitmap]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Bitmap: ...
    @overload
    def __getitem__(self, index: slice | np.ndarray | list[int]) -> Masks: ...
    def __getitem__(self, index: Any) -> Bitmap | Masks:
        if isinstance(index, Integral):
            return self.crop(int(index), (0, 0, *self.size))
        return Masks((self.runs[row] for row in np.arange(len(self))[index]), self.size)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        stack = np.empty((len(self), *self.size[::-1]), dtype or bool)
        for index, bitmap in enumerate(self):
            stack[index] = bitmap
        return stack

    def __repr__(self) -> str:
        return f"Masks({len(self)} of {self.size[0]}×{self.size[1]})"

    def crop(self, index: int, box: Sequence[int]) -> Bitmap:
        """Return the part of a mask inside x1, y1, x2, y2, decoding only those columns."""
        (x1, y1, x2, y2), height, runs = box, self.size[1], self.runs[index]
        lengths = np.diff(np.clip(np.cumsum(runs, dtype=int), x1 * height, x2 * height), prepend=x1 * height).astype(
            int
        )
        return np.repeat(np.arange(len(runs)) % 2 == 1, lengths).reshape(-1, height).T[y1:y2]

    def areas(self) -> NDArray[np.int64]:
        """Return each mask's number of pixels."""
        return np.array([own[1::2].sum() for own in self.runs], np.int64)


def _encoded(columns: Bitmap, left: int, top: int, size: tuple[int, int]) -> Runs:
    """Encode a transposed part of a mask, whose corner is at `left`, `top`."""
    padded = np.pad(columns, ((0, 0), (1, 1)))
    x, y = np.divmod(np.flatnonzero(padded[:, 1:] != padded[:, :-1]), columns.shape[1] + 1)
    edges, counts = np.unique((x + left) * size[1] + y + top, return_counts=True)
    edges = edges[(counts == 1) & (edges < size[0] * size[1])]  # a run may go on in the next column
    return np.asarray(np.diff(edges, prepend=0, append=size[0] * size[1]), np.uint32)
