"""Keeps what an `Evaluation` needs of each image, wherever its boxes came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.boxes import as_boxes
from cascadekit.core.cascade import check_top
from cascadekit.datasets import Dataset
from cascadekit.datasets.example import Example
from cascadekit.errors import ConfigError, InputError
from cascadekit.evaluation.measurements import Pool
from cascadekit.evaluation.objects import Objects, as_coco_states, size_flags
from cascadekit.evaluation.precision import Detections
from cascadekit.evaluation.protocols import PROTOCOLS, best_overlaps, coco_ranks
from cascadekit.evaluation.result import Evaluation


@dataclass
class ImageResult:
    """One image's rows of an `Evaluation`."""

    box_count: int
    overlaps: np.ndarray
    best_boxes: Floats
    best_rows: np.ndarray
    coco_ranks: np.ndarray | None
    detections: Detections | None = None
    pools: Sequence[Pool] = ()
    seconds: dict[str, float] = field(default_factory=dict)


class Scorer:
    """Scores an image's first `top` boxes under a protocol, and gathers the images."""

    def __init__(self, top: int, protocol: str) -> None:
        check_top(top)
        if protocol not in PROTOCOLS:
            raise ConfigError(f"unknown protocol {protocol!r}; known: {', '.join(PROTOCOLS)}")
        self.top, self.protocol = int(top), protocol
        ladder = (step * 10**power for power in range(8) for step in (1, 2, 3, 5))
        self.counts = tuple(sorted({self.top, *(count for count in ladder if count <= max(top, 1000))}))

    def __call__(self, example: Example, boxes: Floats) -> ImageResult:
        truth = as_boxes(example.boxes)
        overlaps, rows = best_overlaps(truth, boxes, self.counts)
        closest = np.zeros_like(truth)
        closest[rows >= 0] = boxes[rows[rows >= 0]]
        ranks = None
        if self.protocol == "coco":
            groups = np.column_stack([np.ones(len(truth), bool), size_flags(example, self.protocol)])
            ranks = coco_ranks(truth, boxes, groups)
        return ImageResult(len(boxes), overlaps, closest, rows, ranks)

    def gathered(
        self, dataset: Sequence[Example], examples: Sequence[Example], results: Sequence[ImageResult]
    ) -> Evaluation:
        ranks = [result.coco_ranks for result in results if result.coco_ranks is not None]
        detections = [result.detections for result in results if result.detections is not None]
        return Evaluation(
            examples=examples,
            objects=Objects.of(examples, self.protocol),
            protocol=self.protocol,
            top=self.top,
            counts=self.counts,
            overlaps_by_count=np.concatenate([result.overlaps for result in results]),
            best_boxes=np.concatenate([result.best_boxes for result in results]),
            best_rows=np.concatenate([result.best_rows for result in results]),
            coco_ranks=np.concatenate(ranks) if ranks else None,
            box_counts=np.array([result.box_count for result in results]),
            detections=Detections.join(detections) if detections else None,
            notes=dataset.notes if isinstance(dataset, Dataset) else (),
        )


def scored_examples(dataset: Sequence[Example], protocol: str) -> list[Example]:
    """Return the examples with the objects that a protocol counts."""
    names = dataset.categories if isinstance(dataset, Dataset) else {}
    examples = [as_coco_states(example, names) if protocol == "coco" else example for example in dataset]
    if not any(len(example.boxes) for example in examples):
        raise InputError("there is nothing to evaluate on: no image has an object")
    return examples
