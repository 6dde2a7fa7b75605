"""What a cascade returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.boxes import as_boxes
from cascadekit.core.masks import Masks
from cascadekit.core.windows import MASKS
from cascadekit.errors import InputError


@dataclass(frozen=True, eq=False)
class Proposals:
    """The boxes found in one image, best first. An index, a slice or a mask selects from every column.

    Attributes:
        boxes: (N, 4) float32 x1, y1, x2, y2: 0-based, half-open, in the input's pixels, inside the image.
        scores: (N,) float32, finite and never rising. Those of `find` are confidences from 0 to 1.
        size: The image's width and height.
        columns: What the sources and layers attached, by name: arrays with a row for each box, and perhaps `masks`.

    >>> objects = Proposals([[0, 0, 8, 8], [2, 2, 5, 6]], [0.9, 0.2], size=(10, 10))
    >>> objects[objects.scores > 0.5].boxes.tolist()
    [[0.0, 0.0, 8.0, 8.0]]
    """

    boxes: Floats
    scores: Floats
    size: tuple[int, int]
    columns: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", as_boxes(self.boxes))
        object.__setattr__(self, "scores", np.asarray(self.scores, np.float32))
        if self.scores.shape != (len(self),) or any(len(column) != len(self) for column in self.columns.values()):
            raise InputError(f"{len(self)} boxes need as many scores, and as many rows in each column")

    def __len__(self) -> int:
        return len(self.boxes)

    def __iter__(self) -> Iterator[Proposals]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, index: int | slice | np.ndarray | Sequence[int]) -> Proposals:
        rows = np.arange(len(self))[[index] if isinstance(index, Integral) else index]
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Proposals(self.boxes[rows], self.scores[rows], self.size, columns)

    @property
    def masks(self) -> Masks | None:
        """Each box's (H, W) mask in the input's pixels, or None if the model makes none."""
        masks: Masks | None = self.columns.get(MASKS)
        return masks

    @staticmethod
    def join(parts: Sequence[Proposals]) -> Proposals:
        """Concatenate results of one model for one image, without sorting them."""
        filled, size = [part for part in parts if len(part)] or parts[:1], parts[0].size
        columns = {
            name: Masks((runs for part in filled for runs in part.columns[name].runs), size)
            if name == MASKS
            else np.concatenate([part.columns[name] for part in filled])
            for name in filled[0].columns
        }
        boxes, scores = zip(*((part.boxes, part.scores) for part in filled), strict=True)
        return Proposals(np.concatenate(boxes), np.concatenate(scores), size, columns)
