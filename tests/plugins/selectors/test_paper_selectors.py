from itertools import product

import numpy as np
import pytest

from cascadekit import Scene, Windows
from cascadekit.boxes import overlaps
from cascadekit_plugins.selectors.greedy import Greedy
from cascadekit_plugins.selectors.proportional import Proportional
from cascadekit_plugins.selectors.voxel import Voxel
from cascadekit_plugins.sources.uniform import Uniform

SCENE = Scene(np.zeros((90, 120, 3), np.uint8))
WINDOWS = Uniform(1500, min_side=1).generate(SCENE)
SCORES = np.random.default_rng(0).normal(size=len(WINDOWS)).round(2).astype(np.float32)  # with ties
ORDER = np.argsort(-SCORES, kind="stable").tolist()


@pytest.mark.parametrize("threshold", [0, 0.5, 0.75])
def test_greedy(threshold):
    table, kept = overlaps(WINDOWS.boxes, WINDOWS.boxes), []
    for row in ORDER:
        if not (table[row, kept] > threshold).any():
            kept.append(row)
    assert Greedy(threshold).select(SCENE, WINDOWS, SCORES, 400)[0].tolist() == kept[:400]


@pytest.mark.parametrize(("rule", "count"), list(product(["best", "maxima"], [60, 500, 1450])))
def test_voxel(rule, count):
    selector, collected = Voxel(count, rule), []
    pixels = WINDOWS.boxes.astype(int) + np.array([1, 1, 0, 0])
    for bins in selector.levels:
        voxels, best = -(-bins * pixels // [120, 90, 120, 90]), {}
        for row in ORDER:
            best.setdefault(tuple(voxels[row]), row)
        for voxel, row in best.items():
            beside = [best.get(tuple(voxel + sign * step)) for sign in (1, -1) for step in np.eye(4, dtype=int)]
            if rule == "best" or all(other is None or SCORES[row] > SCORES[other] for other in beside):
                collected.append(row)
    expected = set(list(dict.fromkeys(collected + ORDER))[:count])
    assert selector.select(SCENE, WINDOWS, SCORES, 2000)[0].tolist() == [row for row in ORDER if row in expected]


def test_proportional_follows_the_scores():
    scores = np.tile(np.float32([0, 1, 3]), 50_000)
    rows, _ = Proportional().select(SCENE, Windows(np.zeros((len(scores), 4), np.float32)), scores, 2000)
    np.testing.assert_allclose(np.bincount(rows % 3) / 2000, [0, 0.25, 0.75], atol=0.03)
