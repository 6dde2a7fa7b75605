"""What an evaluation keeps: a few numbers an object, from which every figure and curve follows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cascadekit.arrays import Floats, Indices
from cascadekit.core.cascade import Cascade
from cascadekit.datasets.example import Example
from cascadekit.errors import ConfigError
from cascadekit.evaluation.objects import Objects
from cascadekit.evaluation.precision import Detections
from cascadekit.evaluation.protocols import COCO_THRESHOLDS, NEVER, credits


@dataclass(frozen=True, eq=False)
class Pool:
    """The windows after a cascade's sources or after one of its layers.

    Attributes:
        windows: Their mean number an image.
        overlaps: Each object's best overlap with any of them.
        seconds: The mean time to make them from the pool before.
    """

    windows: float
    overlaps: np.ndarray
    seconds: float


@dataclass(frozen=True, eq=False)
class Measurements:
    """The numbers of an `Evaluation`.

    Attributes:
        examples: The images.
        objects: Their objects. The arrays below have a row for each.
        protocol: A key of `PROTOCOLS`.
        top: The most boxes of an image that were used.
        counts: The numbers of boxes at which results were kept, rising.
        overlaps_by_count: (objects, counts) best overlaps.
        best_boxes: Each object's closest box; zeros if none touches it.
        best_rows: That box's place among its image's, from 0; -1 if there is none.
        coco_ranks: Under COCO's protocol, the row of the box that takes the object: (objects, 4, thresholds), matched
            among all objects and within each size.
        box_counts: The number of boxes of each image.
        detections: The scored boxes' hits, for AP50. None if the boxes have no scores.
        cascade: The model, if one was run.
        pools: For a cascade, the windows after the sources and after each layer.
        seconds: For a cascade, the mean time an image by stage.
        warnings: What a reader of the figures must know, such as ids that matched no image.
        notes: What the dataset's reader mended or left out.
        failed_images: How many images the run that wrote the proposals could not do.
        missing_images: How many images the proposals lack.
    """

    examples: Sequence[Example]
    objects: Objects
    protocol: str
    top: int
    counts: tuple[int, ...]
    overlaps_by_count: np.ndarray
    best_boxes: Floats
    best_rows: Indices
    coco_ranks: np.ndarray | None
    box_counts: Indices
    detections: Detections | None = None
    cascade: Cascade | None = field(default=None, repr=False)
    pools: Sequence[Pool] = ()
    seconds: dict[str, float] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    failed_images: int = 0
    missing_images: int = 0

    @property
    def thresholds(self) -> np.ndarray:
        """The overlaps at which the protocol measures recall."""
        return np.arange(50, 101) / 100 if self.coco_ranks is None else COCO_THRESHOLDS

    def overlaps(self, count: int | None = None) -> np.ndarray:
        """Return each object's best overlap with the first `count` boxes of its image, or with all `top`."""
        return self.overlaps_by_count[:, self.counts.index(self._kept(count))]

    def credits(self, count: int | None = None, size: int | None = None) -> np.ndarray:
        """Return each object's share of average recall. COCO's protocol matches anew within a `size`, 0 to 2."""
        if self.coco_ranks is None:
            return credits(self.overlaps(count))
        return np.asarray(self._is_taken(self.coco_ranks[:, 0 if size is None else size + 1], count).mean(axis=1))

    def average_recall(self, count: int | None = None, where: np.ndarray | None = None) -> float:
        """Return AR at `count` boxes, over all objects or over those flagged, as in `~evaluation.objects.truncated`."""
        shares = self.credits(count) if where is None else self.credits(count)[where]
        if not len(shares):
            raise ConfigError("`where` selects no object")
        return float(shares.mean())

    def recall_by_overlap(self, count: int | None = None) -> np.ndarray:
        """Return the share of objects that `count` boxes find, at each of `thresholds`."""
        if self.coco_ranks is None:
            return 1 - np.searchsorted(np.sort(self.overlaps(count)), self.thresholds) / len(self.objects)
        return np.asarray(self._is_taken(self.coco_ranks[:, 0], count).mean(axis=0))

    def recall_by_count(self, overlap: float) -> np.ndarray:
        """Return the share of objects found at one of `thresholds`, for each of `counts`."""
        levels = np.flatnonzero(np.isclose(self.thresholds, overlap))
        if not len(levels):
            raise ConfigError(f"the {self.protocol} protocol does not measure recall at an overlap of {overlap}")
        return np.array([self.recall_by_overlap(count)[levels[0]] for count in self.counts])

    def _is_taken(self, ranks: np.ndarray, count: int | None) -> np.ndarray:
        return ranks < min(self._kept(count), NEVER)

    def _kept(self, count: int | None) -> int:
        if count is not None and count not in self.counts:
            raise ConfigError(f"results were kept for {', '.join(map(str, self.counts))} boxes, not for {count}")
        return self.top if count is None else count
