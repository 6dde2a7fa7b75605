"""What readers return: boxes by whatever the file calls its images."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.errors import InputError
from cascadekit.formats.conventions import XYXY, Convention
from cascadekit.formats.records import Entry

MOST_BOXES = 10_000_000  # for one image
LARGEST_VALUE = 1e9


@dataclass(eq=False)
class Ranked:
    """An image's boxes in this project's convention, best first, and what else is known of it.

    Attributes:
        entry: That of a native file.
        file: The image's file, if that is stated beside its key.
        failure: Why cascadekit's run could not do it.
    """

    boxes: Floats
    scores: Floats
    columns: Mapping[str, Any]
    entry: Entry | None = None
    file: str | None = None
    failure: str | None = None


@dataclass
class Table:
    """A proposals file's content.

    Attributes:
        keyed_by: Whether the keys are ids, file names, or places in the dataset's order.
        format: The format's name, if the reader had to choose among several.
    """

    rows: dict[str, Ranked] = field(default_factory=dict)
    keyed_by: Literal["id", "file", "position"] = "id"
    format: str | None = None

    def add(
        self,
        key: object,
        boxes: Any,
        scores: Any = None,
        convention: Convention = XYXY,
        *,
        columns: Mapping[str, Any] | None = None,
        **known: Any,
    ) -> None:
        """Check, convert and sort an image's boxes. Without scores, or a fifth column of them, their order counts."""
        if not isinstance(key, str | int | np.integer):
            raise InputError(f"an image is named by a {type(key).__name__}, not by text or a whole number")
        image = f"the image {key!s:.80}"
        if str(key) in self.rows:
            raise InputError(f"{image} is listed twice")
        boxes = _numbers(boxes, f"the boxes of {image}")
        boxes = np.atleast_2d(boxes) if boxes.size else boxes.reshape(0, 4)
        if boxes.ndim != 2 or boxes.shape[1] not in (4, 5) or len(boxes) > MOST_BOXES:
            raise InputError(f"the boxes of {image} have the shape {boxes.shape}, not (at most {MOST_BOXES}, 4)")
        if scores is None:
            scores = boxes[:, 4] if boxes.shape[1] == 5 else -np.arange(len(boxes))
        scores = _numbers(scores, f"the scores of {image}").reshape(-1)
        if len(scores) != len(boxes):
            raise InputError(f"{image} has {len(boxes)} boxes but {len(scores)} scores")
        order = np.argsort(-scores, kind="stable")
        boxes = convention.to_xyxy(boxes[order, :4])
        if (np.abs(boxes) > LARGEST_VALUE).any() or (boxes[:, 2:] < boxes[:, :2]).any():
            raise InputError(f"{image} has a box that is huge or ends before it starts: is the format right?")
        columns = {name: column[order] for name, column in (columns or {}).items()}
        self.rows[str(key)] = Ranked(boxes.astype(np.float32), scores[order].astype(np.float32), columns, **known)


def _numbers(values: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{what} are not a regular array") from None
    if array.dtype.kind not in "uif" or not (np.abs(array) <= np.finfo(np.float32).max).all():
        raise InputError(f"{what} are not all finite numbers")
    return array.astype(np.float64)
