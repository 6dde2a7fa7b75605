"""Scores boxes as detections, blind to class: each object is found once, and a repeat counts as false."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.evaluation.protocols import NEVER, coco_ranks

FOUND = 0.5  # IoU
MOST_FOR_AP = 100  # boxes of each image
BINS = 10


def hits_of(boxes: Floats, truth: Floats) -> np.ndarray:
    """Flag the boxes that find an object. Best first, each takes the free object of highest IoU, from 0.5 up.

    >>> hits_of(np.float32([[0, 0, 4, 3], [0, 0, 4, 4]]), truth=np.float32([[0, 0, 4, 4]])).tolist()
    [True, False]
    """
    # Reversed, so that the first of two equally close objects is taken.
    rows = coco_ranks(truth[::-1], boxes, np.ones((len(truth), 1), bool), np.array([FOUND])).ravel()
    hits = np.zeros(len(boxes), bool)
    hits[rows[rows != NEVER]] = True
    return hits


@dataclass(frozen=True, eq=False)
class Detections:
    """What the figures need of one or more images' scored boxes.

    Attributes:
        scores: Those of each image's first 100 boxes.
        hits: Whether each of these finds an object.
        cut: The confidence from which a box counts as returned. None if the scores are no confidences.
        returned: How many boxes reach the cut, and how many of those find an object.
        bins: (3, 10) for each tenth of confidence: the boxes, their summed confidence and their hits.
    """

    scores: Floats
    hits: np.ndarray
    cut: float | None
    returned: np.ndarray
    bins: np.ndarray

    @staticmethod
    def of(boxes: Floats, scores: Floats, truth: Floats, cut: float | None) -> Detections:
        """Match an image's boxes, which come best first, with its objects."""
        hits = hits_of(boxes[: MOST_FOR_AP if cut is None else None], truth)
        returned, bins = np.zeros(2), np.zeros((3, BINS))
        if cut is not None:
            returned[:] = (scores >= cut).sum(), hits[scores >= cut].sum()
            places = np.minimum(scores * BINS, BINS - 1).astype(np.intp)
            bins[:] = [np.bincount(places, weights, BINS) for weights in (None, scores, hits)]
        return Detections(scores[:MOST_FOR_AP].copy(), hits[:MOST_FOR_AP].copy(), cut, returned, bins)

    @staticmethod
    def join(parts: Sequence[Detections]) -> Detections:
        """Gather images."""
        return Detections(
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.hits for part in parts]),
            parts[0].cut,
            np.sum([part.returned for part in parts], axis=0),
            np.sum([part.bins for part in parts], axis=0),
        )

    def figures(self, objects: int, images: int) -> dict[str, Any]:
        """Return AP50 and, for confidences, the figures at the cut and the reliability table."""
        order = np.argsort(-self.scores, kind="stable")
        scores, hits = self.scores[order], self.hits[order]
        figures: dict[str, Any] = {"ap50": _average_precision(hits, objects)}
        if self.cut is None:
            return figures
        returned, found = self.returned.tolist()
        figures["at_cut"] = {
            "confidence": self.cut,
            "boxes_per_image": returned / images,
            "precision": found / returned if returned else None,
            "recall": found / objects,
            "ap50": _average_precision(hits[scores >= self.cut], objects),
        }
        figures["reliability"] = [
            {
                "from": place / BINS,
                "to": (place + 1) / BINS,
                "boxes": int(count),
                "confidence": confidence / count,
                "correct": correct / count,
            }
            for place, (count, confidence, correct) in enumerate(self.bins.T.tolist())
            if count
        ]
        return figures


def _average_precision(hits: np.ndarray, objects: int) -> float:
    """Return the area under precision against recall, where a precision counts as the best at that recall or more."""
    precisions = np.arange(1, hits.sum() + 1) / (np.flatnonzero(hits) + 1)
    return float(np.maximum.accumulate(precisions[::-1]).sum() / objects)
