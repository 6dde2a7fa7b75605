"""What each feature contributes, for any ranker: the recall that is lost when its values are shuffled among windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.assembly.spec import entry_of
from cascadekit.boxes import best_matches
from cascadekit.core.cascade import Cascade
from cascadekit.core.components import label, state_of
from cascadekit.core.layer import Layer
from cascadekit.core.scene import Scene
from cascadekit.core.windows import Windows
from cascadekit.datasets.example import Example
from cascadekit.errors import ConfigError
from cascadekit.evaluation.bootstrap import Estimate, estimate
from cascadekit.evaluation.protocols import credits

COUNT = 100  # boxes


@dataclass(frozen=True)
class Contribution:
    """One feature of one layer.

    Attributes:
        layer: The layer's number, from 1.
        feature: The feature's name.
        columns: How many values it gives a window.
        weights: The ranker's weight for each, if it has `weights` in its state or among its parameters.
        spread: With weights, the standard deviation of the feature's term of the score within an image.
        count: The number of boxes at which AR was measured.
        images: The number of images that it was measured on.
        ar_lost: How far AR falls when the feature is shuffled.
    """

    layer: int
    feature: str
    columns: int
    weights: list[float] | None
    spread: float | None
    count: int
    images: int
    ar_lost: Estimate


@dataclass(frozen=True, eq=False)
class _Trial:
    losses: np.ndarray  # for each object
    columns: int
    weights: np.ndarray | None
    spread: float


def contributions(cascade: Cascade, examples: Sequence[Example], images: int, top: int) -> list[Contribution]:
    """Try each feature of the cascade's own layers on a seeded sample of the images that have objects."""
    if not any(layer.features for layer in cascade.layers):
        return []
    labelled, count = [example for example in examples if len(example.boxes)], min(top, COUNT)
    trials: dict[tuple[int, int], list[_Trial]] = {}
    for row in np.random.default_rng(0).permutation(len(labelled))[:images]:
        for place, trial in _trials(cascade, labelled[row], count).items():
            trials.setdefault(place, []).append(trial)
    found = []
    for (depth, index), own in sorted(trials.items()):
        owners = np.repeat(np.arange(len(own)), [len(trial.losses) for trial in own])
        lost = estimate([(owners, np.concatenate([trial.losses for trial in own]))])
        weights = None if own[0].weights is None else own[0].weights.tolist()
        spread = None if weights is None else float(np.mean([trial.spread for trial in own]))
        name = _name(cascade.layers[depth].features[index])
        found.append(Contribution(depth + 1, name, own[0].columns, weights, spread, count, len(own), lost))
    return found


def _trials(cascade: Cascade, example: Example, count: int) -> dict[tuple[int, int], _Trial]:
    scene = cascade.scene(example.image(), id=example.id)
    pool, trials = cascade.pools(scene, depth=0)[0], {}
    for depth, layer in enumerate(cascade.layers):
        if not len(pool):
            break
        parts = [layer.compute(feature, scene, pool) for feature in layer.features]
        columns = np.hstack([np.empty((len(pool), 0), np.float32), *parts])
        survivors, plain = _finished(cascade, depth, scene, pool, columns, count)
        weights, order = _weights(layer, columns.shape[1]), scene.rng("contributions").permutation(len(pool))
        for index, (start, end) in enumerate(pairwise(np.cumsum([0, *(part.shape[1] for part in parts)]))):
            shuffled = columns.copy()
            shuffled[:, start:end] = parts[index][order]
            boxes = _finished(cascade, depth, scene, pool, shuffled, count)[1]
            before, after = (credits(best_matches(example.boxes, some)[0]) for some in (plain, boxes))
            own = None if weights is None else weights[start:end]
            spread = 0.0 if own is None else float((parts[index] @ own).std())
            trials[depth, index] = _Trial(before - after, int(end - start), own, spread)
        pool = survivors
    return trials


def _finished(
    cascade: Cascade, depth: int, scene: Scene, pool: Windows, columns: Floats, count: int
) -> tuple[Windows, Floats]:
    """Return what a layer lets through with these columns, and the boxes with which the cascade then ends."""
    layer, last = cascade.layers[depth], cascade.layers[-1]
    moved = layer.moved(scene, pool, columns)
    scores = layer.scores(scene, moved if layer.ranker is None else pool, columns)
    windows = survivors = layer.selected(scene, moved, scores, count if layer is last else None)
    for later in cascade.layers[depth + 1 :]:
        windows = later.apply(scene, windows, count if later is last else None)
    return survivors, scene.to_original(windows.boxes)


def _weights(layer: Layer, columns: int) -> np.ndarray | None:
    weights = np.asarray(state_of(layer.ranker).get("weights", getattr(layer.ranker, "weights", ())))
    return weights if weights.shape == (columns,) and weights.dtype.kind in "iuf" else None


def _name(feature: object) -> str:
    try:
        return entry_of("feature", feature).name
    except ConfigError:
        return label(feature)
