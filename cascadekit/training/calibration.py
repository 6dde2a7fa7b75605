"""Learns what a cascade's scores mean: the probability that a box is a new object, and where to cut."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.boxes import best_matches
from cascadekit.core.cascade import FIND_BUDGET, Cascade
from cascadekit.core.curves import Calibration
from cascadekit.datasets.example import Example
from cascadekit.evaluation.precision import hits_of
from cascadekit.parallel import map_images
from cascadekit.training.data import drawn

MOST_IMAGES = 200
SMALLEST_BIN = 12
BIN_GROWTH = 1.3  # bins widen down the ranking, where little changes


def calibrated(cascade: Cascade, examples: Sequence[Example], jobs: int = 1) -> Cascade:
    """Return the cascade with a calibration, by isotonic regression on some of the examples."""
    from scipy.optimize import isotonic_regression

    cascade.calibration, examples = None, drawn(examples, MOST_IMAGES, cascade.seed)
    scores, hits = np.hstack(list(map_images(partial(_outcomes, cascade), examples, jobs, "Calibrating")))
    if not hits.any():
        return cascade
    order = np.argsort(-scores, kind="stable")
    scores, hits = scores[order], hits[order]
    sizes = SMALLEST_BIN * BIN_GROWTH ** np.arange(50)
    starts = np.concatenate([[0], (ends := np.cumsum(sizes).astype(int))[ends < len(scores) - SMALLEST_BIN]])
    counts = np.diff(starts, append=len(scores))
    knots, found = (np.add.reduceat(values, starts)[::-1] for values in (scores, hits))
    # Half a miss in each bin keeps a few lucky boxes from claiming certainty.
    values = isotonic_regression(found / (counts[::-1] + 0.5), weights=counts[::-1]).x
    values = values * np.linspace(0.99, 1, len(values))  # so that no two scores tie
    knots = np.maximum.accumulate(np.hstack([scores[-1], knots / counts[::-1], scores[0]]))
    curve = Calibration(tuple(knots.tolist()), (0.0, *values.tolist(), float(values[-1] + (1 - values[-1]) / 4)))
    objects = sum(float(example.trust.sum()) for example in examples)
    best = np.argmax(np.cumsum(hits) / (objects + np.arange(1, len(hits) + 1)))  # by F1
    cascade.calibration = replace(curve, cut=float(curve(scores[best])))
    return cascade


def _outcomes(cascade: Cascade, example: Example) -> Floats:
    """Return the scores of an image's distinct boxes, and the weight of the object that each finds."""
    proposals = cascade.propose(example.image(), FIND_BUDGET, id=example.id)
    objects = cascade.distinct(replace(proposals, columns={"raw": proposals.scores}))
    trust = np.append(example.trust, 0)[best_matches(objects.boxes, example.boxes)[1]]
    hits = trust * hits_of(objects.boxes, example.boxes)
    return np.array([objects.columns["raw"], hits], np.float64)
