"""Random views of training images: crops, mirrors, colour changes and mosaics."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cascadekit import Floats, Pixels
from cascadekit.boxes import areas, mirrored, rescaled
from cascadekit.images import resize
from cascadekit_plugins.networks.backbone_maps import on_canvas

SMALLEST_CROP = 0.6
LEAST_VISIBLE = 0.3


class View(NamedTuple):
    """Pixels, the boxes of the objects in them, what each counts for, and a backbone's map if the network has one."""

    pixels: Pixels
    boxes: Floats
    trust: Floats
    backbone: np.ndarray | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]


def flipped(view: View) -> View:
    """Swap left and right. A backbone's map does not simply mirror, so it is dropped."""
    return View(np.asarray(cv2.flip(view.pixels, 1)), mirrored(view.boxes, view.size[0]), view.trust)


def random_view(view: View, size: tuple[int, int], rng: np.random.Generator) -> View:
    """Stretch a random part to `size` and recolour it, dropping the objects that the part mostly leaves out."""
    full = np.array(view.size)
    share = np.minimum(rng.uniform(SMALLEST_CROP, 1.1) * rng.uniform(0.87, 1.15, 2), 1)
    width, height = np.maximum(full * share, 1).astype(int)
    left, top = rng.integers(0, full - (width, height) + 1)
    boxes = np.clip(view.boxes - [left, top] * 2, 0, [width, height] * 2).astype(np.float32)
    is_kept = areas(boxes) > LEAST_VISIBLE * areas(view.boxes)
    pixels = _recoloured(resize(view.pixels[top : top + height, left : left + width], size), rng)
    part = np.array([left, top, left + width, top + height]) / np.tile(full, 2)
    backbone = None if view.backbone is None else on_canvas(view.backbone, size, part.tolist())
    return View(pixels, rescaled(boxes[is_kept], (width, height), size), view.trust[is_kept], backbone)


def mosaic(views: Sequence[View], size: tuple[int, int], rng: np.random.Generator) -> View:
    """Tile random parts of four views. Photographs are mostly of large objects; this supplies small ones."""
    width, height = size[0] // 2, size[1] // 2
    pixels = np.empty((size[1], size[0], 3), np.uint8)
    boxes, trust = [], []
    for view, (left, top) in zip(views, ((0, 0), (width, 0), (0, height), (width, height)), strict=True):
        tile = random_view(view, (width, height), rng)
        pixels[top : top + height, left : left + width] = tile.pixels
        boxes.append(tile.boxes + np.array([left, top] * 2, np.float32))
        trust.append(tile.trust)
    return View(pixels, np.concatenate(boxes), np.concatenate(trust))


def _recoloured(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    saturation = rng.uniform(0.5, 1.5)
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    mix *= rng.uniform(0.7, 1.3) * rng.uniform(0.92, 1.08, (3, 1))
    return np.asarray(cv2.transform(pixels, np.hstack([mix, np.full((3, 1), rng.uniform(-20, 20))])))
