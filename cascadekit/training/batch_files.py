"""Samples a layer's training rows and keeps them on disk, so that memory does not grow with the dataset."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from cascadekit.array_files import save_arrays
from cascadekit.arrays import Floats, Indices
from cascadekit.boxes import best_matches, inside
from cascadekit.core import contracts
from cascadekit.core.cascade import Cascade
from cascadekit.core.layer import Sampling
from cascadekit.core.scene import Scene
from cascadekit.core.windows import SCORE, TRUTH, Windows
from cascadekit.datasets.example import Example
from cascadekit.ordering import best_first
from cascadekit.training.data import Batch, TrainingImage

FOUND = 0.5
Job = tuple[Example, bool, Path]


@dataclass(frozen=True)
class BatchFiles(Sequence[Batch]):
    """Reads stored batches one at a time."""

    paths: Sequence[Path]
    with_truth: bool = False

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        batch = _read(self.paths[index])
        return batch if self.with_truth else batch.take(~batch.is_truth)


def store_batch(cascade: Cascade, depth: int, job: Job) -> None:
    """Run the layers before number `depth` on an image, and store that layer's training rows."""
    example, is_mirrored, path = job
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
    if layer.refiner is not None:
        save_arrays(windows.take(rows).columns, path.with_suffix(".columns"))
    trust = example.trust[owners[rows]] if len(truth) else np.ones(len(rows), np.float32)
    save_arrays(vars(Batch(boxes, columns, overlaps[rows], targets, weights, rows >= len(pool), trust)), path)


def store_moved_batch(cascade: Cascade, depth: int, job: Job) -> None:
    """Store a copy of a batch with the overlaps that its windows have after the layer's refiner."""
    example, is_mirrored, path = job
    image = TrainingImage(example, cascade, is_mirrored)
    batch, refiner = _read(path.with_suffix(".batch")), cascade.layers[depth].refiner
    if refiner is not None and len(batch.boxes):
        windows = Windows(batch.boxes, safetensors.numpy.load_file(path.with_suffix(".columns")))
        moved = contracts.refine(refiner, image.scene(), windows, batch.columns)
        batch = replace(batch, overlaps=np.where(batch.is_truth, 1, best_matches(moved.boxes, image.boxes)[0]))
    save_arrays(vars(batch), path)


def _sample(overlaps: Floats, sampling: Sampling, scene: Scene) -> tuple[Indices, Floats]:
    best = best_first(overlaps, sampling.best)
    others = np.delete(np.arange(len(overlaps)), best)
    rest = scene.rng(f"training rows {zlib.crc32(overlaps.data)}").choice(
        others, min(sampling.rest, len(others)), replace=False
    )
    weights = np.repeat(np.array([1, len(others) / max(len(rest), 1)], np.float32), [len(best), len(rest)])
    return np.concatenate([best, rest]), weights


def _read(path: Path) -> Batch:
    return Batch(**safetensors.numpy.load_file(path))
