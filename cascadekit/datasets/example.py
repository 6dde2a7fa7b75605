"""One image of a dataset, with its objects."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cascadekit.arrays import Floats, Pixels
from cascadekit.core.masks import Masks
from cascadekit.images import read_image


@dataclass(frozen=True, eq=False)
class CocoAnnotations:
    """An image's annotations as its COCO file states them: unclipped, with crowds and empty boxes, in file order.

    Attributes:
        xywh: (N, 4) float64 x, y, width and height.
        areas: (N,) float64 `area` fields, or the box's area where there is none.
        is_crowd: (N,) flags.
        category_ids: (N,) int64.
    """

    xywh: np.ndarray
    areas: np.ndarray
    is_crowd: np.ndarray
    category_ids: np.ndarray

    def take(self, rows: np.ndarray) -> "CocoAnnotations":
        """Return some of the annotations."""
        return CocoAnnotations(self.xywh[rows], self.areas[rows], self.is_crowd[rows], self.category_ids[rows])


@dataclass(frozen=True, eq=False)
class Example:
    """An annotated image.

    Attributes:
        id: The dataset's id for it.
        path: The image file.
        size: Width and height of the pixels that `image` returns.
        boxes: (N, 4) float32 boxes of its objects in those pixels, 0-based and half-open. Crowds are not among them.
        labels: Each object's class name.
        difficult: Each object's flag.
        truncated: Each object's flag.
        exif: Whether the boxes were drawn with the file's EXIF orientation applied.
        coco: What COCO's protocol needs, if the dataset is a COCO file.
        weights: What each object counts for in training, from 0 to 1. None is 1 for all.
        ignored: (M, 4) regions, such as crowds, in which training takes nothing for background.
        masks: Each object's mask, if known. An empty one stands for none.
        share: How often training draws this image, beside others.
    """

    id: str | int
    path: Path
    size: tuple[int, int]
    boxes: Floats = field(default_factory=lambda: np.empty((0, 4), np.float32))
    labels: tuple[str, ...] = ()
    difficult: tuple[bool, ...] = ()
    truncated: tuple[bool, ...] = ()
    exif: bool = True
    coco: CocoAnnotations | None = None
    weights: Floats | None = None
    ignored: Floats = field(default_factory=lambda: np.empty((0, 4), np.float32))
    masks: Masks | None = None
    share: float = 1.0

    @property
    def trust(self) -> Floats:
        """Each object's weight."""
        return np.ones(len(self.boxes), np.float32) if self.weights is None else self.weights

    def image(self) -> Pixels:
        """Read the pixels."""
        return read_image(self.path, exif=self.exif)
