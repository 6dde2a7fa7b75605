"""Chooses the tiles and scales in which a large or long image is seen, and merges their boxes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.core.proposals import Proposals
from cascadekit.core.scene import Region
from cascadekit.errors import ConfigError
from cascadekit.ordering import suppress

OVERLAP = 0.25  # of a tile's side: an object up to this size is whole in some tile
SCALE_STEP = 2.0
SLACK = 1.15  # a tile may grow by this much, to spare a row of tiles
LONGEST_ASPECT = 2.5  # a longer image is a strip
STRIP_TILE_ASPECT = 1.5
MOST_TILES = 50_000
MARGIN = 0.006  # of a tile's side: a box that comes closer to a seam is cut by it
SAME_OBJECT = 0.65  # the IoU above which the boxes of two tiles are doubles


@dataclass(frozen=True)
class Tile:
    """A part of an image, and which of its boxes count.

    Attributes:
        region: The part.
        core: A box belongs to the tile that has its centre in here.
        least_side: Smaller boxes are left to the finer tiles.
    """

    region: Region
    core: tuple[float, float, float, float]
    least_side: float = 0.0

    def owns(self, boxes: Floats, size: tuple[int, int]) -> np.ndarray:
        """Flag the boxes, in the image's pixels, that this tile answers for."""
        region, core = np.array(self.region), np.array(self.core)
        sides, centres = boxes[:, 2:] - boxes[:, :2], (boxes[:, :2] + boxes[:, 2:]) / 2
        margins = np.tile(np.maximum(MARGIN * (region[2:] - region[:2]), 1), 2)
        is_cut = (np.abs(boxes - region) < margins) & (region != (0, 0, *size))
        play = sides / 8  # two tiles may each see the centre just inside the other's core
        is_central = (centres >= core[:2] - play) & (centres <= core[2:] + play)
        owned: np.ndarray = ~is_cut.any(axis=1) & is_central.all(axis=1) & (sides.max(axis=1) >= self.least_side)
        return owned


def tiles_of(size: tuple[int, int], side: float | None, max_side: int) -> list[Tile]:
    """Return tiles of about `side` pixels, then ever larger ones up to the whole image.

    Without a `side`, only a strip is tiled, as shrinking it to `max_side` would leave it a few pixels thick.
    """
    if max(size) > LONGEST_ASPECT * min(size):
        along = max(STRIP_TILE_ASPECT * min(size), max_side)
        side = min(side or along, along)
    tiles: list[Tile] = []
    least_side = 0.0
    while side is not None and side * SLACK < max(size):
        if math.prod(_count(length, side) for length in size) > MOST_TILES:
            raise ConfigError(f"an image of {size[0]}×{size[1]} would take over {MOST_TILES} tiles: raise min_size")
        columns, rows = (_spans(length, side) for length in size)
        tiles += [
            Tile((x1, y1, x2, y2), (left, top, right, bottom), least_side)
            for y1, y2, top, bottom in rows
            for x1, x2, left, right in columns
        ]
        least_side, side = 0.75 * OVERLAP * side, side * SCALE_STEP
        if least_side > 4 * min(size):  # nothing but the strip itself is that long
            break
    return [*tiles, Tile((0, 0, *size), (0, 0, *size), least_side)]


def merged(parts: Sequence[Proposals], top: int) -> Proposals:
    """Rank the tiles' boxes together, leaving out those that another tile has found."""
    joined = Proposals.join(parts)
    tiles = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return joined[suppress(joined.boxes, joined.scores, SAME_OBJECT, top, tiles)]


def _count(length: int, side: float) -> int:
    return max(1, math.ceil((length / (side * SLACK) - OVERLAP) / (1 - OVERLAP)))


def _spans(length: int, side: float) -> list[tuple[int, int, float, float]]:
    """Return the start and end of each tile along one axis, and of its core."""
    count = _count(length, side)
    side = length / (count - (count - 1) * OVERLAP)
    starts = np.linspace(0, length - side, count)
    seams = [0, *(starts[1:] + OVERLAP * side / 2).tolist(), length]
    return [(round(start), round(start + side), seams[n], seams[n + 1]) for n, start in enumerate(starts.tolist())]
