"""Samples a layer's training rows and keeps them on disk, so that memory does not grow with the dataset."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cascadekit.array_files import load_arrays, save_arrays
from cascadekit.arrays import Floats, Indices
from cascadekit.boxes import best_matches, inside
from cascadekit.core import contracts
from cascadekit.core.cascade import Cascade
from cascadekit.core.layer import Sampling
from cascadekit.core.scene import Scene
from cascadekit.core.windows import SCORE, TRUTH, Windows
from cascadekit.datasets.example import Example
from cascadekit.errors import InputError
from cascadekit.evaluation.precision import FOUND
from cascadekit.ordering import best_first
from cascadekit.training.data import Batch, TrainingImage

ATTACHED = "attached/"  # before the names of the windows' own columns, which a refiner reads
Arrays = dict[str, np.ndarray]
View = tuple[Example, bool]  # and whether it is mirrored


@dataclass(frozen=True)
class BatchFiles(Sequence[Batch]):
    """Reads stored batches one at a time."""

    paths: Sequence[Path]
    with_truth: bool = False

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        batch = _parts(_read(self.paths[index]))[0]
        return batch if self.with_truth else batch.take(~batch.is_truth)


def store_batch(cascade: Cascade, depth: int, job: tuple[View, Path]) -> None:
    """Store an image's training rows for a layer."""
    view, path = job
    save_arrays(batch_arrays(cascade, depth, view), path)


def store_moved_batch(cascade: Cascade, depth: int, job: tuple[View, Path]) -> None:
    """Store a copy of a stored batch with the overlaps that its windows have after the layer's refiner."""
    view, path = job
    save_arrays(moved_arrays(cascade, depth, view, _read(path.with_suffix(".batch"))), path)


def batch_arrays(cascade: Cascade, depth: int, view: View) -> Arrays:
    """Run the layers before number `depth` on an image, and return that layer's training rows."""
    example, is_mirrored = view
    image = TrainingImage(example, cascade, is_mirrored)
    scene, truth, layer = image.scene(), image.boxes, cascade.layers[depth]
    pool = cascade.pools(scene, depth=depth)[-1]
    # Truth rows are always there, so that rankers that do and do not need them see the same columns.
    marks = {TRUTH: 1, SCORE: pool.columns[SCORE].max(initial=-1e30)} if SCORE in pool.columns else {TRUTH: 1}
    objects = Windows(truth, {name: np.full(len(truth), value, np.float32) for name, value in marks.items()})
    windows = Windows.join([pool, objects])
    overlaps, owners = best_matches(windows.boxes, truth)
    rows, weights = _sample(overlaps[: len(pool)], layer.sampling, scene)
    is_known = (overlaps[rows] >= FOUND) | ~inside(pool.boxes[rows], image.ignored)
    rows, weights = rows[is_known], weights[is_known]
    rows = np.concatenate([rows, np.arange(len(pool), len(windows))])
    weights = np.concatenate([weights, np.ones(len(truth), np.float32)])
    boxes = windows.boxes[rows]
    targets = truth[owners[rows]] if len(truth) else boxes
    columns = layer.columns(scene, windows)[rows] if len(rows) else np.empty((0, 0), np.float32)
    attached = {} if layer.refiner is None else windows.take(rows).columns
    trust = example.trust[owners[rows]] if len(truth) else np.ones(len(rows), np.float32)
    batch = Batch(boxes, columns, overlaps[rows], targets, weights, rows >= len(pool), trust)
    return vars(batch) | {ATTACHED + name: column for name, column in attached.items()}


def moved_arrays(cascade: Cascade, depth: int, view: View, arrays: Arrays) -> Arrays:
    """Return a result of `batch_arrays` with the overlaps that its windows have after the layer's refiner."""
    example, is_mirrored = view
    image = TrainingImage(example, cascade, is_mirrored)
    (batch, attached), refiner = _parts(arrays), cascade.layers[depth].refiner
    if refiner is not None and len(batch.boxes):
        moved = contracts.refine(refiner, image.scene(), Windows(batch.boxes, attached), batch.columns)
        batch = replace(batch, overlaps=np.where(batch.is_truth, 1, best_matches(moved.boxes, image.boxes)[0]))
    return vars(batch)


def _sample(overlaps: Floats, sampling: Sampling, scene: Scene) -> tuple[Indices, Floats]:
    best = best_first(overlaps, sampling.best)
    others = np.delete(np.arange(len(overlaps)), best)
    rest = scene.rng(f"training rows {zlib.crc32(overlaps.data)}").choice(
        others, min(sampling.rest, len(others)), replace=False
    )
    weights = np.repeat(np.array([1, len(others) / max(len(rest), 1)], np.float32), [len(best), len(rest)])
    return np.concatenate([best, rest]), weights


def _read(path: Path) -> Arrays:
    if (arrays := load_arrays(path)) is None:
        raise InputError(f"the stored batch {path} was lost or damaged during the training")
    return arrays


def _parts(arrays: Arrays) -> tuple[Batch, Arrays]:
    attached = {name.removeprefix(ATTACHED): array for name, array in arrays.items() if name.startswith(ATTACHED)}
    return Batch(**{name: array for name, array in arrays.items() if not name.startswith(ATTACHED)}), attached
