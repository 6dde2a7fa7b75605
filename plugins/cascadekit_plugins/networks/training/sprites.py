"""The objects of made-up scenes: shapes that are drawn, and cut-outs from photographs."""

from collections.abc import Sequence

import cv2
import numpy as np

from cascadekit import Pixels

SIDE = 96  # of a drawn sprite, which is RGBA
TURN = np.linspace(0, 2 * np.pi, 64, endpoint=False)


def cut_out(pixels: Pixels, mask: np.ndarray) -> Pixels:
    """Return an object's pixels, with its mask as the alpha channel."""
    alpha = cv2.resize(mask.astype(np.uint8) * 255, (pixels.shape[1], pixels.shape[0]))
    return np.dstack([pixels, alpha])


def drawn_kind(photos: Sequence[Pixels], rng: np.random.Generator, count: int = 4) -> list[Pixels]:
    """Return a few sprites of one kind: alike in outline, colour and shading, as objects of one class are."""
    family, aspect = int(rng.integers(6)), np.exp(rng.exponential(0.45))
    roughness, corners, roundness = rng.uniform(0, 0.3) ** 1.3, int(rng.integers(3, 8)), int(rng.choice([3, 5, 12, 60]))
    colour, second = random_colour(rng), random_colour(rng)
    texture, shading = rng.choice([0, 0.25, 0.6, 1]) * rng.uniform(0.6, 1), rng.uniform(-0.3, 0.7) * rng.integers(2)
    marking, rim = rng.integers(8), rng.random() < 0.25
    photo, grain = photos[int(rng.integers(len(photos)))], rng.uniform(0.05, 0.6)
    size = SIDE, max(8, round(SIDE / min(aspect, 7)))
    y, x = np.meshgrid(
        np.linspace(-1, 1, size[1], dtype=np.float32), np.linspace(-1, 1, size[0], dtype=np.float32), indexing="ij"
    )
    light = rng.uniform(-0.6, 0.6, 2)
    sprites: list[Pixels] = []
    for _ in range(count):
        outline = _outline(family, roughness, corners, roundness, rng)
        points = np.rint(((outline / np.abs(outline).max(axis=0) * 0.97 + 1) * size / 2 - 0.5) * 8).astype(np.int32)
        alpha = cv2.fillPoly(np.zeros(size[::-1], np.uint8), [points], 255, cv2.LINE_AA, 3)
        detail = random_patch(photo, size, grain, rng).astype(np.float32)
        paint = colour * rng.uniform(0.8, 1.2) + rng.normal(0, 6, 3) + texture * (detail - detail.mean(axis=(0, 1)))
        if marking < 3:  # a core, a band or a panel, which is part of the object
            core = (
                np.hypot(x - rng.normal(0, 0.1), y - rng.normal(0, 0.1)),
                np.abs(x - light[0]) * 2,
                np.maximum(np.abs(x - 0.1), np.abs(y) * 0.7),
            )
            paint += np.clip((0.45 - core[marking]) * 6, 0, 1)[..., None] * (second - colour) * abs(light[1]) * 1.5
        paint *= (1 + shading * (0.5 - 0.6 * ((x - light[0]) ** 2 + (y - light[1]) ** 2)))[..., None]
        pixels = np.clip(paint, 0, 255).astype(np.uint8)
        if rim:
            cv2.polylines(pixels, [points], True, second.tolist(), int(2 + 12 * grain), cv2.LINE_AA, 3)
        sprites.append(np.dstack([pixels, alpha]))
    return sprites


def random_colour(rng: np.random.Generator) -> np.ndarray:
    """Return a colour, more often dull than vivid."""
    level = rng.uniform(10, 245)
    return np.asarray(level + rng.uniform(0, 1.2) * (rng.uniform(0, 255, 3) - level)).clip(0, 255)


def random_patch(photo: Pixels, size: tuple[int, int], share: float, rng: np.random.Generator) -> Pixels:
    """Return a part of a photograph, of about `share` of its shorter side, stretched to `size`."""
    full = np.array(photo.shape[1::-1])
    part = np.clip(np.array(size) * share * full.min() / max(size), 1, full).astype(int)
    left, top = rng.integers(0, full - part + 1)
    return np.asarray(cv2.resize(photo[top : top + part[1], left : left + part[0]], size))


def _outline(family: int, roughness: float, corners: int, roundness: float, rng: np.random.Generator) -> np.ndarray:
    circle = np.column_stack([np.cos(TURN), np.sin(TURN)])
    if family == 0:  # a polygon
        angles = (np.arange(corners) + rng.normal(0, roughness, corners)) * 2 * np.pi / corners
        radii = rng.uniform(1 - 2 * roughness, 1, corners)
        return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])
    if family == 1:  # a box, more or less rounded
        return np.asarray(circle / np.linalg.norm(circle, roundness, axis=1, keepdims=True))
    orders = np.arange(2, 7 if family < 5 else 12)[:, None]
    waves = rng.normal(0, 1, orders.shape) / orders * np.cos(orders * TURN + rng.uniform(0, 7, orders.shape))
    outline = circle * np.exp(waves.sum(axis=0) * roughness * (0.5, 1, 1.5, 4)[family - 2])[:, None]
    if family == 4:  # tapered and bent
        outline[:, 1] = outline[:, 1] * (1 + 0.5 * outline[:, 0]) + rng.normal(0, 0.5) * outline[:, 0] ** 2
    return np.asarray(outline - (outline.max(axis=0) + outline.min(axis=0)) / 2)
