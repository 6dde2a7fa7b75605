"""Fits a cascade: analyses, then sources, then each layer on what the earlier ones let through."""

import copy
import hashlib
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import safetensors.numpy

from cascadekit.array_files import save_arrays
from cascadekit.core import contracts
from cascadekit.core.cascade import OPTIONS, Cascade
from cascadekit.core.components import label, needs_fitting, origin, signature, state_of
from cascadekit.datasets.example import Example
from cascadekit.errors import InputError
from cascadekit.parallel import map_images
from cascadekit.training.batch_files import BatchFiles, Job, store_batch, store_moved_batch
from cascadekit.training.data import Batches, TrainingImage, TrainingSet


def train(
    cascade: Cascade,
    examples: Sequence[Example],
    *,
    jobs: int = 1,
    mirror: bool = False,
    workspace: str | Path | None = None,
    refit: bool = True,
) -> Cascade:
    """Return a fitted copy of `cascade`.

    Args:
        cascade: The cascade to fit. It is left as it is.
        examples: A dataset, or any annotated images.
        jobs: Worker processes.
        mirror: Train the layers on each image's mirror image too.
        workspace: A folder for what is finished so far. The same training goes on from there after an interruption.
            It is recognised by components, parameters and data, so empty it after editing a component's code.
        refit: False keeps the state of components that are fitted already.
    """
    cascade = copy.deepcopy(cascade)
    with ExitStack() as stack:
        root = Path(stack.enter_context(TemporaryDirectory(prefix="cascadekit-")) if workspace is None else workspace)
        _Training(cascade, list(examples), jobs, mirror, refit, root).run()
    return cascade


@dataclass
class _Training:
    cascade: Cascade
    examples: list[Example]
    jobs: int
    mirror: bool
    refit: bool
    root: Path

    def run(self) -> None:
        learners = [component for _, _, component in self.cascade.components() if self._learns(component)]
        if learners and not any(len(example.boxes) for example in self.examples):
            raise InputError("there is nothing to train on: no image has an object")
        # Each step's folder is named after all that came before it, so a changed step and its successors start anew.
        self.history = hashlib.sha256(repr([getattr(self.cascade, name) for name in OPTIONS]).encode())
        for example in self.examples:
            file = example.path.stat() if example.path.exists() else None
            stamp = file and (file.st_size, file.st_mtime_ns)
            self.history.update(
                repr((example.id, example.size, example.exif, stamp)).encode() + example.boxes.tobytes()
            )
        images = [TrainingImage(example, self.cascade) for example in self.examples]
        for _, kind, component in self.cascade.components():
            if kind in ("analysis", "source"):
                self._fit(kind, component, lambda folder: TrainingSet(images, self.cascade.seed, folder, self.jobs))
        for depth in range(len(self.cascade.layers)):
            self._fit_layer(depth)

    def _fit_layer(self, depth: int) -> None:
        layer, seed = self.cascade.layers[depth], self.cascade.seed
        for feature in layer.features:
            self._note(feature)
        self.history.update(repr((layer.sampling, self.mirror, layer.refiner is None)).encode())
        rows = self._folder()

        def for_refiner(_: Path) -> Batches:
            return Batches(BatchFiles(self._stored(store_batch, depth, rows, ".batch")), seed)

        def for_ranker(folder: Path) -> Batches:
            paths = self._stored(store_batch, depth, rows, ".batch")
            if layer.refiner is not None:
                paths = self._stored(store_moved_batch, depth, rows, f".moved-{folder.name}")
            return Batches(BatchFiles(paths, getattr(layer.ranker, "needs_truth", False)), seed)

        self._fit("refiner", layer.refiner, for_refiner)
        self._fit("ranker", layer.ranker, for_ranker)
        shutil.rmtree(rows)
        for selector in layer.selectors:
            self._note(selector)
        self.history.update(repr(layer.budget).encode())

    def _stored(self, store: Callable[[Cascade, int, Job], None], depth: int, folder: Path, suffix: str) -> list[Path]:
        views = [(example, flip) for flip in (False, True)[: 1 + self.mirror] for example in self.examples]
        jobs = [(example, flip, folder / f"{index}{suffix}") for index, (example, flip) in enumerate(views)]
        missing = [job for job in jobs if not job[2].exists()]
        for _ in map_images(partial(store, self.cascade, depth), missing, self.jobs, f"Layer {depth + 1}"):
            pass
        return [path for _, _, path in jobs]

    def _fit(self, kind: str, component: Any, data: Callable[[Path], TrainingSet | Batches]) -> None:
        if component is None:
            return
        self._note(component)
        if self._learns(component):
            folder = self._folder()
            finished = folder.with_suffix(".state")
            if finished.exists():
                component.state = safetensors.numpy.load_file(finished)
            else:
                contracts.fit(kind, component, data(folder))
                if state := state_of(component):  # one that keeps its results elsewhere must be fitted again
                    save_arrays(state, finished, durable=True)
            shutil.rmtree(folder)
        for name, array in sorted(state_of(component).items()):
            self.history.update(name.encode() + array.tobytes())

    def _learns(self, component: Any) -> bool:
        return hasattr(component, "fit") if self.refit else needs_fitting(component)

    def _note(self, component: Any) -> None:
        defined = origin(component)
        values = {name: getattr(component, name, None) for name in signature(defined)}
        self.history.update(repr((defined.__module__, label(component), values)).encode())

    def _folder(self) -> Path:
        folder = self.root / self.history.hexdigest()[:20]
        folder.mkdir(parents=True, exist_ok=True)
        return folder
