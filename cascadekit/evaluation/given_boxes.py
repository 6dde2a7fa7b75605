"""Evaluates boxes that were made elsewhere."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cascadekit.arrays import Floats
from cascadekit.boxes import as_boxes
from cascadekit.core.cascade import check_confidence
from cascadekit.core.proposals import Proposals
from cascadekit.datasets.example import Example
from cascadekit.errors import InputError
from cascadekit.evaluation.precision import Detections
from cascadekit.evaluation.protocols import DEFAULT_PROTOCOL
from cascadekit.evaluation.result import Evaluation
from cascadekit.evaluation.scoring import Scorer, scored_examples


def evaluate_proposals(
    proposals: Mapping[Any, Proposals | ArrayLike],
    dataset: Sequence[Example],
    top: int = 1000,
    *,
    protocol: str = DEFAULT_PROTOCOL,
    confidence: float | None = None,
) -> Evaluation:
    """Score boxes made elsewhere: `Proposals` or (N, 4) arrays by image id, best first.

    An image without an entry counts as missed, as does one among the `failures` of `read_proposals`. Those, and ids
    that match no image, are counted in the result's warnings. Boxes with scores get an AP50. If the scores lie from 0
    to 1, precision and recall are given for those of at least `confidence`, by default for all.

    >>> from pathlib import Path
    >>> cat = Example("cat", Path("cat.jpg"), (20, 20), np.float32([[0, 0, 10, 10]]))
    >>> evaluate_proposals({"cat": [[0, 0, 10, 7.5]]}, [cat]).average_recall()
    0.5
    """
    check_confidence(confidence)
    scorer, examples = Scorer(top, protocol), scored_examples(dataset, protocol)
    entries = {str(key): entry for key, entry in proposals.items()}
    ids = [str(example.id) for example in examples]
    absent, unknown = [id for id in ids if id not in entries], sorted(entries.keys() - ids)
    if len(absent) == len(ids):
        raise InputError(f"no id of the proposals ({_some(entries)}) is an id of the dataset ({_some(ids)})")
    scores = _scores([entries.get(id, ()) for id in ids], top)
    are_confidences = scores is not None and all(((own >= 0) & (own <= 1)).all() for own in scores)
    if confidence is not None and not are_confidences:
        raise InputError("a confidence cannot cut these proposals, as they have no scores from 0 to 1")
    results = []
    for row, (id, example) in enumerate(zip(ids, examples, strict=True)):
        results.append(scorer(example, boxes := _boxes(entries.get(id, ()), id, top)))
        if scores is not None:
            cut = (confidence or 0.0) if are_confidences else None
            results[-1].detections = Detections.of(boxes, scores[row], as_boxes(example.boxes), cut)
    failures = getattr(proposals, "failures", {})
    failed = [id for id in ids if id in failures]
    counted = {
        f"of {len(ids)} images failed when the proposals were made, and count as missed": failed,
        f"of {len(ids)} images have no proposals and count as missed": absent,
        "ids of the proposals match no image and were left out": unknown,
    }
    return replace(
        scorer.gathered(dataset, examples, results),
        warnings=[f"{len(some)} {text}: {_some(some)}" for text, some in counted.items() if some],
        failed_images=len(failed),
        missing_images=len(absent),
    )


def _scores(entries: Sequence[Proposals | ArrayLike], top: int) -> list[Floats] | None:
    """Return each image's scores, unless there are none, or only the 0, -1, -2, ... that stand for an order."""
    if not all(isinstance(entry, Proposals) or not np.size(entry) for entry in entries):
        return None
    scores = [entry.scores[:top] if isinstance(entry, Proposals) else np.empty(0, np.float32) for entry in entries]
    is_order = any(map(len, scores)) and all(np.array_equal(own, -np.arange(len(own))) for own in scores)
    return None if is_order else scores


def _boxes(entry: Proposals | ArrayLike, id: str, top: int) -> Floats:
    boxes = np.asarray(entry.boxes if isinstance(entry, Proposals) else entry)
    if boxes.size and (boxes.ndim != 2 or boxes.shape[1] != 4 or boxes.dtype.kind not in "iuf"):
        raise InputError(f"the proposals of image {id} are {boxes.dtype} {boxes.shape}, not (N, 4) numbers")
    boxes = as_boxes(boxes)[:top]
    if not np.isfinite(boxes).all():
        raise InputError(f"the proposals of image {id} hold NaN or infinity")
    return boxes


def _some(ids: Iterable[str]) -> str:
    listed = list(ids)
    return ", ".join([*map(repr, listed[:3]), *["..."] * (len(listed) > 3)]) or "there are none"
