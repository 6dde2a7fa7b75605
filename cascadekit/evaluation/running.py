"""Evaluates a cascade by running it."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cascadekit.boxes import areas, as_boxes
from cascadekit.core.cascade import FIND_BUDGET, Cascade, check_confidence, check_min_size
from cascadekit.datasets.example import Example
from cascadekit.errors import InputError
from cascadekit.evaluation.measurements import Pool
from cascadekit.evaluation.precision import Detections
from cascadekit.evaluation.protocols import DEFAULT_PROTOCOL, best_overlaps
from cascadekit.evaluation.result import Evaluation
from cascadekit.evaluation.scoring import ImageResult, Scorer, scored_examples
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
    scorer, examples = Scorer(top, protocol), scored_examples(dataset, protocol)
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


@dataclass
class _Runner:
    """Each worker gets its own copy, and so warms up once."""

    cascade: Cascade
    scorer: Scorer
    min_size: float | None
    cut: float
    is_warm: bool = False

    def warm_up(self, example: Example) -> None:
        if not self.is_warm:
            self.cascade.propose(example.image(), self.scorer.top, id=example.id)
            self.is_warm = True

    def __call__(self, example: Example) -> ImageResult:
        self.warm_up(example)
        pixels, truth, top = example.image(), as_boxes(example.boxes), self.scorer.top
        # One pass serves both kinds of figure, as `find` chooses among a prefix of the proposals.
        candidates = FIND_BUDGET * len(self.cascade.tiles(example.size, self.min_size))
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
