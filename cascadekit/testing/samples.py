"""Small made-up images, for checks and quick tests."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

from cascadekit.arrays import Floats, Pixels
from cascadekit.boxes import as_boxes
from cascadekit.datasets.example import Example

SHAPES = ("rectangle", "ellipse")


def sample_images() -> dict[str, Pixels]:
    """Return the images that the checks use, by the id that their scenes carry."""
    wide, tall = _shapes(np.random.default_rng(1), 120, 90)[0], _shapes(np.random.default_rng(2), 75, 101)[0]
    return {
        "wide": wide,
        "tall": tall,
        "black": np.zeros((48, 64, 3), np.uint8),
        "white": np.full((64, 48, 3), 255, np.uint8),
        "dot": wide[:1, :1].copy(),
        "row": wide[45:46].copy(),
        "column": tall[:, 37:38].copy(),
    }


def sample_examples(folder: str | os.PathLike[str], count: int = 8, seed: int = 0) -> list[Example]:
    """Write images with a rectangle and an ellipse to a folder, as 0.png and so on, and return them annotated."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    rng, examples = np.random.default_rng(seed), []
    for number in range(count):
        size, path = ((120, 90), (90, 120))[number % 2], Path(folder, f"{number}.png")
        pixels, boxes = _shapes(rng, *size)
        Image.fromarray(pixels).save(path)
        examples.append(Example(str(number), path, size, boxes, SHAPES, (False, False), (False, False)))
    return examples


def _shapes(rng: np.random.Generator, width: int, height: int) -> tuple[Pixels, Floats]:
    y, x = np.mgrid[:height, :width] + 0.5
    pixels = rng.uniform(90, 130, 3) + 40 * (y / height)[..., None]
    boxes = []
    for shape, largest in zip(SHAPES, (0.6, 0.35), strict=True):
        size = (rng.uniform(largest / 2, largest, 2) * (width, height)).astype(int)
        corner = rng.integers((width, height) - size)
        across, down = np.abs(2 * (x - corner[0]) / size[0] - 1), np.abs(2 * (y - corner[1]) / size[1] - 1)
        inside = (np.maximum(across, down) if shape == "rectangle" else np.hypot(across, down)) <= 1
        pixels[inside] = rng.permutation([20, 235, int(rng.integers(256))])
        boxes.append([*corner, *(corner + size)])
    return np.clip(pixels + rng.normal(0, 4, pixels.shape), 0, 255).astype(np.uint8), as_boxes(boxes)
