"""The box network's shape, written once for the trainer and for the kernels that run it.

An encoder and decoder give two things: a scored box for every anchor, and a fine map of channels.
A small head pools those channels around any box, judges it and says where its sides should be.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Protocol, TypeVar

import numpy as np

from cascadekit import Floats

T = TypeVar("T")

MAP_STRIDE = 4
BACKBONE_STRIDE = 16
COARSEST_STRIDE = 32
ANCHOR_SIZES = {8: (9, 15, 23, 34), 16: (48, 72), 32: (108, 160, 240)}
ANCHOR_ASPECTS = (0.45, 1.0, 2.0)
# Cell borders as fractions of the box's side. Thin cells straddle the sides, to place them exactly.
HEAD_KNOTS = (-0.35, -0.08, 0.08, 0.3, 0.7, 0.92, 1.08, 1.35)
ANCHOR_OUTPUTS = 5  # a score and four side shifts
HEAD_OUTPUTS = 9  # the same, and the logarithm of each shift's expected error
SUMMARY_WIDTH = 48


class Operations(Protocol[T]):
    """What a runtime must offer. Layers are found, or created, by name."""

    def conv(self, name: str, x: T, channels: int, kernel: int = 3, stride: int = 1) -> T:
        """Convolve, normalise and rectify."""

    def project(self, name: str, x: T, channels: int) -> T:
        """Mix the channels linearly."""

    def dense(self, name: str, rows: T, width: int, rectify: bool = True) -> T:
        """Apply a fully connected layer."""

    def add(self, x: T, other: T) -> T:
        """Add two arrays of one shape. The second may be overwritten."""

    def enlarge(self, x: T) -> T:
        """Double the resolution by repeating pixels."""


def pyramid(ops: Operations[T], image: T, extras: Mapping[str, T], width: int, channels: int) -> tuple[list[T], T]:
    """Return the anchors' outputs at each stride, finest first, and the map of channels.

    `extras` are further inputs at the backbone's stride, by the names of their layers.
    """

    def block(name: str, x: T, size: int) -> T:
        return ops.add(x, ops.conv(name, x, size))

    narrow, middle, wide, widest = 32, width, width + 32, 2 * width + 32
    down4 = ops.conv("stem", image, narrow, kernel=7, stride=4)
    down4 = ops.conv("down4", down4, narrow)
    down8 = block("down8b", ops.conv("down8", down4, middle, stride=2), middle)
    down16 = ops.conv("down16", down8, wide, stride=2)
    for name, extra in extras.items():
        down16 = ops.add(down16, ops.conv(name, extra, wide, kernel=1))
    down16 = block("down16b", down16, wide)
    up32 = ops.conv("down32", down16, widest, stride=2)
    up32 = block("down32c", block("down32b", up32, widest), widest)

    def merge(name: str, fine: T, coarse: T, size: int) -> T:
        return ops.add(fine, ops.enlarge(ops.conv(name, coarse, size, kernel=1)))

    up16 = block("up16", merge("from32", down16, up32, wide), wide)
    up8 = block("up8", merge("from16", down8, up16, middle), middle)
    up4 = ops.conv("up4", merge("from8", down4, up8, narrow), channels)
    levels = [
        ops.project(f"anchors{stride}", level, len(sizes) * len(ANCHOR_ASPECTS) * ANCHOR_OUTPUTS)
        for (stride, sizes), level in zip(ANCHOR_SIZES.items(), (up8, up16, up32), strict=True)
    ]
    return levels, up4


def head(ops: Operations[T], pooled: T, shape: T, width: int) -> tuple[T, T]:
    """Return each box's outputs, and the summary that they were read from."""
    hidden = ops.dense("head", pooled, width)
    summary = ops.dense("summary", ops.add(hidden, ops.dense("shape", shape, width)), SUMMARY_WIDTH)
    return ops.dense("verdict", summary, HEAD_OUTPUTS, rectify=False), summary


def box_shapes(boxes: Floats) -> Floats:
    """Return the logarithms of width and height, which pooling hides from the head."""
    sides: Floats = np.log(np.maximum(boxes[..., 2:] - boxes[..., :2], 1) / 64)
    return sides


def normalise(pixels: np.ndarray) -> Floats:
    """Centre 8-bit pixels, so that zero padding reads as grey."""
    centred = pixels.astype(np.float32)
    centred -= 115
    centred *= 1 / 64
    return centred


def grid_size(width: int, height: int, cells: float) -> tuple[int, int]:
    """Return the columns and rows of a grid of about `cells` squared cells, near the image's aspect."""
    stretch = min(max(width / height, 1 / 4), 4) ** 0.5
    return max(1, round(cells * stretch)), max(1, round(cells / stretch))


def canvas_size(width: int, height: int, side: int) -> tuple[int, int]:
    """Return a size of about `side` squared pixels that every stride divides."""
    columns, rows = grid_size(width, height, side / COARSEST_STRIDE)
    return columns * COARSEST_STRIDE, rows * COARSEST_STRIDE


@lru_cache(maxsize=32)
def anchors(width: int, height: int) -> Floats:
    """Return the anchor boxes of a canvas, in the order of the network's outputs."""
    levels = []
    for stride, sizes in ANCHOR_SIZES.items():
        half = np.array([(size * aspect**0.5, size / aspect**0.5) for size in sizes for aspect in ANCHOR_ASPECTS]) / 2
        x, y = np.meshgrid(np.arange(stride / 2, width, stride), np.arange(stride / 2, height, stride))
        centres = np.stack([x, y, x, y], axis=-1).reshape(-1, 1, 4)
        levels.append((centres + np.hstack([-half, half])).reshape(-1, 4))
    boxes: Floats = np.clip(np.concatenate(levels), 0, [width, height, width, height]).astype(np.float32)
    boxes.flags.writeable = False
    return boxes
