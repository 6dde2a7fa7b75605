"""One image at working size, with a memo of what has been computed from it."""

import zlib
from collections.abc import Mapping
from typing import Any, Protocol, TypeVar

import numpy as np

from cascadekit.arrays import Floats, Pixels
from cascadekit.boxes import mirrored, rescaled
from cascadekit.core.stopwatch import Stopwatch
from cascadekit.errors import ConfigError

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Analysis(Protocol[T_co]):
    """Work on an image that several components share, such as superpixels."""

    def compute(self, scene: "Scene") -> T_co:
        """Return the result, which its users must not change."""


class Scene:
    """What components see of an image.

    Attributes:
        image: (height, width, 3) uint8 RGB pixels. Windows are in these pixels.
        original_size: Width and height of the image as the caller gave it.
        is_mirrored: Whether training has swapped that image's left and right.
        id: The image's id, if it has one. Only for looking things up; results must not depend on it otherwise.
        seed: The cascade's seed.
        results: What has been computed so far, by analysis or by its name in the cascade.
    """

    def __init__(
        self,
        image: Pixels,
        *,
        original_size: tuple[int, int] | None = None,
        is_mirrored: bool = False,
        id: str | int | None = None,
        seed: int = 0,
        analyses: Mapping[str, Analysis[Any]] | None = None,
    ) -> None:
        self.image = image
        self.height: int = image.shape[0]
        self.width: int = image.shape[1]
        self.original_size = original_size or (self.width, self.height)
        self.is_mirrored = is_mirrored
        self.id = id
        self.seed = seed
        self.analyses = analyses or {}
        self.stopwatch = Stopwatch()
        self.results: dict[Any, Any] = {}

    def get(self, analysis: Analysis[T]) -> T:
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

    def rng(self, purpose: str) -> np.random.Generator:
        """Return a generator that depends on the pixels, the seed and `purpose`, and on nothing else."""
        pixels = np.ascontiguousarray(self.image)
        return np.random.default_rng([self.seed, zlib.crc32(pixels.data), zlib.crc32(purpose.encode())])

    def from_original(self, boxes: Floats) -> Floats:
        """Convert boxes from the original image's pixels to the scene's."""
        return self._facing(rescaled(boxes, self.original_size, (self.width, self.height)))

    def to_original(self, boxes: Floats) -> Floats:
        """Convert boxes from the scene's pixels to the original image's."""
        return rescaled(self._facing(boxes), (self.width, self.height), self.original_size)

    def _facing(self, boxes: Floats) -> Floats:
        return mirrored(boxes, self.width) if self.is_mirrored else boxes

    def _computed(self, key: object, analysis: Analysis[Any], label: str) -> Any:
        if key not in self.results:
            with self.stopwatch.stage(f"analysis/{label}"):
                self.results[key] = analysis.compute(self)
        return self.results[key]
