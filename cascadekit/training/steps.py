"""Fits a cascade: analyses, then sources, then each layer on what the earlier ones let through."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import cycle
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from cascadekit.array_files import load_arrays
from cascadekit.assembly.identity import analyses_for, identify
from cascadekit.core import contracts
from cascadekit.core.cascade import Cascade
from cascadekit.core.components import label, needs_fitting, state_of
from cascadekit.core.curves import Blend
from cascadekit.datasets.example import Example
from cascadekit.errors import NotFittedError
from cascadekit.parallel import map_images
from cascadekit.training.batch_files import BatchFiles, View, batch_arrays, moved_arrays, store_batch, store_moved_batch
from cascadekit.training.blending import choose_blend, is_ranked
from cascadekit.training.data import Batches, TrainingImage, TrainingSet, held_back
from cascadekit.training.kept_work import KeptWork

BLENDED_ON = 60  # images, at most
FROZEN = "_is_frozen"
SAMPLED = 2  # images that are done anew, to see whether a plugin still gives what it gave


@dataclass
class Steps:
    """Fits a cascade in place, and keeps each finished step in a folder.

    Attributes:
        refit_layers: For each layer, whether its fitted components are fitted again.
        refit: The same for the analyses and sources.
    """

    cascade: Cascade
    examples: list[Example]
    layer_examples: list[Example]
    jobs: int
    mirror: bool
    refit_layers: Sequence[bool]
    refit: bool
    root: Path
    kept: KeptWork = field(init=False)

    def run(self) -> None:
        self.kept = KeptWork(self.root)
        for number, (_, kind, component) in enumerate(self.cascade.components(), 1):
            if kind in ("analysis", "source") and _learns(component, self.refit):
                self._fit_on_images(kind, component, f"{label(component)}-{number}")
        for depth, (layer, refit) in enumerate(zip(self.cascade.layers, self.refit_layers, strict=True)):
            if _learns(layer.refiner, refit) or _learns(layer.ranker, refit):
                self._fit_layer(depth, refit)

    def _fit_on_images(self, kind: str, component: Any, step: str) -> None:
        cascade, analyses = self.cascade, analyses_for(component, self.cascade.analyses)
        images = [TrainingImage(example, cascade) for example in self.examples]

        def sample() -> object:
            try:
                return [images[0].scene().shared(name) for name, part in analyses.items() if not needs_fitting(part)]
            except NotFittedError:  # it reads one that is fitted later, so it cannot serve this fit
                return None

        inputs = self.kept.key(self._scenes(), self._examples_digest, analyses, sample=sample)
        # A plugin finds its checkpoints again even if it is not vouched for: it knows best what they depend on.
        folder = self.kept.folder(step, self.kept.key(inputs, component, sample=lambda: None))
        self._fit(kind, component, inputs, lambda: TrainingSet(images, cascade.seed, folder, self.jobs))
        self.kept.release(folder, component)

    def _fit_layer(self, depth: int, refit: bool) -> None:
        cascade, layer = self.cascade, self.cascade.layers[depth]
        views = [(example, flip) for flip in (False, True)[: 1 + self.mirror] for example in self.layer_examples]
        sample = cache(lambda: [batch_arrays(cascade, depth, view) for view in views[:SAMPLED]])
        upstream = self._scenes(), cascade.max_windows, cascade.analyses, cascade.sources, cascade.layers[:depth]
        own = layer.features, layer.sampling, layer.refiner is None
        rows = self.kept.key(batch_arrays, upstream, own, self._layer_examples_digest, self.mirror, sample=sample)
        folder = self.kept.folder(f"Layer-{depth + 1}", rows)
        stored = cache(partial(self._stored, store_batch, depth, views, folder, ".batch"))
        if _learns(layer.refiner, refit):
            self._fit("refiner", layer.refiner, rows, lambda: Batches(BatchFiles(stored()), cascade.seed))

        def moved_sample() -> object:
            return [moved_arrays(cascade, depth, *pair) for pair in zip(views, sample(), strict=False)]

        moved = self.kept.key(rows, layer.refiner, sample=moved_sample)
        stored_moved = cache(partial(self._stored, store_moved_batch, depth, views, folder, f".moved-{moved}"))

        def for_ranker(examples: Sequence[Example]) -> Batches:
            paths, wanted = stored(), set(map(id, examples))
            if layer.refiner is not None:
                paths = stored_moved()
            paths = [path for path, example in zip(paths, cycle(self.layer_examples)) if id(example) in wanted]
            return Batches(BatchFiles(paths, getattr(layer.ranker, "needs_truth", False)), cascade.seed)

        if _learns(layer.ranker, refit):
            self._fit_blend(depth, moved, for_ranker)
            self._fit("ranker", layer.ranker, moved, lambda: for_ranker(self.layer_examples))
        self.kept.release(folder, layer.ranker, layer.refiner, layer.selectors)

    def _fit_blend(self, depth: int, inputs: str, batches: Callable[[Sequence[Example]], Batches]) -> None:
        """Fit a trial ranker, and see on other images how far it can be trusted."""
        layer = self.cascade.layers[depth]
        seen, unseen = held_back(self.layer_examples, self.cascade.seed, BLENDED_ON)
        ranker, layer.blend = layer.ranker, None
        key = self.kept.key(
            choose_blend, inputs, ranker, layer.selectors, layer.budget, layer is self.cascade.layers[-1]
        )
        if (kept := self.kept.get(key)) is not None:
            layer.blend = msgspec.json.decode(kept["json"].tobytes(), type=Blend | None)
        elif unseen and is_ranked(self.cascade, depth, unseen[0]):
            layer.ranker = copy.deepcopy(ranker)
            contracts.fit("ranker", layer.ranker, batches(seen))
            layer.blend, layer.ranker = choose_blend(self.cascade, depth, unseen, self.jobs), ranker
            self.kept.put(key, {"json": np.frombuffer(msgspec.json.encode(layer.blend), np.uint8)})

    def _stored(
        self, store: Callable[..., None], depth: int, views: Sequence[View], folder: Path, suffix: str
    ) -> list[Path]:
        paths = [folder / f"{index}{suffix}" for index in range(len(views))]
        missing = [(view, path) for view, path in zip(views, paths, strict=True) if load_arrays(path) is None]
        for _ in map_images(partial(store, self.cascade, depth), missing, self.jobs, f"Layer {depth + 1}"):
            pass
        return paths

    def _fit(self, kind: str, component: Any, inputs: str, data: Callable[[], TrainingSet | Batches]) -> None:
        key = self.kept.key(inputs, component)  # with its state so far, from which a fit may start
        if (state := self.kept.get(key)) is not None:
            component.state = state
        else:
            contracts.fit(kind, component, data())
            if state := state_of(component):  # one that keeps its results elsewhere must be fitted again
                self.kept.put(key, state)

    @cached_property
    def _examples_digest(self) -> str:
        return identify(self.examples, sample=lambda: None).digest

    @cached_property
    def _layer_examples_digest(self) -> str:
        return identify(self.layer_examples, sample=lambda: None).digest

    def _scenes(self) -> object:
        """Return the options that decide what components see of an image."""
        return self.cascade.max_side, self.cascade.max_gain, self.cascade.seed


def freeze(component: object) -> None:
    """Keep a fitted component, and its copies, as it is when its cascade is trained further."""
    vars(component)[FROZEN] = True


def _learns(component: Any, refit: bool) -> bool:
    return hasattr(component, "fit") if refit and not hasattr(component, FROZEN) else needs_fitting(component)
