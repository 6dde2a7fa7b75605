"""A cascade: sources, then layers."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Annotated, Any

import numpy as np

from cascadekit.arrays import Floats, Pixels
from cascadekit.core import contracts
from cascadekit.core.components import Component, Limits, as_component, checked_parameters, label, needs_fitting
from cascadekit.core.curves import Calibration
from cascadekit.core.interfaces import Analysis, WindowSource
from cascadekit.core.layer import Layer
from cascadekit.core.masks import Masks
from cascadekit.core.proposals import Proposals
from cascadekit.core.scene import Region, Scene
from cascadekit.core.streaming import stream
from cascadekit.core.tiling import Tile, merged, tiles_of
from cascadekit.core.windows import MASKS, PROBABILITY, SCORE, Windows
from cascadekit.errors import ConfigError
from cascadekit.images import ImageLike, read_image, shrink
from cascadekit.images.levels import levels, stretched
from cascadekit.ordering import suppress

OPTIONS = ("max_side", "max_windows", "seed", "max_gain", "min_share")
LARGEST_TOP = 2**31
TILE_BUDGET = 1000  # does not depend on `top`, so that a smaller one still gives a prefix
FIND_BUDGET = 500
DISTINCT = 0.45  # the highest IoU between two objects
UNCALIBRATED = (
    "This model has no calibration, so its confidences only reflect the order of its boxes. To get one, train it on"
    " a few labelled images: cascadekit train DATASET --from MODEL --out FILE"
)

# Once glibc has freed a block this large, it keeps smaller ones for reuse (see M_MMAP_THRESHOLD in mallopt(3)). Until
# then it gives each image's arrays back to the system, and the page faults cost a tenth of a model's time.
np.empty(2**24, np.uint8)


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
        sources: Window sources, fitted cascades, or plain functions of a scene. Their windows are joined in this order.
        layers: Each gets the survivors of the one before.
        analyses: Shared analyses by name, for `Scene.shared`. They are fitted first, in this order.
        max_side: Larger images are shrunk to this many pixels on their long side, and the boxes scaled back.
        max_windows: The joined windows are cut to this number.
        seed: The same pixels and seed give the same proposals.
        max_gain: The contrast of a dark or hazy image is stretched by at most this factor.
        min_share: The smallest object that the cascade finds well, as a share of the long side. It sizes the tiles.
        calibration: Turns scores into probabilities. `train` fits it.

    >>> import cascadekit, skimage.data
    >>> cascadekit.load().propose(skimage.data.coffee(), top=100).boxes.shape
    (100, 4)
    """

    sources: Sequence[Any]
    layers: Sequence[Layer]
    analyses: Mapping[str, Analysis[Any]] = field(default_factory=dict)
    max_side: Annotated[int, Limits(ge=16, le=8192)] = 500
    max_windows: Annotated[int, Limits(ge=1, le=10_000_000)] = 10_000_000
    seed: Annotated[int, Limits(ge=0, le=2**32)] = 0
    max_gain: Annotated[float, Limits(ge=1, le=255)] = 1.0
    min_share: Annotated[float, Limits(ge=0.001, le=0.25)] = 0.03
    calibration: Calibration | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        vars(self).update(checked_parameters(Cascade, {name: getattr(self, name) for name in OPTIONS}))
        for source in self.sources:
            if isinstance(source, Cascade) and any(needs_fitting(part) for _, _, part in source.components()):
                raise ConfigError("a cascade among the sources must be fitted: train it first, or use cascadekit.load")
        self.sources = [
            ModelSource(source) if isinstance(source, Cascade) else as_component("source", source)
            for source in self.sources
        ]
        self.layers, self.analyses = list(self.layers), dict(self.analyses)
        if not self.sources or not self.layers:
            raise ConfigError("a cascade needs at least one source and one layer; Layer() keeps the sources' order")
        for name in self.analyses:
            if not isinstance(name, str) or ":" in name:  # a model file ends a component's place with a colon
                raise ConfigError(f"the name of an analysis must be text without a colon, not {name!r}")
        if strays := [layer for layer in self.layers if not isinstance(layer, Layer)]:
            raise ConfigError(
                f"a layer must be a Layer, not {label(strays[0])}: a fitted cascade goes among the sources"
            )
        places: dict[int, str] = {}
        for place, kind, component in self.components():
            contracts.require(kind, component)
            if hasattr(component, "fit") and (first := places.setdefault(id(component), place)) != place:
                raise ConfigError(f"one {label(component)} cannot learn for both {first} and {place}: make two")
            contracts.require_analyses(kind, component, self.analyses)

    def components(self, *, nested: bool = False) -> list[tuple[str, str, Any]]:
        """Return each component's place, its kind and the component, in order of use.

        `nested` gives the components of a model among the sources in its stead.
        """
        sources = []
        for index, source in enumerate(self.sources):
            if nested and isinstance(source, ModelSource):
                parts = source.cascade.components(nested=True)
                sources += [(f"sources/{index}/{place}", kind, part) for place, kind, part in parts]
            else:
                sources.append((f"sources/{index}", "source", source))
        return [
            *((f"analyses/{name}", "analysis", analysis) for name, analysis in self.analyses.items()),
            *sources,
            *(
                (f"layers/{index}/{place}", kind, component)
                for index, layer in enumerate(self.layers)
                for place, kind, component in layer.components()
            ),
        ]

    def propose(
        self, image: ImageLike, top: int = 1000, *, id: str | int | None = None, min_size: float | None = None
    ) -> Proposals:
        """Return at most `top` boxes, best first. A smaller `top` gives a prefix of a larger one.

        Args:
            image: An RGB or grey array or tensor, a PIL image or a path.
            top: The most boxes.
            id: For sources that look an image up.
            min_size: Look closely enough, in tiles, for objects of so many pixels.
        """
        return self._proposed(*self._scenes(image, id, min_size), top)

    def find(
        self,
        image: ImageLike,
        confidence: float | None = None,
        *,
        id: str | int | None = None,
        min_size: float | None = None,
    ) -> Proposals:
        """Return the distinct objects, best first, with confidences from 0 to 1 as their scores.

        `confidence` is the lowest to return; by default, the model's own `cut`. The other arguments are `propose`'s.

        >>> import cascadekit, numpy as np
        >>> len(cascadekit.load().find(np.full((300, 400), 200, np.uint8)))
        0
        """
        check_confidence(confidence)
        if self.calibration is None and not vars(self).get("_has_warned"):
            vars(self)["_has_warned"] = True
            logging.getLogger("cascadekit").warning(UNCALIBRATED)
        tiles, scenes = self._scenes(image, id, min_size)
        candidates = self._proposed(tiles, scenes, FIND_BUDGET * len(tiles))
        return self.distinct(candidates, self.cut if confidence is None else confidence)

    def propose_many(
        self,
        images: Iterable[ImageLike],
        top: int = 1000,
        *,
        min_size: float | None = None,
        jobs: int = 1,
        batch_size: int | None = None,
    ) -> Iterator[Proposals]:
        """Yield each image's proposals in order, reading only a few images ahead.

        Args:
            images: Any iterable of images, such as a generator of frames or an (N, H, W, C) or (N, C, H, W) batch.
            top: The most boxes an image.
            min_size: As for `propose`.
            jobs: Worker threads, or -1 for one a core.
            batch_size: So many images go through the network together. By default 1 on a CPU, and more on a GPU.
        """
        check_top(top)

        def propose_batch(batch: list[ImageLike]) -> list[Proposals]:
            views = [self._scenes(image, None, min_size) for image in batch]
            views = [(tiles, list(scenes) if len(tiles) == 1 else scenes) for tiles, scenes in views]
            Scene.share([scene for tiles, scenes in views if len(tiles) == 1 for scene in scenes])
            return [self._proposed(tiles, scenes, top) for tiles, scenes in views]

        wanted = (getattr(analysis, "batch_size", 1) for analysis in self.analyses.values())
        return stream(propose_batch, images, max(wanted, default=1) if batch_size is None else batch_size, jobs)

    def trace(
        self, image: ImageLike, top: int = 1000, *, id: str | int | None = None, min_size: float | None = None
    ) -> Trace:
        """Propose, and also return what each layer let through and how long each stage took."""
        seconds: Counter[str] = Counter()
        inclusive: Counter[str] = Counter()
        boxes: list[list[Floats]] = []

        def watch(scene: Scene, pools: list[Windows]) -> None:
            boxes.append([scene.to_original(pool.boxes) for pool in pools[:-1]])
            seconds.update(scene.stopwatch.seconds)
            inclusive.update(scene.stopwatch.inclusive)

        proposals = self._proposed(*self._scenes(image, id, min_size), top, watch)
        pools = [*map(np.concatenate, zip(*boxes, strict=True)), proposals.boxes]
        stages = ["source", *(f"layer {number}" for number in range(1, len(pools)))]
        return Trace(proposals, pools, dict(seconds), [inclusive[stage] for stage in stages])

    @property
    def cut(self) -> float:
        """The confidence below which `find` leaves objects out."""
        return 0.5 if self.calibration is None else self.calibration.cut

    def distinct(self, proposals: Proposals, confidence: float = 0.0) -> Proposals:
        """Return the objects among this cascade's proposals, as `find` does."""
        if self.calibration is not None:
            proposals = proposals[proposals.columns[PROBABILITY] >= confidence]
        objects = proposals[suppress(proposals.boxes, proposals.scores, DISTINCT, len(proposals))]
        by_order = (10 / (10.5 + np.arange(len(objects)))).astype(np.float32)
        objects = replace(objects, scores=by_order if self.calibration is None else objects.columns[PROBABILITY])
        return objects[objects.scores >= confidence]

    def tiles(self, size: tuple[int, int], min_size: float | None = None) -> list[Tile]:
        """Return the parts in which an image of this width and height is seen, the finest first."""
        check_min_size(min_size)
        return tiles_of(size, None if min_size is None else max(min_size / self.min_share, 32), self.max_side)

    def smallest_object(self, size: tuple[int, int]) -> float:
        """Return the side, in pixels, of the smallest objects that are found well without `min_size`."""
        x1, y1, x2, y2 = self.tiles(size)[0].region
        return self.min_share * max(x2 - x1, y2 - y1)

    def scene(
        self, image: ImageLike, *, id: str | int | None = None, mirror: bool = False, region: Region | None = None
    ) -> Scene:
        """Read an image and bring it, or a `region` of it, to working size. `mirror` swaps left and right."""
        pixels = read_image(image)
        return self._scene(pixels, levels(pixels, self.max_gain), id, region, mirror)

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

    def _scenes(
        self, image: ImageLike, id: str | int | None, min_size: float | None
    ) -> tuple[list[Tile], Iterable[Scene]]:
        pixels = read_image(image)
        tiles = self.tiles((pixels.shape[1], pixels.shape[0]), min_size)
        table = levels(pixels, self.max_gain)  # one for all tiles, or an empty tile's noise would be stretched
        return tiles, (self._scene(pixels, table, id, tile.region) for tile in tiles)

    def _scene(
        self, pixels: Pixels, table: Pixels | None, id: str | int | None, region: Region | None, mirror: bool = False
    ) -> Scene:
        size = pixels.shape[1], pixels.shape[0]
        x1, y1, x2, y2 = region = region or (0, 0, *size)
        part = pixels[y1:y2, x1:x2]
        return Scene(
            stretched(shrink(part[:, ::-1] if mirror else part, self.max_side), table),
            original=pixels,
            region=region,
            is_mirrored=mirror,
            id=id,
            seed=self.seed,
            analyses=self.analyses,
        )

    def _proposed(
        self,
        tiles: Sequence[Tile],
        scenes: Iterable[Scene],
        top: int,
        watch: Callable[[Scene, list[Windows]], None] | None = None,
    ) -> Proposals:
        check_top(top)
        parts = []
        for scene, tile in zip(scenes, tiles, strict=True):
            pools = self.pools(scene, top if len(tiles) == 1 else TILE_BUDGET)
            if watch is not None:
                watch(scene, pools)
            windows = pools[-1]
            if len(tiles) > 1:
                windows = windows.take(np.flatnonzero(tile.owns(scene.to_original(windows.boxes), scene.original_size)))
            parts.append(self._result(scene, windows))
        return parts[0] if len(parts) == 1 else merged(parts, top)

    def _result(self, scene: Scene, windows: Windows) -> Proposals:
        boxes, columns = scene.to_original(windows.boxes), dict[str, Any](windows.columns)
        scores = np.array(columns.pop(SCORE))
        if MASKS in columns:
            columns[MASKS] = Masks.from_logits(columns[MASKS], boxes, scene.original_size)
        if self.calibration is not None:
            columns[PROBABILITY] = self.calibration(scores)
        return Proposals(boxes, scores, scene.original_size, columns)


@dataclass(frozen=True)
class ModelSource(Component):
    """A fitted cascade as the source of another. Its boxes keep their order, scores and columns.

    Attributes:
        cascade: The model. Training the cascade that holds it leaves it as it is.
        top: How many of its boxes to take.
    """

    cascade: Any
    top: Annotated[int, Limits(ge=1, le=LARGEST_TOP)] = 1000

    def generate(self, scene: Scene) -> Windows:
        own = self.cascade.scene(scene.original, id=scene.id, mirror=scene.is_mirrored, region=scene.region)
        windows = self.cascade.pools(own, self.top)[-1]
        if self.cascade.calibration is not None:
            windows = windows.with_columns(probability=self.cascade.calibration(windows.columns[SCORE]))
        return Windows(scene.from_original(own.to_original(windows.boxes)), windows.columns)


def check_top(top: object) -> None:
    """Refuse what cannot be a number of boxes."""
    if not isinstance(top, Integral) or isinstance(top, bool) or not 1 <= int(top) <= LARGEST_TOP:
        raise ConfigError(f"top must be a whole number of at least 1 and at most {LARGEST_TOP}, not {top!r}")


def check_confidence(confidence: object) -> None:
    """Refuse what is neither None nor a probability."""
    if confidence is not None and not (isinstance(confidence, Real) and 0 <= float(confidence) <= 1):
        raise ConfigError(f"confidence must be a number from 0 to 1, not {confidence!r}")


def check_min_size(min_size: object) -> None:
    """Refuse what is neither None nor an object's size."""
    if min_size is not None and not (isinstance(min_size, Real) and 1 <= float(min_size) < np.inf):
        raise ConfigError(f"min_size must be a number of pixels of at least 1, not {min_size!r}")
