"""Channels averaged in a grid of cells over each window."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, ClassVar

import numpy as np

from cascadekit import Component, ConfigError, Floats, Limits, Scene, Windows
from cascadekit.boxes import rescaled
from cascadekit_plugins.analyses.regions import ColourContours
from cascadekit_plugins.kernels.pooling import ChannelTable

CHUNK = 512  # the table pads its channels to whole registers; in chunks, that padding never leaves the cache


@dataclass(frozen=True)
class _Table:
    maps: str | None

    def compute(self, scene: Scene) -> ChannelTable:
        if self.maps is None:
            colours, contours = scene.get(ColourContours(side=160))
            return ChannelTable(np.dstack([colours * np.float32(1 / 128) - 1, contours]))
        maps = scene.shared(self.maps)
        if not isinstance(maps, np.ndarray) or maps.ndim != 3 or not maps.size:
            raise ConfigError(f"the analysis {self.maps!r} must give a (rows, columns, channels) array to be pooled")
        return ChannelTable(maps)


@dataclass(frozen=True)
class Pooled(Component):
    """Gives cells × channels means, which do not grow with the window as sums do.

    Attributes:
        maps: The name of a shared analysis that gives a (rows, columns, channels) array, such as a backbone.
            Without it, the channels are Lab colour and contour strength.
        knots: The cells' borders along each axis, as fractions of the window's side. Those beyond 0 and 1 see its
            surroundings.
    """

    uses: ClassVar[tuple[str, ...]] = ("maps",)

    maps: str | None = None
    knots: Annotated[tuple[float, ...], Limits(min_length=2, max_length=17)] = (-0.25, -0.05, 0.05, 0.95, 1.05, 1.25)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(-10 <= first < second <= 10 for first, second in pairwise(self.knots)):
            raise ConfigError(f"Pooled: the knots must rise and lie within ±10, but are {self.knots}")

    def compute(self, scene: Scene, windows: Windows) -> Floats:
        table = scene.get(_Table(self.maps))
        boxes = rescaled(windows.boxes, (scene.width, scene.height), table.size)
        means = np.empty((len(boxes), (len(self.knots) - 1) ** 2 * table.channels), np.float32)
        for start in range(0, len(boxes), CHUNK):
            means[start : start + CHUNK] = table.pool(boxes[start : start + CHUNK], self.knots)
        return means
