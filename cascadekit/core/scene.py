"""One image at working size, with a memo of what has been computed from it."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from cascadekit.arrays import Floats, Pixels
from cascadekit.boxes import mirrored, rescaled
from cascadekit.core.stopwatch import Stopwatch
from cascadekit.errors import ConfigError

Region = tuple[int, int, int, int]


class Analysis[T](Protocol):
    """Work on an image that several components share, such as superpixels."""

    def compute(self, scene: Scene) -> T:
        """Return the result, which its users must not change."""


class Scene:
    """What components see of an image.

    Attributes:
        image: (height, width, 3) uint8 RGB pixels. Windows are in these pixels.
        original: The whole image as the caller gave it, and `original_size` its width and height.
        region: The x1, y1, x2, y2 of the original that the scene shows: all of it, or a tile.
        is_mirrored: Whether training has swapped that image's left and right.
        id: The image's id, if it has one. Only for looking things up; results must not depend on it otherwise.
        seed: The cascade's seed.
        results: What has been computed so far, by analysis or by its name in the cascade.
    """

    def __init__(
        self,
        image: Pixels,
        *,
        original: Pixels | None = None,
        region: Region | None = None,
        is_mirrored: bool = False,
        id: str | int | None = None,
        seed: int = 0,
        analyses: Mapping[str, Analysis[Any]] | None = None,
    ) -> None:
        self.image = image
        self.height: int = image.shape[0]
        self.width: int = image.shape[1]
        self.original = image if original is None else original
        self.original_size: tuple[int, int] = self.original.shape[1], self.original.shape[0]
        self.region = region or (0, 0, *self.original_size)
        self.is_mirrored = is_mirrored
        self.id = id
        self.seed = seed
        self.analyses = analyses or {}
        self.stopwatch = Stopwatch()
        self.results: dict[Any, Any] = {}

    def get[T](self, analysis: Analysis[T]) -> T:
        """Return the result of a frozen, hashable analysis. Equal analyses are computed once."""
        result: T = self._computed(analysis, analysis, type(analysis).__name__)
        return result

    def shared(self, name: str) -> Any:
        """Return the result of the analysis that the cascade holds under `name`, which may be a fitted one."""
        if name not in self.analyses:
            raise ConfigError(
                f"the cascade has no analysis called {name!r}; it has: {', '.join(self.analyses) or 'none'}"
            )
        return self._computed(name, self.analyses[name], name)

    @staticmethod
    def share(scenes: Sequence[Scene]) -> None:
        """Compute at once, for scenes of one cascade, each shared analysis that has `compute_many(scenes)`."""
        for name, analysis in scenes[0].analyses.items() if len(scenes) > 1 else ():
            if hasattr(analysis, "compute_many"):
                for scene, result in zip(scenes, analysis.compute_many(scenes), strict=True):
                    scene.results[name] = result

    def rng(self, purpose: str) -> np.random.Generator:
        """Return a generator that depends on the scene's size, the seed and `purpose`, and on nothing else.

        Were it seeded by the pixels, the slightest change to them would change all that is drawn.
        """
        return np.random.default_rng([self.seed, self.width, self.height, zlib.crc32(purpose.encode())])

    def from_original(self, boxes: Floats) -> Floats:
        """Convert boxes from the original image's pixels to the scene's."""
        x1, y1, x2, y2 = self.region
        boxes = boxes - np.array([x1, y1] * 2, np.float32) if x1 or y1 else boxes
        return self._facing(rescaled(boxes, (x2 - x1, y2 - y1), (self.width, self.height)))

    def to_original(self, boxes: Floats) -> Floats:
        """Convert boxes from the scene's pixels to the original image's."""
        x1, y1, x2, y2 = self.region
        boxes = rescaled(self._facing(boxes), (self.width, self.height), (x2 - x1, y2 - y1))
        return boxes + np.array([x1, y1] * 2, np.float32) if x1 or y1 else boxes

    def _facing(self, boxes: Floats) -> Floats:
        return mirrored(boxes, self.width) if self.is_mirrored else boxes

    def _computed(self, key: object, analysis: Analysis[Any], label: str) -> Any:
        if key not in self.results:
            with self.stopwatch.stage(f"analysis/{label}"):
                self.results[key] = analysis.compute(self)
        return self.results[key]
