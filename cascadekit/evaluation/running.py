"""Goes through a dataset image by image, and keeps what an `Evaluation` needs of each."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cascadekit.arrays import Floats
from cascadekit.boxes import as_boxes
from cascadekit.core.cascade import Cascade, check_top
from cascadekit.core.proposals import Proposals
from cascadekit.datasets import Dataset
from cascadekit.datasets.example import Example
from cascadekit.errors import ConfigError, InputError
from cascadekit.evaluation.objects import Objects, as_coco_states, size_flags
from cascadekit.evaluation.protocols import DEFAULT_PROTOCOL, PROTOCOLS, best_overlaps, coco_ranks
from cascadekit.evaluation.result import Evaluation, Pool
from cascadekit.parallel import map_images


def evaluate(
    cascade: Cascade, dataset: Sequence[Example], jobs: int = 1, top: int = 1000, *, protocol: str = DEFAULT_PROTOCOL
) -> Evaluation:
    """Run a cascade on a dataset and score its first `top` boxes an image. Times leave out decoding and warm-up."""
    scorer, examples = _Scorer(top, protocol), _examples(dataset, protocol)
    results = list(map_images(_Runner(cascade, scorer), examples, jobs, "Evaluating"))
    pools = [
        Pool(
            float(np.mean([pool.windows for pool in stage])),
            np.concatenate([pool.overlaps for pool in stage]),
            float(np.mean([pool.seconds for pool in stage])),
        )
        for stage in zip(*(result.pools for result in results), strict=True)
    ]
    seconds: Counter[str] = Counter()
    for result in results:
        seconds.update(result.seconds)
    mean_seconds = {stage: total / len(results) for stage, total in seconds.items()}
    return replace(scorer.gathered(examples, results), pools=pools, seconds=mean_seconds)


def evaluate_proposals(
    proposals: Mapping[Any, Proposals | ArrayLike],
    dataset: Sequence[Example],
    top: int = 1000,
    *,
    protocol: str = DEFAULT_PROTOCOL,
) -> Evaluation:
    """Score boxes made elsewhere: `Proposals` or (N, 4) arrays by image id, best first.

    An image without an entry counts as missed. That, and ids that match no image, are noted in the result's warnings.
    """
    scorer, examples = _Scorer(top, protocol), _examples(dataset, protocol)
    keys = {str(key): key for key in proposals}
    ids = [str(example.id) for example in examples]
    absent, unknown = [id for id in ids if id not in keys], sorted(keys.keys() - ids)
    if len(absent) == len(ids):
        raise InputError(f"no id of the proposals ({_some(keys)}) is an id of the dataset ({_some(ids)})")
    results = [
        scorer(example, _boxes(proposals[keys[id]], id, top) if id in keys else as_boxes([]))
        for id, example in zip(ids, examples, strict=True)
    ]
    warnings = []
    if absent:
        warnings.append(f"{len(absent)} of {len(ids)} images have no proposals and count as missed: {_some(absent)}")
    if unknown:
        warnings.append(f"{len(unknown)} ids of the proposals match no image and were left out: {_some(unknown)}")
    return replace(scorer.gathered(examples, results), warnings=warnings)


@dataclass
class _ImageResult:
    box_count: int
    overlaps: np.ndarray
    best_boxes: Floats
    best_rows: np.ndarray
    coco_ranks: np.ndarray | None
    pools: Sequence[Pool] = ()
    seconds: dict[str, float] = field(default_factory=dict)


class _Scorer:
    def __init__(self, top: int, protocol: str) -> None:
        check_top(top)
        if protocol not in PROTOCOLS:
            raise ConfigError(f"unknown protocol {protocol!r}; known: {', '.join(PROTOCOLS)}")
        self.top, self.protocol = int(top), protocol
        ladder = (step * 10**power for power in range(8) for step in (1, 2, 3, 5))
        self.counts = tuple(sorted({self.top, *(count for count in ladder if count <= max(top, 1000))}))

    def __call__(self, example: Example, boxes: Floats) -> _ImageResult:
        truth = as_boxes(example.boxes)
        overlaps, rows = best_overlaps(truth, boxes, self.counts)
        closest = np.zeros_like(truth)
        closest[rows >= 0] = boxes[rows[rows >= 0]]
        ranks = None
        if self.protocol == "coco":
            groups = np.column_stack([np.ones(len(truth), bool), size_flags(example, self.protocol)])
            ranks = coco_ranks(truth, boxes, groups)
        return _ImageResult(len(boxes), overlaps, closest, rows, ranks)

    def gathered(self, examples: Sequence[Example], results: Sequence[_ImageResult]) -> Evaluation:
        ranks = [result.coco_ranks for result in results if result.coco_ranks is not None]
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
        )


@dataclass
class _Runner:
    """Each worker gets its own copy, and so warms up once."""

    cascade: Cascade
    scorer: _Scorer
    is_warm: bool = False

    def __call__(self, example: Example) -> _ImageResult:
        pixels = example.image()
        if not self.is_warm:
            self.cascade.propose(pixels, self.scorer.top, id=example.id)
            self.is_warm = True
        start = time.perf_counter()
        trace = self.cascade.trace(pixels, self.scorer.top, id=example.id)
        elapsed = time.perf_counter() - start
        if trace.proposals.size != tuple(example.size):
            raise InputError(f"{example.path} is {trace.proposals.size} pixels, but its boxes are for {example.size}")
        result = self.scorer(example, trace.proposals.boxes)
        result.seconds = {**trace.seconds, "other": elapsed - sum(trace.seconds.values())}
        result.pools = [
            Pool(len(boxes), best_overlaps(as_boxes(example.boxes), boxes, (len(boxes),))[0][:, 0], seconds)
            for boxes, seconds in zip(trace.pools, trace.pool_seconds, strict=True)
        ]
        return result


def _examples(dataset: Sequence[Example], protocol: str) -> list[Example]:
    names = dataset.categories if isinstance(dataset, Dataset) else {}
    examples = [as_coco_states(example, names) if protocol == "coco" else example for example in dataset]
    if not any(len(example.boxes) for example in examples):
        raise InputError("there is nothing to evaluate on: no image has an object")
    return examples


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
