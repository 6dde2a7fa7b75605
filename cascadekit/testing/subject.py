"""A component under test, in a cascade that gives it what it needs."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.boxes import areas, as_boxes, rescaled
from cascadekit.core import contracts
from cascadekit.core.cascade import Cascade
from cascadekit.core.components import label, needs_fitting, origin
from cascadekit.core.layer import Layer
from cascadekit.core.scene import Scene
from cascadekit.core.windows import Windows
from cascadekit.errors import ConfigError
from cascadekit.testing.samples import sample_examples, sample_images
from cascadekit.training.fitting import train

MOST_WINDOWS = 300


@dataclass(frozen=True)
class Case:
    """The arguments of one call. Each kind of component takes those that its interface names."""

    scene: Scene
    windows: Windows
    columns: Floats
    scores: Floats
    budget: int


class Subject:
    """Calls one component as its cascade would. Nothing is fitted or computed before a check asks."""

    def __init__(self, kind: str, component: Any, cascade: Cascade | None) -> None:
        self.kind = kind
        self.given = cascade or _cascade_around(kind, component)
        places = [
            (place, part)
            for place, its_kind, part in self.given.components()
            if its_kind == kind and (part is component or origin(part) is component)
        ]
        if not places:
            raise ConfigError(f"the cascade does not hold this {kind} {label(component)}: pass one of its own objects")
        self.place, part = places[0]
        self.name, self.is_fitted_here = label(part), needs_fitting(part)
        self._inputs: dict[str, tuple[Windows, Floats, Floats]] = {}

    @cached_property
    def cascade(self) -> Cascade:
        """The cascade, fitted on made-up images where it was not yet."""
        return self.trained() if any(needs_fitting(part) for _, _, part in self.given.components()) else self.given

    @property
    def component(self) -> Any:
        """The fitted component."""
        return self.component_of(self.cascade)

    @property
    def is_last_selector(self) -> bool:
        """Whether `top` stops this component."""
        layers = self.given.layers
        return self.place == f"layers/{len(layers) - 1}/selectors/{len(layers[-1].selectors) - 1}"

    def component_of(self, cascade: Cascade) -> Any:
        """Return the component's counterpart in a copy of its cascade."""
        return next(part for place, _, part in cascade.components() if place == self.place)

    def trained(self) -> Cascade:
        """Fit a fresh copy of the cascade."""
        with TemporaryDirectory(prefix="cascadekit-") as folder:
            return train(self.given, sample_examples(folder), refit=False)

    def scene(self, image: str) -> Scene:
        """Return a new scene of one of the sample images."""
        return self.cascade.scene(sample_images()[image], id=image)

    def case(self, image: str) -> Case:
        """Return fresh arguments: some of the windows that reach the component in a sample image."""
        if image not in self._inputs:
            scene = self.scene(image)
            self._inputs[image] = self._measured(scene, self._pool(scene))
        windows, columns, scores = copy.deepcopy(self._inputs[image])
        return Case(self.scene(image), windows, columns, scores, (len(windows) + 1) // 2)

    def case_with_boxes(self, image: str, boxes: Floats) -> Case:
        """Return arguments for given boxes. They borrow the columns of windows that reach the component."""
        case = self.case(image)
        if not len(case.windows):
            return case
        windows = replace(case.windows.take(np.arange(len(boxes)) % len(case.windows)), boxes=boxes)
        return Case(case.scene, *self._measured(self.scene(image), windows), len(boxes))

    def call(self, case: Case, component: Any = None) -> Any:
        """Return the checked result of the component, or of a copy of it."""
        component = self.component if component is None else component
        match self.kind:
            case "source":
                return contracts.generate(component, case.scene)
            case "feature":
                return contracts.compute(component, case.scene, case.windows)
            case "ranker":
                return contracts.score(component, case.columns)
            case "refiner":
                return contracts.refine(component, case.scene, case.windows, case.columns)
            case "selector":
                return contracts.select(component, case.scene, case.windows, case.scores, case.budget)
        with contracts.blaming("analysis", component):
            return component.compute(case.scene)

    @property
    def _depth(self) -> int:
        return int(self.place.split("/")[1])

    def _pool(self, scene: Scene) -> Windows:
        if self.kind in ("analysis", "source"):
            return Windows(as_boxes([]))
        pool = self.cascade.pools(scene, depth=self._depth)[-1]
        return pool.take(np.sort(np.random.default_rng(0).permutation(len(pool))[:MOST_WINDOWS]))

    def _measured(self, scene: Scene, windows: Windows) -> tuple[Windows, Floats, Floats]:
        columns, scores = np.empty((len(windows), 0), np.float32), np.zeros(len(windows), np.float32)
        if self.kind in ("ranker", "refiner", "selector"):
            layer = self.cascade.layers[self._depth]
            columns = layer.columns(scene, windows)
            if self.kind == "selector":
                scores = layer.scores(scene, windows, columns)
        return windows, columns, scores


class _RandomWindows:
    def generate(self, scene: Scene) -> Windows:
        corners = np.sort(scene.rng("conformance").random((MOST_WINDOWS, 2, 2)), axis=1) * (scene.width, scene.height)
        corners[::2] = corners[::2].round()
        return Windows(as_boxes(corners))


def _geometry(scene: Scene, windows: Windows) -> Floats:
    sides = rescaled(windows.boxes, (scene.width, scene.height), (1, 1))
    return np.column_stack([areas(sides), sides])


class _FirstColumn:
    def score(self, columns: Floats) -> Floats:
        return columns[:, 0]


def _cascade_around(kind: str, component: Any) -> Cascade:
    parts: dict[str, Any] = {
        "source": _RandomWindows(),
        "feature": _geometry,
        "ranker": _FirstColumn(),
        kind: component,
    }
    layer = Layer([parts["feature"]], parts["ranker"], [component] * (kind == "selector"), parts.get("refiner"))
    return Cascade([parts["source"]], [layer], {"subject": component} if kind == "analysis" else {})
