"""A dataset's objects as columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cascadekit.arrays import Floats, Indices
from cascadekit.boxes import areas, as_boxes
from cascadekit.datasets.example import Example

# COCO's ranges of area in square pixels. Both ends belong to a range, as they do there.
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
UNNAMED = "object"


@dataclass(frozen=True, eq=False)
class Objects:
    """One row for each object, in the dataset's order.

    Attributes:
        images: The number of its image in the dataset.
        boxes: (N, 4) boxes.
        labels: Class names.
        difficult: Flags.
        truncated: Flags.
        sizes: (N, 3) flags for small, medium and large.
    """

    images: Indices
    boxes: Floats
    labels: np.ndarray
    difficult: np.ndarray
    truncated: np.ndarray
    sizes: np.ndarray

    def __len__(self) -> int:
        return len(self.boxes)

    @staticmethod
    def of(examples: Sequence[Example], protocol: str) -> Objects:
        """Gather the objects of at least one example."""

        def column(name: str, default: str | bool) -> np.ndarray:
            return np.array([value for e in examples for value in getattr(e, name) or [default] * len(e.boxes)])

        return Objects(
            np.repeat(np.arange(len(examples)), [len(example.boxes) for example in examples]),
            np.concatenate([as_boxes(example.boxes) for example in examples]),
            column("labels", UNNAMED),
            column("difficult", False),
            column("truncated", False),
            np.concatenate([size_flags(example, protocol) for example in examples]),
        )


def as_coco_states(example: Example, names: Mapping[int, str]) -> Example:
    """Return an example with the objects that pycocotools counts: unclipped, empty ones too, ordered by category."""
    if example.coco is None:
        return example
    rows = np.flatnonzero(~example.coco.is_crowd)
    coco = example.coco.take(rows[np.argsort(example.coco.category_ids[rows], kind="stable")])
    boxes = as_boxes(np.hstack([coco.xywh[:, :2], coco.xywh[:, :2] + coco.xywh[:, 2:]]))
    labels = tuple(names.get(category, str(category)) for category in coco.category_ids.tolist())
    return replace(example, boxes=boxes, labels=labels, difficult=(), truncated=(), coco=coco)


def size_flags(example: Example, protocol: str) -> np.ndarray:
    """Return (objects, 3) flags for small, medium and large: by box, or by the `area` field where COCO would."""
    low, high = np.array(list(SIZES.values())).T
    area = example.coco.areas if protocol == "coco" and example.coco else areas(as_boxes(example.boxes))
    flags: np.ndarray = (low <= area[:, None]) & (area[:, None] <= high)
    return flags
