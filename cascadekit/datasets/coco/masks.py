"""The extent of a COCO segmentation, for annotations that have no box."""

from typing import Annotated, Any

import msgspec
import numpy as np

from cascadekit.datasets.labels import Coordinate
from cascadekit.errors import InputError

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]


class _Rle(msgspec.Struct):
    size: tuple[Count, Count]
    counts: list[Count] | str


def outline_of(segmentation: Any, where: str) -> list[float]:
    """Return x, y, x, y, ... of the polygons, or of the corners of a mask's box."""
    try:
        shape = msgspec.convert(segmentation or [], _Rle | list[list[Coordinate] | Coordinate], strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{where} has no bbox, and its segmentation is unusable: {error}") from error
    if not isinstance(shape, _Rle):
        return [value for part in shape for value in (part if isinstance(part, list) else [part])]
    (height, width), runs = shape.size, _runs(shape.counts) if isinstance(shape.counts, str) else shape.counts
    if sum(runs) != width * height or min(runs, default=0) < 0 or width * height >= 2**32:
        raise InputError(f"{where} has no bbox, and its mask does not have its stated size")
    spans = np.cumsum(runs[: len(runs) // 2 * 2], dtype=np.int64).reshape(-1, 2)
    if not len(spans := spans[spans[:, 0] < spans[:, 1]]):
        return []
    x, y = np.divmod(spans - [0, 1], height)
    top, bottom = (0, height - 1) if (x[:, 0] < x[:, 1]).any() else (y.min(), y.max())  # a run may span columns
    return [float(x.min()), float(top), float(x.max() + 1), float(bottom + 1)]


def _runs(text: str) -> list[int]:
    """Unpack compressed RLE: signed numbers in groups of five bits, each after the third added to the last but one."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(letter) - 48 for letter in text):
        value, shift = value | (code & 31) << shift, min(shift + 5, 64)
        if not code & 32:
            runs.append(value - ((code & 16) >> 4 << shift) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
