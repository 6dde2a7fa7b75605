"""Pictures of the objects that were found best, and of those that were missed."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from cascadekit.arrays import Floats, Indices
from cascadekit.boxes import areas, clipped
from cascadekit.datasets.example import Example
from cascadekit.errors import InputError
from cascadekit.evaluation import Evaluation

PICTURES = 12
LONG_SIDE = 360
FOUND = 0.5


@dataclass(frozen=True)
class Picture:
    """One object with its surroundings. Boxes are x, y, width and height in the image's pixels.

    Attributes:
        jpeg: The `view`, or None if the image cannot be read.
        closest: The best proposal, unless none touches the object.
        rank: That proposal's place, from 1.
    """

    example: Example
    label: str
    jpeg: bytes | None
    view: list[float]
    truth: list[float]
    closest: list[float] | None
    overlap: float
    rank: int


def best_pictures(evaluation: Evaluation) -> list[Picture]:
    """Return the objects with the highest overlaps."""
    overlaps = evaluation.overlaps()
    return _pictures(evaluation, np.flatnonzero(overlaps >= FOUND), overlaps)


def missed_pictures(evaluation: Evaluation) -> list[Picture]:
    """Return the largest objects that no box finds. The lowest overlaps would only show specks."""
    return _pictures(evaluation, np.flatnonzero(evaluation.overlaps() < FOUND), areas(evaluation.objects.boxes))


def _pictures(evaluation: Evaluation, rows: Indices, merit: np.ndarray) -> list[Picture]:
    rows = rows[np.argsort(-merit[rows], kind="stable")]
    _, first_of_image = np.unique(evaluation.objects.images[rows], return_index=True)
    return [_picture(evaluation, row) for row in rows[np.sort(first_of_image)][:PICTURES]]


def _picture(evaluation: Evaluation, row: int) -> Picture:
    objects, rank = evaluation.objects, int(evaluation.best_rows[row]) + 1
    example, truth, closest = evaluation.examples[objects.images[row]], objects.boxes[row], evaluation.best_boxes[row]
    shown = np.stack([truth, closest] if rank else [truth])
    start, end = shown[:, :2].min(axis=0), shown[:, 2:].max(axis=0)
    margin = 0.25 * (end - start).max() + 16
    view = clipped(np.concatenate([start - margin, end + margin])[None], *example.size)[0].round()
    return Picture(
        example,
        str(objects.labels[row]),
        _jpeg(example, view),
        _rectangle(view),
        _rectangle(truth),
        _rectangle(closest) if rank else None,
        float(evaluation.overlaps()[row]),
        rank,
    )


def _jpeg(example: Example, view: Floats) -> bytes | None:
    try:
        pixels = example.image()
    except InputError:  # a proposals file can be scored without the images
        return None
    left, top, right, bottom = (int(side) for side in view)
    crop, content = Image.fromarray(pixels).crop((left, top, right, bottom)), io.BytesIO()
    crop.thumbnail((LONG_SIDE, LONG_SIDE))
    crop.save(content, "JPEG", quality=80)
    return content.getvalue()


def _rectangle(box: Floats) -> list[float]:
    return [round(float(value), 1) for value in (*box[:2], *(box[2:] - box[:2]))]
