"""What components are fitted on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.boxes import as_boxes, clipped, mirrored, rescaled
from cascadekit.core.cascade import Cascade
from cascadekit.core.scene import Scene
from cascadekit.datasets.example import Example
from cascadekit.images import working_size


@dataclass(frozen=True, eq=False)
class TrainingImage:
    """An example as the cascade under training sees it. Only `scene` reads the pixels."""

    example: Example
    cascade: Cascade
    is_mirrored: bool = False

    @property
    def size(self) -> tuple[int, int]:
        """The scene's width and height."""
        return working_size(*self.example.size, self.cascade.max_side)

    @property
    def boxes(self) -> Floats:
        """The objects, in the scene's pixels."""
        boxes = clipped(rescaled(as_boxes(self.example.boxes), self.example.size, self.size), *self.size)
        return mirrored(boxes, self.size[0]) if self.is_mirrored else boxes

    def scene(self) -> Scene:
        """Read the image. Analyses that were fitted earlier can be used."""
        return self.cascade.scene(self.example.image(), id=self.example.id, mirror=self.is_mirrored)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """What an analysis or a source is fitted on.

    Attributes:
        images: The annotated images.
        seed: For whatever is random in the fit.
        folder: This component's own folder, for checkpoints. An interrupted training finds it again.
        jobs: How many processes or threads the fit may use.
    """

    images: Sequence[TrainingImage]
    seed: int
    folder: Path
    jobs: int = 1


@dataclass(frozen=True, eq=False)
class Batch:
    """A sample of the windows that reach a layer in one image.

    Attributes:
        boxes: (N, 4) windows.
        columns: (N, k) values of the layer's features.
        overlaps: Each window's best overlap with an object; 0 in an image without any.
        targets: (N, 4) box of that object, or the window itself.
        weights: How many of the image's windows each row stands for.
        is_truth: Flags rows that are the objects themselves, which only a ranker with `needs_truth` gets.
    """

    boxes: Floats
    columns: Floats
    overlaps: Floats
    targets: Floats
    weights: Floats
    is_truth: np.ndarray

    def take(self, rows: np.ndarray) -> "Batch":
        """Return some of the rows."""
        return Batch(*(getattr(self, field.name)[rows] for field in fields(self)))


@dataclass(frozen=True, eq=False)
class Batches:
    """What a ranker or a refiner is fitted on: a batch for each image. They may be gone through many times.

    Attributes:
        source: Gives the batches, usually from disk, one at a time.
        seed: For whatever is random in the fit.
    """

    source: Sequence[Batch]
    seed: int = 0

    def __iter__(self) -> Iterator[Batch]:
        return (batch for batch in self.source if len(batch.boxes))
