"""Fits a cascade: analyses, then sources, then each layer on what the earlier ones let through."""

import copy
import hashlib
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import msgspec
import safetensors.numpy

from cascadekit.array_files import save_arrays
from cascadekit.core import contracts
from cascadekit.core.cascade import OPTIONS, Cascade
from cascadekit.core.components import label, needs_fitting, origin, signature, state_of
from cascadekit.core.curves import Blend
from cascadekit.datasets.example import Example
from cascadekit.files import atomic_path
from cascadekit.parallel import map_images
from cascadekit.training.batch_files import BatchFiles, Job, store_batch, store_moved_batch
from cascadekit.training.blending import choose_blend, is_ranked
from cascadekit.training.data import Batches, TrainingImage, TrainingSet, digest, held_back

BLENDED_ON = 60  # images, at most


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

    def run(self) -> None:
        # Each step's folder is named after all that came before it, so a changed step and its successors start anew.
        self.history = hashlib.sha256(repr([getattr(self.cascade, name) for name in OPTIONS]).encode())
        self.history.update(digest(self.examples).encode())
        images = [TrainingImage(example, self.cascade) for example in self.examples]
        for _, kind, component in self.cascade.components():
            if kind in ("analysis", "source"):
                self._fit(kind, component, self.refit, partial(TrainingSet, images, self.cascade.seed, jobs=self.jobs))
        self.history.update(digest(self.layer_examples).encode())
        for depth in range(len(self.cascade.layers)):
            self._fit_layer(depth)

    def _fit_layer(self, depth: int) -> None:
        layer, seed, refit = self.cascade.layers[depth], self.cascade.seed, self.refit_layers[depth]
        for feature in layer.features:
            self._note(feature)
        self.history.update(repr((layer.sampling, self.mirror, layer.refiner is None)).encode())
        rows = self._folder()
        stored = partial(self._stored, store_batch, depth, rows, ".batch")
        self._fit("refiner", layer.refiner, refit, lambda _: Batches(BatchFiles(stored()), seed))
        moved = f".moved-{self.history.hexdigest()[:20]}"

        def for_ranker(examples: Sequence[Example]) -> Batches:
            paths, wanted = stored(), set(map(id, examples))
            if layer.refiner is not None:
                paths = self._stored(store_moved_batch, depth, rows, moved)
            paths = [path for path, example in zip(paths, cycle(self.layer_examples)) if id(example) in wanted]
            return Batches(BatchFiles(paths, getattr(layer.ranker, "needs_truth", False)), seed)

        for selector in layer.selectors:
            self._note(selector)
        self.history.update(repr(layer.budget).encode())
        if _learns(layer.ranker, refit):
            self._fit_blend(depth, for_ranker)
        self._fit("ranker", layer.ranker, refit, lambda _: for_ranker(self.layer_examples))
        self.history.update(repr(layer.blend).encode())
        shutil.rmtree(rows)

    def _fit_blend(self, depth: int, batches: Callable[[Sequence[Example]], Batches]) -> None:
        """Fit a trial ranker, and see on other images how far it can be trusted."""
        layer, (seen, unseen) = (
            self.cascade.layers[depth],
            held_back(self.layer_examples, self.cascade.seed, BLENDED_ON),
        )
        self._note(ranker := layer.ranker)
        finished, layer.blend = self.root / f"{self.history.hexdigest()[:20]}.blend", None
        if finished.exists():
            layer.blend = msgspec.json.decode(finished.read_bytes(), type=Blend | None)
        elif unseen and is_ranked(self.cascade, depth, unseen[0]):
            layer.ranker = copy.deepcopy(ranker)
            contracts.fit("ranker", layer.ranker, batches(seen))
            layer.blend, layer.ranker = choose_blend(self.cascade, depth, unseen, self.jobs), ranker
            with atomic_path(finished) as temporary:
                temporary.write_bytes(msgspec.json.encode(layer.blend))

    def _stored(self, store: Callable[[Cascade, int, Job], None], depth: int, folder: Path, suffix: str) -> list[Path]:
        views = [(example, flip) for flip in (False, True)[: 1 + self.mirror] for example in self.layer_examples]
        jobs = [(example, flip, folder / f"{index}{suffix}") for index, (example, flip) in enumerate(views)]
        missing = [job for job in jobs if not job[2].exists()]
        for _ in map_images(partial(store, self.cascade, depth), missing, self.jobs, f"Layer {depth + 1}"):
            pass
        return [path for _, _, path in jobs]

    def _fit(self, kind: str, component: Any, refit: bool, data: Callable[[Path], TrainingSet | Batches]) -> None:
        if component is None:
            return
        self._note(component)
        if _learns(component, refit):
            folder = self._folder()
            finished = folder.with_suffix(".state")
            if finished.exists():
                component.state = safetensors.numpy.load_file(finished)
            else:
                contracts.fit(kind, component, data(folder))
                if state := state_of(component):  # one that keeps its results elsewhere must be fitted again
                    save_arrays(state, finished, durable=True)
            shutil.rmtree(folder)
        self._note_state(component)

    def _note_state(self, component: Any) -> None:
        for name, array in sorted(state_of(component).items()):
            self.history.update(name.encode() + array.tobytes())

    def _note(self, component: Any) -> None:
        defined = origin(component)
        values = {name: getattr(component, name, None) for name in signature(defined)}
        self.history.update(repr((defined.__module__, label(component), values)).encode())
        self._note_state(component)  # a fit may start from it

    def _folder(self) -> Path:
        folder = self.root / self.history.hexdigest()[:20]
        folder.mkdir(parents=True, exist_ok=True)
        return folder


def _learns(component: Any, refit: bool) -> bool:
    return hasattr(component, "fit") if refit else needs_fitting(component)
