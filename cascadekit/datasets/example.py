"""One image of a dataset, with its objects."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cascadekit.arrays import Floats, Pixels
from cascadekit.core.masks import Masks
from cascadekit.errors import InputError
from cascadekit.images import check_value_range, read_image

UNKNOWN_SIZE = (0, 0)  # of an image that cannot be read, if its labels state none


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

    def take(self, rows: np.ndarray) -> CocoAnnotations:
        """Return some of the annotations."""
        return CocoAnnotations(self.xywh[rows], self.areas[rows], self.is_crowd[rows], self.category_ids[rows])


@dataclass(frozen=True, eq=False)
class Example:
    """An annotated image. Labels, flags, weights and masks are absent, or there is one for each box.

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
        value_range: The values that stand for black and for white, if the file is not 8-bit. See `read_image`.

    >>> example = Example("cat", "cat.jpg", size=(640, 480), boxes=[[10, 20, 300, 400]], labels=["cat"])
    >>> example.boxes.shape, example.labels, example.trust.tolist()
    ((1, 4), ('cat',), [1.0])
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
    value_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        try:
            checked = self._checked()
        except (TypeError, ValueError) as error:
            raise InputError(f"the example {self.id!r} is unusable: {error}") from error
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def trust(self) -> Floats:
        """Each object's weight."""
        return np.ones(len(self.boxes), np.float32) if self.weights is None else self.weights

    def image(self) -> Pixels:
        """Read the (height, width, 3) RGB pixels, and check that they have the example's size."""
        pixels = read_image(self.path, exif=self.exif, value_range=self.value_range)
        size = pixels.shape[1], pixels.shape[0]
        if self.size not in (size, UNKNOWN_SIZE):
            hint = "; a size is (width, height), after any EXIF turn" if self.size == size[::-1] else ""
            raise InputError(f"{self.path} is {size} pixels, but its boxes are for {self.size}{hint}")
        return pixels

    def _checked(self) -> dict[str, Any]:
        """Return the fields in their declared types."""
        size = tuple(map(int, self.size)) if np.iterable(self.size) else ()
        if len(size) != 2 or size != tuple(self.size) or (min(size) < 1 and size != UNKNOWN_SIZE):
            raise ValueError(f"its size must be a width and a height in pixels, not {self.size}")
        if not 0 <= self.share < np.inf:
            raise ValueError(f"its share must be a number of at least 0, not {self.share}")
        check_value_range(self.value_range)
        boxes = _boxes(self.boxes, "boxes", is_ordered=self.coco is None)  # COCO's protocol keeps them as written
        checked: dict[str, Any] = {"path": Path(self.path), "size": size, "boxes": boxes}
        checked["ignored"] = _boxes(self.ignored, "ignored")
        if not len(boxes):
            return checked | {"labels": (), "difficult": (), "truncated": (), "weights": None, "masks": None}
        for name in ("labels", "difficult", "truncated"):
            given = getattr(self, name)
            checked[name] = (given,) if isinstance(given, str) else tuple(given)
            if len(checked[name]) not in (0, len(boxes)):
                raise ValueError(f"it has {len(boxes)} boxes, but {len(checked[name])} values in {name}")
        if self.weights is not None:
            checked["weights"] = weights = np.asarray(self.weights, np.float32)
            if weights.shape != (len(boxes),) or not 0 <= weights.min() <= weights.max() <= 1:
                raise ValueError(f"its weights must be a number from 0 to 1 for each of its {len(boxes)} boxes")
        masks = self.masks
        if masks is not None and (not isinstance(masks, Masks) or (len(masks), masks.size) != (len(boxes), size)):
            raise ValueError(f"its masks must be Masks of size {size}, one for each of its {len(boxes)} boxes")
        return checked


def _boxes(given: ArrayLike, name: str, is_ordered: bool = True) -> Floats:
    boxes = np.asarray(given, np.float32, order="C")
    if not boxes.size:
        return boxes.reshape(0, 4)
    if boxes.shape[-1:] != (4,) or boxes.ndim > 2:
        raise ValueError(f"{name} must be rows of x1, y1, x2, y2, not an array of shape {boxes.shape}")
    boxes = boxes.reshape(-1, 4)
    if not np.isfinite(boxes).all():
        raise ValueError(f"{name} must not hold NaN or infinity")
    if is_ordered and (boxes[:, 2:] < boxes[:, :2]).any():
        raise ValueError(f"{name} must be x1, y1, x2, y2 with x1 ≤ x2 and y1 ≤ y2, not x, y, width, height")
    return boxes
