"""Made-up scenes: many objects of a few kinds, at any size and turn, scattered, heaped or in rows."""

from collections.abc import Sequence

import cv2
import numpy as np

from cascadekit import Floats, Pixels
from cascadekit.boxes import areas
from cascadekit_plugins.networks.training.colours import degraded
from cascadekit_plugins.networks.training.sprites import drawn_kind, random_colour, random_patch
from cascadekit_plugins.networks.training.views import View, cropped

SIZE = 448, 384
SIDES = 8, 130  # of an object, in pixels
MOST_OBJECTS = 130
LEAST_VISIBLE = 0.3
EMPTY = 0.08  # the share of scenes without objects, in which there is nothing to find
CUT_OUTS = 0.55  # the share of kinds, if there are any


def made_up_scene(pictures: Sequence[View], cut_outs: Sequence[Pixels], rng: np.random.Generator) -> View:
    """Return a scene, whose grounds and textures come from the pictures."""
    photos = [picture.pixels for picture in pictures]
    is_empty = rng.random() < EMPTY
    ground = _ground(pictures, is_empty, rng)
    canvas = _Canvas(ground.pixels.copy())
    kinds = 0 if is_empty else int(rng.choice([1, 1, 2, 3, 5]))
    clutter = 0.0 if is_empty or rng.random() < 0.6 else rng.uniform(0, 25)
    canvas.scribble(int(clutter), rng)
    sides = np.exp(rng.uniform(*np.log(SIDES)) + rng.normal(0, 0.35, kinds)).clip(*SIDES)
    for side in np.sort(sides)[::-1]:
        if cut_outs and rng.random() < CUT_OUTS:
            sprites = [cut_outs[index] for index in rng.integers(len(cut_outs), size=rng.choice([1, 1, 1, 6]))]
        else:
            sprites = drawn_kind(photos, rng)
        most = min(MOST_OBJECTS, 0.75 * np.prod(SIZE) / side**2) / kinds
        _place(canvas, sprites, side, max(1, round(max(most, 1) ** rng.uniform(0.3, 1))), rng)
    canvas.scribble(int(clutter / 3), rng)
    boxes = canvas.visible_boxes()
    is_clear = canvas.covered(ground.boxes) < 0.5
    trust = np.concatenate([ground.trust[is_clear], np.ones(len(boxes), np.float32)])
    return View(degraded(canvas.pixels, rng), np.concatenate([ground.boxes[is_clear], boxes]), trust, ground.ignored)


def _ground(pictures: Sequence[View], is_plain: bool, rng: np.random.Generator) -> View:
    picture = pictures[int(rng.integers(len(pictures)))]
    if not is_plain and rng.random() < 0.6:  # of a few parts of a photograph, the one with the fewest objects
        full, parts = np.array(picture.size), []
        for _ in range(3):
            part = np.maximum(full * rng.uniform(0.3, 1), 1).astype(int)
            corner = rng.integers(0, full - part + 1)
            parts.append(cropped(picture, (*corner, *(corner + part)), SIZE))
        return min(parts, key=lambda part: part.trust.sum())
    pixels = np.full((SIZE[1] // 4, SIZE[0] // 4, 3), random_colour(rng) * rng.choice([0.15, 1, 1]), np.float32)
    contrast = rng.choice([0, 2, 12, 12, 12]) if is_plain else 12
    for cells in (2, 5, 16, 64):
        blotches = rng.normal(0, rng.exponential(contrast / cells**0.35), (cells, cells)).astype(np.float32)
        pixels += cv2.resize(blotches, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)[..., None]
    if rng.random() < 0.3:
        pixels += 0.5 * (random_patch(picture.pixels, pixels.shape[1::-1], 0.04, rng) - np.float32(128))
    smooth = np.asarray(cv2.resize(pixels.clip(0, 255).astype(np.uint8), SIZE), np.uint8)
    return View(smooth, np.empty((0, 4), np.float32), np.empty(0, np.float32))


def _place(canvas: _Canvas, sprites: Sequence[Pixels], side: float, count: int, rng: np.random.Generator) -> None:
    layout, heading = (
        rng.choice(["scatter", "heaps", "rows"], p=[0.5, 0.33, 0.17]),
        rng.uniform(0, 360) * rng.integers(2),
    )
    wobble, variation = int(rng.choice([4, 25, 180, 180])), rng.uniform(0.03, 0.35)
    centres = rng.uniform(0, SIZE, (count, 2))
    if layout == "heaps":
        heaps = rng.integers(1 + count // 12, size=count)
        centres = centres[heaps] + rng.normal(0, side * rng.uniform(0.8, 2), (count, 2))
    elif layout == "rows":
        stretch = (sprites[0].shape[1] / sprites[0].shape[0]) ** 0.5
        places = np.column_stack(np.divmod(np.arange(count), int(count ** rng.uniform(0.2, 0.6)) + 1))
        steps = (places - places.mean(axis=0)) * side * (stretch, 1 / stretch) * rng.uniform(0.97, 1.4, 2)
        heading, wobble, variation = rng.choice([0, 90, heading]) + rng.normal(0, 4), 2, variation / 4
        turn = cv2.getRotationMatrix2D((0, 0), heading, 1)[:, :2]
        centres = (centres[0] + np.array(SIZE) / 2) / 2 + steps @ turn.T + rng.normal(0, side / 40, (count, 2))
    opacity = rng.uniform(0.35, 1) if rng.random() < 0.3 else 1
    softness = side * rng.uniform(0.01, 0.07) if rng.random() < 0.35 else 0
    shadow = rng.normal(0, side / 8, 2) if rng.random() < 0.25 else None
    sprites = [_prepared(sprite, side, opacity, softness) for sprite in sprites]
    for centre in centres:
        sprite = sprites[rng.integers(len(sprites))]
        scales = (
            side
            / np.sqrt(np.prod(sprite.shape[:2]))
            * np.exp(rng.normal(0, variation) + rng.normal(0, variation / 3, 2))
        )
        turn = cv2.getRotationMatrix2D((0, 0), heading + rng.uniform(-wobble, wobble), 1)[:, :2]
        canvas.paste(sprite, turn * scales * (rng.choice([-1, 1]), 1), centre, rng.uniform(0.8, 1.2), shadow)


def _prepared(sprite: Pixels, side: float, opacity: float, softness: float) -> Pixels:
    """Bring a sprite near its size, so that turning it does not alias."""
    scale = min(1, 1.3 * side / np.sqrt(np.prod(sprite.shape[:2])))
    size = max(2, round(sprite.shape[1] * scale)), max(2, round(sprite.shape[0] * scale))
    sprite = np.asarray(cv2.resize(sprite, size, interpolation=cv2.INTER_AREA))
    alpha = (
        cv2.GaussianBlur(sprite[..., 3], (0, 0), softness, borderType=cv2.BORDER_CONSTANT)
        if softness
        else sprite[..., 3]
    )
    sprite[..., 3] = alpha * opacity
    return sprite


class _Canvas:
    """Pixels, and which object shows at each."""

    def __init__(self, pixels: Pixels) -> None:
        self.pixels, self.owners = pixels, np.zeros(pixels.shape[:2], np.uint8)
        self.pasted: list[tuple[tuple[slice, slice], int]] = []

    def paste(
        self, sprite: Pixels, matrix: np.ndarray, centre: np.ndarray, gain: float, shadow: np.ndarray | None
    ) -> None:
        half = np.array(sprite.shape[1::-1]) / 2
        reach = np.abs(matrix) @ half + 1
        corner, size = np.floor(centre - reach).astype(int), np.ceil(2 * reach).astype(int) + 1
        shift = centre - corner - matrix @ (half - 0.5)
        warp = np.column_stack([matrix, shift])
        colours = cv2.warpAffine(sprite, warp, size.tolist(), borderMode=cv2.BORDER_REPLICATE)[..., :3]
        alpha = np.asarray(cv2.warpAffine(sprite[..., 3], warp, size.tolist()))
        is_solid = alpha > alpha.max() // 2
        place, part = self._overlap(corner, size)
        # Objects may touch and overlap, but a heap in which each is mostly hidden teaches nothing.
        if not is_solid[part].any() or (self.owners[place][is_solid[part]] > 0).mean() > 0.45:
            return
        if shadow is not None:
            below, cast = self._overlap(corner + shadow.astype(int), size)
            self.pixels[below] = self.pixels[below] * (1 - alpha[cast][..., None] * np.float32(0.45 / 255))
        share = alpha[part][..., None] * np.float32(1 / 255)
        self.pixels[place] = (
            self.pixels[place] * (1 - share) + np.minimum(colours[part] * np.float32(gain), 255) * share
        )
        self.pasted.append((place, int(is_solid.sum())))
        self.owners[place][is_solid[part]] = len(self.pasted)

    def scribble(self, count: int, rng: np.random.Generator) -> None:
        """Draw long strokes, such as twigs, wires and markings, which hide objects but are none."""
        colour, width = random_colour(rng), rng.uniform(1, 5)
        for _ in range(count):
            steps = rng.normal(0, 40, 2) + rng.normal(0, 6, (12, 2)).cumsum(axis=0)
            points = [(rng.uniform(0, SIZE) + steps.cumsum(axis=0) - steps.sum(axis=0) / 2).astype(np.int32)]
            cv2.polylines(
                self.pixels, points, False, (colour * rng.uniform(0.7, 1.3)).tolist(), round(width), cv2.LINE_AA
            )

    def visible_boxes(self) -> Floats:
        boxes = []
        for number, (place, area) in enumerate(self.pasted, 1):
            shown = (self.owners[place] == number).view(np.uint8)
            if np.count_nonzero(shown) > LEAST_VISIBLE * area:
                x, y, width, height = cv2.boundingRect(shown)
                x, y = x + place[1].start, y + place[0].start
                boxes.append([x, y, x + width, y + height])
        return np.array(boxes, np.float32).reshape(-1, 4)

    def covered(self, boxes: Floats) -> Floats:
        """Return the share of each box that pasted objects hide."""
        sums, (x1, y1, x2, y2) = cv2.integral((self.owners > 0).view(np.uint8)), boxes.astype(int).T
        return np.asarray((sums[y2, x2] - sums[y1, x2] - sums[y2, x1] + sums[y1, x1]) / np.maximum(areas(boxes), 1))

    def _overlap(self, corner: np.ndarray, size: np.ndarray) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
        """Return the part of the canvas that a patch covers, and that part of the patch."""
        (x1, y1), (x2, y2), (x, y) = np.clip(corner, 0, SIZE).tolist(), np.clip(corner + size, 0, SIZE).tolist(), corner
        part = np.s_[y1 - y : y2 - y, x1 - x : x2 - x] if x2 > x1 and y2 > y1 else np.s_[:0, :0]
        return (np.s_[y1:y2, x1:x2] if x2 > x1 and y2 > y1 else part), part
