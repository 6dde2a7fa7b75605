"""Serves training views from the images' own files, a few dozen images at a time, so memory does not grow with them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cascadekit import Pixels, Scene, TrainingImage
from cascadekit.boxes import areas
from cascadekit.images.levels import levels, stretched
from cascadekit_plugins.networks.architecture import canvas_size
from cascadekit_plugins.networks.schedule import Schedule
from cascadekit_plugins.networks.training.colours import degraded, estranged
from cascadekit_plugins.networks.training.scenes import made_up_scene
from cascadekit_plugins.networks.training.sprites import cut_out
from cascadekit_plugins.networks.training.views import View, flipped, mosaic, random_view, transposed

PICTURES = 96  # in memory at a time
MOSAICS = 0.25
CANVAS_SHARES = 0.8, 1.08  # of the first look's side
LEAST_CUT_OUT = 20  # pixels
CUT_OUTS_AN_IMAGE = 4


@dataclass(frozen=True)
class Stream:
    """Draws pictures, real and made up, and batches of views from them. Each depends on its seed alone."""

    images: Sequence[TrainingImage]
    backbone: str | None
    plan: Schedule

    def pictures(self, seed: Sequence[int], spread: Callable[..., Iterable[Any]] = map) -> list[View]:
        """Read images drawn by their shares, and make up scenes from them. `spread` may map over threads."""
        rng, made_up = np.random.default_rng(seed), round(PICTURES * self.plan.scenes)
        shares = np.cumsum([image.example.share for image in self.images])
        # Evenly spaced draws take each image as nearly as often as it is due.
        places = (rng.random() + np.arange(PICTURES - made_up)) / (PICTURES - made_up)
        if len(self.images) > 4 * PICTURES:
            places = rng.random(len(places))
        rows = np.searchsorted(shares, places * shares[-1]).tolist()
        read = dict(zip(sorted(set(rows)), spread(self._read, sorted(set(rows))), strict=True))
        real = [read[row][0] for row in rows]
        cut_outs = [sprite for _, sprites in read.values() for sprite in sprites]

        def finish(index: int) -> View:
            own = np.random.default_rng([*seed, index])
            picture = real[index] if index < len(real) else made_up_scene(real, cut_outs, own)
            return self._with_backbone(self._varied(picture, own))

        if self.plan.variety or made_up:
            return list(spread(finish, range(PICTURES)))
        finished = dict(zip(read, spread(lambda row: self._with_backbone(read[row][0]), read), strict=True))
        return [finished[row] for row in rows]

    def batch(self, pictures: Sequence[View], first: int, count: int, rng: np.random.Generator) -> list[View]:
        """Return views, on one canvas, of the pictures from number `first` on."""
        chosen = [pictures[(first + index) % len(pictures)] for index in range(count)]
        aspects = [np.log(picture.size[0] / picture.size[1]) for picture in chosen[:8]]  # more would never be upright
        aspect = np.median(aspects).clip(-0.4, 0.4)
        size = canvas_size(round(100 * np.exp(aspect)), 100, max(64, self.plan.sides[0] * rng.uniform(*CANVAS_SHARES)))
        views = []
        for picture in chosen:
            if rng.random() < MOSAICS and min(size) >= 64:
                others = [pictures[index] for index in rng.integers(len(pictures), size=3)]
                views.append(mosaic([picture, *others], size, self.plan.sides, rng))
            else:
                views.append(random_view(picture, size, self.plan.sides, rng))
        return views

    def _read(self, row: int) -> tuple[View, list[Pixels]]:
        image = self.images[row]
        picture = View(image.scene().image, image.boxes, image.example.trust, image.ignored)
        masks, sprites = image.example.masks, []
        if masks is not None and self.plan.scenes:
            boxes, sizes = picture.boxes, areas(image.example.boxes)
            is_whole = (boxes[:, :2] > 2).all(axis=1) & (boxes[:, 2:] < np.array(picture.size) - 2).all(axis=1)
            is_fit = is_whole & (areas(boxes) > LEAST_CUT_OUT**2) & (masks.areas() > 0.3 * sizes)
            for index in sorted(np.flatnonzero(is_fit), key=lambda index: -picture.trust[index])[:CUT_OUTS_AN_IMAGE]:
                x1, y1, x2, y2 = np.rint(boxes[index]).astype(int)
                mask = masks.crop(int(index), np.rint(image.example.boxes[index]).astype(int).tolist())
                sprites += [cut_out(picture.pixels[y1:y2, x1:x2], mask)] if mask.size and x2 > x1 and y2 > y1 else []
        return picture, sprites

    def _varied(self, picture: View, rng: np.random.Generator) -> View:
        pixels = picture.pixels
        if rng.random() < self.plan.variety:
            pixels = estranged(pixels, rng)
        if rng.random() < self.plan.variety / 2:
            pixels = degraded(pixels, rng)
        picture = picture._replace(pixels=stretched(pixels, levels(pixels, self.images[0].cascade.max_gain)))
        for _ in range(rng.integers(1, 4) if rng.random() < self.plan.variety / 2 else 0):
            picture = flipped(transposed(picture))
        return picture

    def _with_backbone(self, picture: View) -> View:
        if self.backbone is None:
            return picture
        scene = Scene(picture.pixels, analyses=self.images[0].cascade.analyses)
        return picture._replace(backbone=scene.shared(self.backbone))
