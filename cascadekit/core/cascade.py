"""A cascade: sources, then layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from numbers import Integral
from typing import Annotated, Any

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.core import contracts
from cascadekit.core.components import Limits, checked_parameters, label
from cascadekit.core.interfaces import Analysis, WindowSource
from cascadekit.core.layer import Layer
from cascadekit.core.scene import Scene
from cascadekit.core.windows import SCORE, Windows
from cascadekit.errors import ConfigError
from cascadekit.images import ImageLike, read_image, shrink

OPTIONS = ("max_side", "max_windows", "seed")


@dataclass(frozen=True, eq=False)
class Proposals:
    """The boxes found in one image, best first.

    Attributes:
        boxes: (N, 4) float32 x1, y1, x2, y2: 0-based, half-open, in the input's pixels, inside the image.
        scores: (N,) float32, finite and never rising.
        size: The image's width and height.
    """

    boxes: Floats
    scores: Floats
    size: tuple[int, int]

    def __len__(self) -> int:
        return len(self.boxes)


@dataclass(frozen=True, eq=False)
class Trace:
    """What a cascade did with one image.

    Attributes:
        proposals: The result.
        pools: The boxes after the sources and after each layer, in the input's pixels.
        seconds: Time by stage, such as "source/Prior", "layer 1/Voxel" or "analysis/Superpixels". The stages do
            not overlap, and "layer 1" alone is that layer's bookkeeping.
        pool_seconds: The time that each pool took, with the analyses that it was the first to need.
    """

    proposals: Proposals
    pools: list[Floats]
    seconds: dict[str, float]
    pool_seconds: list[float]


@dataclass
class Cascade:
    """Turns an image into ranked boxes. It can be pickled, shared between threads and used after a fork.

    Attributes:
        sources: Their windows are joined in this order.
        layers: Each gets the survivors of the one before.
        analyses: Shared analyses by name, for `Scene.shared`. They are fitted first, in this order.
        max_side: Larger images are shrunk to this many pixels on their long side, and the boxes scaled back.
        max_windows: The joined windows are cut to this number.
        seed: The same pixels and seed give the same proposals.
    """

    sources: Sequence[WindowSource]
    layers: Sequence[Layer]
    analyses: Mapping[str, Analysis[Any]] = field(default_factory=dict)
    max_side: Annotated[int, Limits(ge=16, le=8192)] = 500
    max_windows: Annotated[int, Limits(ge=1, le=10_000_000)] = 10_000_000
    seed: Annotated[int, Limits(ge=0, le=2**32)] = 0

    def __post_init__(self) -> None:
        vars(self).update(checked_parameters(Cascade, {name: getattr(self, name) for name in OPTIONS}))
        if not self.sources or not self.layers:
            raise ConfigError("a cascade needs at least one source and one layer")
        for name in self.analyses:
            if not isinstance(name, str) or ":" in name:  # a model file ends a component's place with a colon
                raise ConfigError(f"the name of an analysis must be text without a colon, not {name!r}")
        places: dict[int, str] = {}
        for place, kind, component in self.components():
            contracts.require(kind, component)
            if hasattr(component, "fit") and (first := places.setdefault(id(component), place)) != place:
                raise ConfigError(f"one {label(component)} cannot learn for both {first} and {place}: make two")

    def components(self) -> list[tuple[str, str, Any]]:
        """Return each component's place in the cascade, its kind and the component, in order of use."""
        return [
            *((f"analyses/{name}", "analysis", analysis) for name, analysis in self.analyses.items()),
            *((f"sources/{index}", "source", source) for index, source in enumerate(self.sources)),
            *(
                (f"layers/{index}/{place}", kind, component)
                for index, layer in enumerate(self.layers)
                for place, kind, component in layer.components()
            ),
        ]

    def propose(self, image: ImageLike, top: int = 1000, *, id: str | int | None = None) -> Proposals:
        """Return at most `top` boxes for an RGB or grey array, a PIL image or a path.

        A smaller `top` gives a prefix of a larger one. `id` is for sources that look an image up.
        """
        scene = self.scene(image, id=id)
        return _proposals(scene, self.pools(scene, top)[-1])

    def trace(self, image: ImageLike, top: int = 1000, *, id: str | int | None = None) -> Trace:
        """Propose, and also return what each layer let through and how long each stage took."""
        scene = self.scene(image, id=id)
        pools = self.pools(scene, top)
        boxes = [scene.to_original(pool.boxes) for pool in pools]
        stages = ["source", *(f"layer {number}" for number in range(1, len(pools)))]
        pool_seconds = [scene.stopwatch.inclusive[stage] for stage in stages]
        return Trace(_proposals(scene, pools[-1]), boxes, scene.stopwatch.seconds, pool_seconds)

    def scene(self, image: ImageLike, *, id: str | int | None = None, mirror: bool = False) -> Scene:
        """Read an image and bring it to working size. `mirror` swaps left and right, for training."""
        _keep_freed_memory()
        pixels = read_image(image)
        size = pixels.shape[1], pixels.shape[0]
        pixels = shrink(pixels[:, ::-1] if mirror else pixels, self.max_side)
        return Scene(pixels, original_size=size, is_mirrored=mirror, id=id, seed=self.seed, analyses=self.analyses)

    def generate(self, source: WindowSource, scene: Scene) -> Windows:
        """Return one source's checked windows. Experiments put their cache here."""
        return contracts.generate(source, scene)

    def pools(self, scene: Scene, top: int | None = None, depth: int | None = None) -> list[Windows]:
        """Return the windows after the sources and after each of the first `depth` layers."""
        if top is not None:
            check_top(top)
        parts = []
        with scene.stopwatch.stage("source"):
            for source in self.sources:
                with scene.stopwatch.stage(f"source/{label(source)}"):
                    parts.append(self.generate(source, scene))
            pools = [Windows.join(parts).head(self.max_windows)]
        for number, layer in enumerate(self.layers[:depth], 1):
            name = f"layer {number}"
            with scene.stopwatch.stage(name):
                pools.append(layer.apply(scene, pools[-1], top if number == len(self.layers) else None, name))
        return pools


def check_top(top: object) -> None:
    """Refuse what cannot be a number of boxes."""
    if not isinstance(top, Integral) or isinstance(top, bool) or int(top) < 1:
        raise ConfigError(f"top must be a whole number of at least 1, not {top!r}")


def _proposals(scene: Scene, windows: Windows) -> Proposals:
    return Proposals(scene.to_original(windows.boxes), np.array(windows.columns[SCORE]), scene.original_size)


@cache
def _keep_freed_memory() -> None:
    """glibc sizes its heap by the largest block freed so far. Left small, each image pays for fresh pages."""
    np.empty(31 * 2**20, np.uint8)
