"""Goes through a dataset image by image, and keeps what an `Evaluation` needs of each."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cascadekit.arrays import Floats
from cascadekit.boxes import areas, as_boxes
from cascadekit.core.cascade import FIND_BUDGET, Cascade, check_confidence, check_min_size, check_top
from cascadekit.core.proposals import Proposals
from cascadekit.datasets import Dataset
from cascadekit.datasets.example import Example
from cascadekit.errors import ConfigError, InputError
from cascadekit.evaluation.measurements import Pool
from cascadekit.evaluation.objects import Objects, as_coco_states, size_flags
from cascadekit.evaluation.precision import Detections
from cascadekit.evaluation.protocols import DEFAULT_PROTOCOL, PROTOCOLS, best_overlaps, coco_ranks
from cascadekit.evaluation.result import Evaluation
from cascadekit.parallel import map_images

SMALL_SHARE = 0.02  # of the objects; fewer that are lost to shrinking are not worth a warning


def evaluate(
    cascade: Cascade,
    dataset: Sequence[Example],
    jobs: int = 1,
    top: int = 1000,
    *,
    protocol: str = DEFAULT_PROTOCOL,
    min_size: float | None = None,
    confidence: float | None = None,
    fork: bool = False,
) -> Evaluation:
    """Score a cascade's first `top` proposals an image, and the objects that its `find` returns.

    `min_size` and `confidence` are those of `find`, and `fork` is that of `map_images`. Times leave out decoding and
    warm-up.

    >>> import cascadekit, tempfile
    >>> from cascadekit.testing import sample_examples
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     evaluate(cascadekit.load("label-free"), sample_examples(folder, 2)).average_recall(100) > 0.5
    True
    """
    check_min_size(min_size)
    check_confidence(confidence)
    scorer, examples = _Scorer(top, protocol), _examples(dataset, protocol)
    runner = _Runner(cascade, scorer, min_size, cascade.cut if confidence is None else confidence)
    if fork:  # the copies then start with the kernels loaded
        runner.warm_up(examples[0])
    results = list(map_images(runner, examples, jobs, "Evaluating", fork=fork))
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
    return replace(
        scorer.gathered(dataset, examples, results),
        cascade=cascade,
        pools=pools,
        seconds={stage: total / len(results) for stage, total in seconds.items()},
        warnings=_shrinking(cascade, examples) if min_size is None else [],
    )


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
    scorer, examples = _Scorer(top, protocol), _examples(dataset, protocol)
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


@dataclass
class _ImageResult:
    box_count: int
    overlaps: np.ndarray
    best_boxes: Floats
    best_rows: np.ndarray
    coco_ranks: np.ndarray | None
    detections: Detections | None = None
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

    def gathered(
        self, dataset: Sequence[Example], examples: Sequence[Example], results: Sequence[_ImageResult]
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


@dataclass
class _Runner:
    """Each worker gets its own copy, and so warms up once."""

    cascade: Cascade
    scorer: _Scorer
    min_size: float | None
    cut: float
    is_warm: bool = False

    def warm_up(self, example: Example) -> None:
        if not self.is_warm:
            self.cascade.propose(example.image(), self.scorer.top, id=example.id)
            self.is_warm = True

    def __call__(self, example: Example) -> _ImageResult:
        self.warm_up(example)
        pixels, truth, top = example.image(), as_boxes(example.boxes), self.scorer.top
        # One pass serves both kinds of figure, as `find` chooses among a prefix of the proposals.
        candidates = FIND_BUDGET * len(self.cascade._scenes(pixels, example.id, self.min_size)[0])
        start = time.perf_counter()
        trace = self.cascade.trace(pixels, max(top, candidates), id=example.id, min_size=self.min_size)
        elapsed = time.perf_counter() - start
        if trace.proposals.size != tuple(example.size):
            raise InputError(f"{example.path} is {trace.proposals.size} pixels, but its boxes are for {example.size}")
        result = self.scorer(example, trace.proposals.boxes[:top])
        objects = self.cascade.distinct(trace.proposals[:candidates])
        result.detections = Detections.of(objects.boxes, objects.scores, truth, self.cut)
        result.seconds = {**trace.seconds, "other": elapsed - sum(trace.seconds.values())}
        result.pools = [
            Pool(len(boxes), best_overlaps(truth, boxes, (len(boxes),))[0][:, 0], seconds)
            for boxes, seconds in zip([*trace.pools[:-1], trace.pools[-1][:top]], trace.pool_seconds, strict=True)
        ]
        return result


def _shrinking(cascade: Cascade, examples: Sequence[Example]) -> list[str]:
    """Return a warning if many objects are too small to survive the shrinking of their images."""
    small = [np.empty(0)]
    for example in examples:
        if max(example.size) > cascade.max_side:
            sides = np.sqrt(areas(example.boxes))
            small.append(sides[sides < cascade.smallest_object(example.size)])
    lost, count = np.concatenate(small), sum(len(example.boxes) for example in examples)
    if len(lost) < SMALL_SHARE * count:
        return []
    return [
        f"{len(lost):,} of {count:,} objects are too small to be found well once their images are shrunk to"
        f" {cascade.max_side} pixels: --min-size {max(int(np.percentile(lost, 25)), 8)} looks closer"
    ]


def _scores(entries: Sequence[Proposals | ArrayLike], top: int) -> list[Floats] | None:
    """Return each image's scores, unless there are none, or only the 0, -1, -2, ... that stand for an order."""
    if not all(isinstance(entry, Proposals) or not np.size(entry) for entry in entries):
        return None
    scores = [entry.scores[:top] if isinstance(entry, Proposals) else np.empty(0, np.float32) for entry in entries]
    is_order = any(map(len, scores)) and all(np.array_equal(own, -np.arange(len(own))) for own in scores)
    return None if is_order else scores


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
