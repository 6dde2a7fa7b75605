"""What components are fitted on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.boxes import clipped, mirrored, rescaled
from cascadekit.core.cascade import Cascade
from cascadekit.core.scene import Scene
from cascadekit.datasets.example import Example
from cascadekit.images import working_size

HELD_BACK = 0.2
MOST_HELD_BACK = 100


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
        return self._placed(self.example.boxes)

    @property
    def ignored(self) -> Floats:
        """The regions in which nothing is background, in the scene's pixels."""
        return self._placed(self.example.ignored)

    def _placed(self, boxes: Floats) -> Floats:
        boxes = clipped(rescaled(boxes, self.example.size, self.size), *self.size)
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
        trust: The weight of each row's object, which is below 1 for a pseudo-label.
    """

    boxes: Floats
    columns: Floats
    overlaps: Floats
    targets: Floats
    weights: Floats
    is_truth: np.ndarray
    trust: Floats = field(default_factory=lambda: np.empty(0, np.float32))

    def __post_init__(self) -> None:
        if not len(self.trust):
            object.__setattr__(self, "trust", np.ones(len(self.boxes), np.float32))

    def take(self, rows: np.ndarray) -> Batch:
        """Return some of the rows."""
        return Batch(*(getattr(self, column.name)[rows] for column in fields(self)))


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


def drawn(examples: Sequence[Example], count: int | None, seed: int | tuple[int, int]) -> list[Example]:
    """Return so many of the examples, in their order. A smaller count gives a subset of a larger one."""
    return [examples[row] for row in sorted(np.random.default_rng(seed).permutation(len(examples))[:count])]


def held_back(
    examples: Sequence[Example], seed: int, most: int = MOST_HELD_BACK
) -> tuple[list[Example], list[Example]]:
    """Split examples into those to fit on and a few with objects to check on, by choice labelled by people."""
    with_objects = [example for example in examples if len(example.boxes)]
    trusted = [example for example in with_objects if example.trust.max() == 1] or with_objects
    unseen = drawn(trusted, min(round(HELD_BACK * len(trusted)), most), (seed, 1))
    taken = set(map(id, unseen))
    return [example for example in examples if id(example) not in taken], unseen
