"""One layer of a cascade: features, a ranker, perhaps a refiner, and selectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.core import contracts
from cascadekit.core.components import Component, Limits, as_component, checked_parameters, label
from cascadekit.core.curves import Blend
from cascadekit.core.interfaces import Feature, Refiner, Selector
from cascadekit.core.scene import Scene
from cascadekit.core.windows import SCORE, Windows
from cascadekit.errors import ConfigError
from cascadekit.ordering import best_first


@dataclass(frozen=True)
class Sampling(Component):
    """Which of an image's windows a layer is trained on.

    Attributes:
        best: So many with the highest overlap are all kept.
        rest: So many of the others are drawn at random, and weighted to stand for them all.
    """

    best: Annotated[int, Limits(ge=0)] = 1000
    rest: Annotated[int, Limits(ge=1)] = 4000


@dataclass
class Layer:
    """Scores the windows that reach it and lets the best through.

    Attributes:
        features: Features, or plain functions of scene and windows. Their columns are joined in this order.
        ranker: A ranker, or a plain function of the columns. Without one, the windows keep the scores that they came
            with or that the refiner gives them, or else their order.
        selectors: Applied in turn; the last one gets the budget. Without any, the highest scores go on.
        refiner: Moves the windows after they are scored. The ranker is trained on the overlaps after the move.
        budget: The most windows that leave the layer.
        sampling: The windows to train on.
        blend: How the ranker's scores are mixed with those that the windows came with. `train` fits it.
    """

    features: Sequence[Any] = ()
    ranker: Any = None
    selectors: Sequence[Selector] = ()
    refiner: Refiner | None = None
    budget: Annotated[int, Limits(ge=1)] | None = None
    sampling: Sampling = field(default_factory=Sampling)
    blend: Blend | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        self.features = [as_component("feature", feature) for feature in self.features]
        self.ranker = as_component("ranker", self.ranker)
        self.selectors = list(self.selectors)
        vars(self).update(checked_parameters(Layer, {"budget": self.budget, "sampling": self.sampling}))
        for _, kind, component in self.components():
            contracts.require(kind, component)
        if self.features and self.ranker is None and self.refiner is None:
            raise ConfigError("a layer with features needs a ranker or a refiner to use them")
        if self.ranker is not None and not self.features:
            raise ConfigError("a layer with a ranker needs at least one feature")

    def components(self) -> list[tuple[str, str, Any]]:
        """Return each component's place in the layer, its kind and the component."""
        single = {"ranker": self.ranker, "refiner": self.refiner}
        return [
            *((f"features/{index}", "feature", feature) for index, feature in enumerate(self.features)),
            *((kind, kind, component) for kind, component in single.items() if component is not None),
            *((f"selectors/{index}", "selector", selector) for index, selector in enumerate(self.selectors)),
        ]

    def columns(self, scene: Scene, windows: Windows, name: str = "layer") -> Floats:
        """Return all the features' values, side by side."""
        parts = []
        for feature in self.features:
            with scene.stopwatch.stage(f"{name}/{label(feature)}"):
                parts.append(self.compute(feature, scene, windows))
        if len(parts) == 1:
            return parts[0]
        return np.concatenate(parts, axis=1) if parts else np.empty((len(windows), 0), np.float32)

    def scores(self, scene: Scene, windows: Windows, columns: Floats, name: str = "layer") -> Floats:
        """Return the ranker's scores. Without one, those that the windows came with, or else their order."""
        if self.ranker is None:
            return windows.columns.get(SCORE, -np.arange(len(windows), dtype=np.float32))
        with scene.stopwatch.stage(f"{name}/{label(self.ranker)}"):
            scores = contracts.score(self.ranker, columns)
        if self.blend is None or SCORE not in windows.columns:
            return scores
        return self.blend.mixed(windows.columns[SCORE], scores)

    def compute(self, feature: Feature, scene: Scene, windows: Windows) -> Floats:
        """Return one feature's checked values. Experiments put their cache here."""
        return contracts.compute(feature, scene, windows)

    def apply(self, scene: Scene, windows: Windows, top: int | None = None, name: str = "layer") -> Windows:
        """Return the survivors, best first, with their scores as a column. `top` stops the last selector early."""
        if not len(windows):
            return windows.with_columns(score=np.empty(0, np.float32))
        columns = self.columns(scene, windows, name)
        moved = self.moved(scene, windows, columns, name)
        scores = self.scores(scene, moved if self.ranker is None else windows, columns, name)
        return self.selected(scene, moved, scores, top, name)

    def moved(self, scene: Scene, windows: Windows, columns: Floats, name: str = "layer") -> Windows:
        """Return the windows after the refiner, if there is one."""
        if self.refiner is None:
            return windows
        with scene.stopwatch.stage(f"{name}/{label(self.refiner)}"):
            return contracts.refine(self.refiner, scene, windows, columns)

    def selected(
        self, scene: Scene, windows: Windows, scores: Floats, top: int | None = None, name: str = "layer"
    ) -> Windows:
        """Return the windows that the selectors choose, best first, with their scores as a column."""
        stage = scene.stopwatch.stage
        budget = min(limit for limit in (len(windows), self.budget, top) if limit is not None)
        for remaining, selector in zip(reversed(range(len(self.selectors))), self.selectors, strict=True):
            with stage(f"{name}/{label(selector)}"):
                allowed = len(windows) if remaining else min(budget, len(windows))
                rows, scores = contracts.select(selector, scene, windows, scores, allowed)
                windows = windows.take(rows)
        if not self.selectors:
            rows = best_first(scores, budget)
            windows, scores = windows.take(rows), scores[rows]
        return windows.with_columns(score=scores)
