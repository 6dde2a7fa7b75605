"""Random views of training pictures: crops at the scales of the network's looks, mirrors and mosaics."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from cascadekit import Floats, Pixels
from cascadekit.boxes import areas, as_boxes, mirrored, rescaled
from cascadekit.images import resize
from cascadekit_plugins.networks.architecture import BACKBONE_STRIDE
from cascadekit_plugins.networks.backbone_maps import on_canvas
from cascadekit_plugins.networks.training.colours import tinted

LEAST_VISIBLE = 0.25  # of an object's box; less of it is background
FILLING = 0.75  # a box that fills so much of a view must also be so far inside it
LEAST_SIDE = 3.5  # pixels; a smaller object is ignored
SCALE_JITTER = 1.3
ASPECT_JITTER = 1.15


class View(NamedTuple):
    """Pixels, their objects' boxes and weights, the regions to ignore, and a backbone's map if the network has one."""

    pixels: Pixels
    boxes: Floats
    trust: Floats
    ignored: Floats = np.empty((0, 4), np.float32)
    backbone: np.ndarray | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]


def flipped(view: View) -> View:
    """Swap left and right."""
    boxes, ignored = (mirrored(own, view.size[0]) for own in (view.boxes, view.ignored))
    backbone = None if view.backbone is None else view.backbone[:, ::-1]
    return View(np.asarray(cv2.flip(view.pixels, 1)), boxes, view.trust, ignored, backbone)


def transposed(view: View) -> View:
    """Swap the axes of a picture that has no backbone's map yet."""
    boxes, ignored = (own.take([1, 0, 3, 2], axis=1) for own in (view.boxes, view.ignored))
    return View(np.asarray(cv2.transpose(view.pixels)), boxes, view.trust, ignored)


def random_view(picture: View, size: tuple[int, int], sides: Sequence[float], rng: np.random.Generator) -> View:
    """Return a part of a picture at about the scale at which one of the network's looks would see it."""
    full = np.array(picture.size)
    side = np.exp(rng.uniform(np.log(min(sides) / SCALE_JITTER), np.log(max(sides) * SCALE_JITTER**0.5)))
    wanted = np.array(size) * full.prod() ** 0.5 / side * ASPECT_JITTER ** (rng.uniform(-0.5, 0.5) * np.array([1, -1]))
    # A part that would not fit is stretched a little, and beyond that it is enlarged.
    part = np.clip(wanted * min(1, ASPECT_JITTER * (full / wanted).min()), 1, full).astype(int)
    corner = rng.integers(0, full - part + 1)
    if len(picture.boxes) and rng.random() < 0.5:  # close views would often be empty
        box = picture.boxes[rng.choice(len(picture.boxes), p=_normalised(picture.trust + 1e-3))]
        corner = np.clip((box[:2] + box[2:]) / 2 - part * rng.uniform(0.25, 0.75, 2), 0, full - part).astype(int)
    view = cropped(picture, (*corner, *(corner + part)), size)
    view = view._replace(pixels=tinted(view.pixels, rng))
    return flipped(view) if rng.random() < 0.5 else view


def cropped(picture: View, region: Sequence[int], size: tuple[int, int]) -> View:
    """Stretch a region to `size`, dropping the objects that it mostly leaves out."""
    left, top, right, bottom = map(int, region)
    part = right - left, bottom - top
    boxes, ignored = (
        np.clip(own - as_boxes([left, top] * 2), 0, as_boxes(part * 2)) for own in (picture.boxes, picture.ignored)
    )
    # A view that lies within an object does not show one. Else the network would take any blank picture for one.
    least = np.where(areas(boxes) > FILLING * part[0] * part[1], FILLING, LEAST_VISIBLE)
    is_visible, boxes = areas(boxes) > least * areas(picture.boxes), rescaled(boxes, part, size)
    is_large = (areas(boxes) > LEAST_SIDE**2) & ((boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 1.5)
    ignored = np.concatenate([rescaled(ignored, part, size), boxes[is_visible & ~is_large]])
    shares = (np.array(region) / (picture.size * 2)).tolist()
    return View(
        resize(picture.pixels[top:bottom, left:right], size),
        boxes[is_visible & is_large],
        picture.trust[is_visible & is_large],
        ignored[areas(ignored) > 0],
        None if picture.backbone is None else on_canvas(picture.backbone, size, shares),
    )


def mosaic(pictures: Sequence[View], size: tuple[int, int], sides: Sequence[float], rng: np.random.Generator) -> View:
    """Tile views of four pictures. Photographs are mostly of large objects; this supplies small ones."""
    xs, ys = (
        (0, round(length * rng.uniform(0.35, 0.65) / BACKBONE_STRIDE) * BACKBONE_STRIDE, length) for length in size
    )
    regions = [(left, top, right, bottom) for top, bottom in pairwise(ys) for left, right in pairwise(xs)]
    smaller = [side / 2 for side in sides]
    tiles = [
        random_view(picture, (x2 - x1, y2 - y1), smaller, rng)
        for picture, (x1, y1, x2, y2) in zip(pictures, regions, strict=True)
    ]

    def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
        return np.vstack([np.hstack(parts[:2]), np.hstack(parts[2:])])

    def placed(parts: Sequence[Floats]) -> Floats:
        return np.concatenate([own + as_boxes(region[:2] * 2) for own, region in zip(parts, regions, strict=True)])

    pixels, boxes, trust, ignored, backbones = zip(*tiles, strict=True)
    backbone = None if backbones[0] is None else joined(backbones)
    return View(joined(pixels), placed(boxes), np.concatenate(trust), placed(ignored), backbone)


def _normalised(weights: Floats) -> np.ndarray:
    return np.asarray(weights / weights.sum(dtype=np.float64))
