"""Chooses how far a layer trusts its ranker over the order that it is given."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.boxes import best_matches
from cascadekit.core import contracts
from cascadekit.core.cascade import Cascade
from cascadekit.core.curves import Blend
from cascadekit.core.windows import SCORE
from cascadekit.datasets.example import Example
from cascadekit.evaluation.protocols import credits
from cascadekit.parallel import map_images
from cascadekit.training.data import TrainingImage

WEIGHTS = (0, 0.25, 0.5, 1, 2, 4)  # in units of the spread of the ranker's scores
COUNTS = (10, 100, 1000)
KNOTS = 60
CAUTION = 1.5  # standard errors by which a change must beat the given order


def is_ranked(cascade: Cascade, depth: int, example: Example) -> bool:
    """Whether the windows come to a layer with scores."""
    return depth > 0 or SCORE in cascade.pools(TrainingImage(example, cascade).scene(), depth=0)[-1].columns


def choose_blend(cascade: Cascade, depth: int, unseen: Sequence[Example], jobs: int) -> Blend | None:
    """Return the blend with the most recall on images that the ranker has not seen. None is the ranker alone."""
    incoming, own = zip(*map_images(partial(_scores, cascade, depth), unseen, jobs, "Blending"), strict=True)
    ranked = np.sort(np.concatenate(incoming))[::-1].astype(np.float64)
    if len(ranked) < 2:
        return None
    places = np.unique(np.geomspace(1, len(ranked), KNOTS).astype(int))[::-1]
    knots, first = np.unique(ranked[places - 1], return_index=True)
    values = -np.log(places[first] / len(unseen))
    # Other images' scores may lie beyond these, and must keep their order too.
    reach = 1000 * max(np.ptp(knots), 1e-6)
    knots = np.clip([knots[0] - reach, *knots, knots[-1] + reach], -1e38, 1e38)
    curve = tuple(knots.tolist()), (float(values[0] - 1000), *values.tolist(), float(values[-1] + 1000))
    spread = max(float(np.concatenate(own).std()), 1e-12)
    blends = [*(Blend(*curve, weight / spread) for weight in WEIGHTS), None]
    recalls = np.hstack(list(map_images(partial(_recalls, cascade, depth, blends), unseen, jobs, "Blending")))
    gains = recalls - recalls[0]
    return blends[int(np.argmax(gains.mean(axis=1) - CAUTION * gains.std(axis=1) / gains.shape[1] ** 0.5))]


def _scores(cascade: Cascade, depth: int, example: Example) -> tuple[Floats, Floats]:
    scene, layer = TrainingImage(example, cascade).scene(), cascade.layers[depth]
    pool = cascade.pools(scene, depth=depth)[-1]
    if not len(pool):
        return np.empty(0, np.float32), np.empty(0, np.float32)
    return pool.columns[SCORE], contracts.score(layer.ranker, layer.columns(scene, pool))


def _recalls(cascade: Cascade, depth: int, blends: Sequence[Blend | None], example: Example) -> np.ndarray:
    """Return each object's recall under each blend: over several budgets in a last layer, else of all survivors."""
    image, layer = TrainingImage(example, cascade), cascade.layers[depth]
    scene = image.scene()
    pool = cascade.pools(scene, depth=depth)[-1]
    recalls = np.zeros((len(blends), len(image.boxes)))
    if len(pool):
        columns = layer.columns(scene, pool)
        moved, own = layer.moved(scene, pool, columns), contracts.score(layer.ranker, columns)
        counts = COUNTS if layer is cascade.layers[-1] else (len(pool),)
        for row, blend in enumerate(blends):
            scores = own if blend is None else blend.mixed(pool.columns[SCORE], own)
            boxes = layer.selected(scene, moved, scores, max(counts)).boxes
            recalls[row] = np.mean([credits(best_matches(image.boxes, boxes[:count])[0]) for count in counts], axis=0)
    return recalls
