"""The paper's window prior: where objects tend to be, whatever the image shows."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import cv2
import numpy as np

from cascadekit import Floats, Indices, InputError, Learner, Limits, Scene, TrainingSet, Windows, kernel

BINS = 80
TABLES = ("sizes", "rows", "columns")


@dataclass
class Prior(Learner):
    """Draws windows from p(height, width) · p(row | height) · p(column | width).

    The windows are drawn once for a seed, as fractions of the image, and then scaled to each image.

    Attributes:
        count: How many, with repeats.
    """

    count: Annotated[int, Limits(ge=1, le=10_000_000)] = 100_000

    def fit(self, data: TrainingSet) -> None:
        fractions = [
            (image.boxes - np.array([0, 0, 1, 1])) / np.maximum(np.array(image.size * 2) - 1, 1)
            for image in data.images
        ]
        self.state = dict(zip(TABLES, fit_tables(np.concatenate(fractions)), strict=True))

    def generate(self, scene: Scene) -> Windows:
        tables = b"".join(self.learned(name, (BINS, BINS)).tobytes() for name in TABLES)
        return Windows(_in_pixels(_drawn_once(tables, self.count, scene.seed), scene.width, scene.height))


def fit_tables(boxes: np.ndarray) -> tuple[Floats, Floats, Floats]:
    """Return p(height, width), p(row | height) and p(column | width), for corners given as fractions of the image."""
    widths, heights = _bins(boxes[:, 2:] - boxes[:, :2]).T
    columns, rows = _bins((boxes[:, :2] + boxes[:, 2:]) / 2).T
    margins = np.maximum((np.arange(BINS)[:, None] - 1) // 2, 0)
    fits = (margins <= np.arange(BINS)) & (np.arange(BINS) < BINS - margins)
    return (
        _normalised(_smooth_histogram(heights, widths, np.ones_like(fits)), axis=None),
        _normalised(_smooth_histogram(heights, rows, fits), axis=1),
        _normalised(_smooth_histogram(widths, columns, fits), axis=1),
    )


def draw_windows(sizes: Floats, rows: Floats, columns: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return (count, 4) corners as fractions of the image. A smaller count gives a prefix of a larger one."""
    chances = rng.random((count, 3))
    heights, widths = np.divmod(_draw(sizes.reshape(1, -1), np.zeros(count, np.intp), chances[:, 0]), BINS)
    centres = np.stack([_draw(columns, widths, chances[:, 1]), _draw(rows, heights, chances[:, 2])], axis=1) + 0.5
    halves = (np.stack([widths, heights], axis=1) + 0.5) / 2
    return np.asarray(np.clip(np.hstack([centres - halves, centres + halves]) / BINS, 0, 1), np.float32)


def _bins(fractions: np.ndarray) -> Indices:
    return np.asarray(np.clip(np.ceil(BINS * fractions) - 1, 0, BINS - 1), np.intp)


def _smooth_histogram(first: Indices, second: Indices, allowed: np.ndarray) -> np.ndarray:
    counts = np.bincount(first * BINS + second, minlength=BINS**2).reshape(BINS, BINS)
    smooth, reach = (
        cv2.GaussianBlur(table.astype(np.float64), (11, 11), 5, borderType=cv2.BORDER_CONSTANT)
        for table in (counts * allowed, allowed)
    )
    # The trace keeps a row usable where no object was seen, as in a small dataset.
    return np.asarray(allowed * (smooth / np.maximum(reach, 1e-12) + 1e-12))


def _normalised(table: np.ndarray, axis: int | None) -> Floats:
    return np.asarray(table / table.sum(axis, keepdims=True), np.float32)


def _draw(table: Floats, given: Indices, chances: np.ndarray) -> Indices:
    """Draw a column from each given row. With each row's running sum raised by its number, one search serves all."""
    if table.min() < 0 or not table.any(axis=1).all():
        raise InputError("the tables of Prior are not probabilities")
    running = table.cumsum(axis=1, dtype=np.float64)
    steps = running / running[:, -1:] + np.arange(len(table))[:, None]
    drawn = steps.reshape(-1).searchsorted(given + chances, side="right") - given * table.shape[1]
    return np.asarray(np.minimum(drawn, table.shape[1] - 1))


@lru_cache(maxsize=2)
def _drawn_once(tables: bytes, count: int, seed: int) -> Floats:
    sizes, rows, columns = np.frombuffer(tables, np.float32).reshape(len(TABLES), BINS, BINS)
    return draw_windows(sizes, rows, columns, count, np.random.default_rng(seed))


@kernel
def _in_pixels(fractions: Floats, width: int, height: int) -> Floats:
    """A fraction names the pixel that holds a corner, so the far sides lie one further."""
    boxes = np.empty((len(fractions), 4), np.float32)
    source, target = fractions.reshape(-1), boxes.reshape(-1)
    across, down = np.float32(width - 1), np.float32(height - 1)
    for index in range(len(source)):
        shift = np.float32(1.5) if index & 2 else np.float32(0.5)
        target[index] = np.floor(source[index] * (down if index & 1 else across) + shift)
    return boxes
