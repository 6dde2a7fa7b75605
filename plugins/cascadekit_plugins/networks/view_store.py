"""Keeps decoded training images, and a backbone's maps of them, on disk, and serves random views of them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from cascadekit import Analysis, Floats, Scene, TrainingImage, TrainingSet
from cascadekit.array_files import save_arrays
from cascadekit.parallel import map_images
from cascadekit_plugins.networks.architecture import canvas_size
from cascadekit_plugins.networks.views import View, flipped, mosaic, random_view

MOSAIC_SHARE = 0.4
STORED_MOSAICS = 1.5  # for each image
# Views are crops, so on a smaller canvas objects keep the size that they have when proposing.
CANVAS_SHARE = 0.85


class ViewStore:
    """Makes mirrors and mosaics afresh, or, as a backbone is too slow for that, stores a fixed set of them."""

    def __init__(self, data: TrainingSet, side: int, backbone: str | None) -> None:
        self.folder, self.count, self.has_backbone = data.folder, len(data.images), backbone is not None
        self.is_landscape = np.array([image.size[0] >= image.size[1] for image in data.images])
        self.canvas = canvas_size(4, 3, round(side * CANVAS_SHARE))
        self.mosaics = max(1, round(self.count * STORED_MOSAICS))
        self.mosaic_canvas, self.seed = canvas_size(4, 3, side), data.seed
        self._relabelled: dict[tuple[str, int], tuple[Floats, Floats]] = {}
        keep = partial(_keep, data.images[0].cascade.analyses, backbone)

        def fill(kind: str, count: int, make: Callable[[int], View]) -> None:
            missing = [index for index in range(count) if not self._path(kind, index).exists()]
            for _ in map_images(lambda i: keep(make(i), self._path(kind, i)), missing, data.jobs, "Training views"):
                pass

        fill("plain", self.count, partial(_original, data.images))
        if self.has_backbone:
            fill("mirror", self.count, lambda index: flipped(self.read("plain", index)))
            fill("mosaic", self.mosaics, self._fixed_mosaic)

    def add_objects(self, found: Sequence[Floats], trust: float) -> None:
        """Give each image more boxes, in its stored mirror image and mosaics too."""
        for index, boxes in enumerate(found):
            view = self.read("plain", index)
            trusts = np.concatenate([view.trust, np.full(len(boxes), trust, np.float32)])
            view = view._replace(boxes=np.concatenate([view.boxes, boxes]))
            self._relabelled["plain", index] = view.boxes, trusts
            self._relabelled["mirror", index] = flipped(view).boxes, trusts
        for index in range(self.mosaics):
            view = self._fixed_mosaic(index)
            self._relabelled["mosaic", index] = view.boxes, view.trust

    def view(self, index: int, landscape: bool, rng: np.random.Generator) -> View:
        """Return a random view of an image or, now and then, a mosaic in its place."""
        size = self.canvas if landscape else self.canvas[::-1]
        if rng.random() >= MOSAIC_SHARE:
            return random_view(self._either_way(index, rng), size, rng)
        if self.has_backbone:
            return random_view(self.read("mosaic", int(rng.integers(self.mosaics))), size, rng)
        return self._mosaic(size, rng)

    def read(self, kind: str, index: int) -> View:
        """Return a stored view: "plain" or, with a backbone, "mirror" or "mosaic"."""
        arrays = safetensors.numpy.load_file(self._path(kind, index))
        boxes, trust = self._relabelled.get((kind, index), (arrays["boxes"], np.ones(len(arrays["boxes"]), np.float32)))
        return View(arrays["pixels"], boxes, trust, arrays.get("backbone"))

    def _fixed_mosaic(self, index: int) -> View:
        return self._mosaic(self.mosaic_canvas, np.random.default_rng([self.seed, index]))

    def _mosaic(self, size: tuple[int, int], rng: np.random.Generator) -> View:
        views = [self._either_way(index, rng) for index in rng.integers(self.count, size=4)]
        return mosaic([view._replace(backbone=None) for view in views], size, rng)

    def _either_way(self, index: int, rng: np.random.Generator) -> View:
        if rng.random() < 0.5:
            return self.read("plain", index)
        return self.read("mirror", index) if self.has_backbone else flipped(self.read("plain", index))

    def _path(self, kind: str, index: int) -> Path:
        return self.folder / f"{kind}-{index}"


def _original(images: Sequence[TrainingImage], index: int) -> View:
    boxes = images[index].boxes
    return View(images[index].scene().image, boxes, np.ones(len(boxes), np.float32))


def _keep(analyses: Mapping[str, Analysis[Any]], backbone: str | None, view: View, path: Path) -> None:
    arrays: dict[str, np.ndarray] = {"pixels": view.pixels, "boxes": view.boxes}
    if backbone is not None:
        arrays["backbone"] = Scene(view.pixels, analyses=analyses).shared(backbone).astype(np.float16)
    save_arrays(arrays, path)
