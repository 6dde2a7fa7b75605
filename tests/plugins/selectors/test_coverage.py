import numpy as np
import pytest

from cascadekit import Scene, Windows
from cascadekit.boxes import overlaps
from cascadekit_plugins.selectors.coverage import Coverage

SCENE = Scene(np.zeros((100, 100, 3), np.uint8))


def slow_coverage(boxes, scores, selector, budget):
    table, chances = overlaps(boxes, boxes), np.exp(selector.sharpness * scores)
    covered, chosen, gains = np.full(len(boxes), selector.least_overlap), [], []
    for _ in range(budget):
        gain = np.maximum(table - covered, 0) @ chances
        chosen.append(gain.argmax())
        gains.append(gain.max())
        covered = np.maximum(covered, table[chosen[-1]])
    return chosen, gains


@pytest.mark.parametrize("selector", [Coverage(), Coverage(sharpness=0.5, least_overlap=0.7)])
@pytest.mark.parametrize("seed", range(3))
def test_each_window_adds_the_most_expected_recall(selector, seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 30, (300, 2))
    boxes = np.hstack([corners, corners + rng.uniform(10, 70, (300, 2))]).astype(np.float32)
    scores = rng.standard_normal(300, np.float32)
    rows, gains = selector.select(SCENE, Windows(boxes), scores, 80)
    expected_rows, expected_gains = slow_coverage(boxes, scores, selector, 80)
    assert rows.tolist() == expected_rows
    np.testing.assert_allclose(gains, expected_gains, rtol=1e-3)


def test_agreement_beats_a_lone_higher_score_and_copies_are_dropped():
    boxes = np.array([[60, 60, 90, 90], *[[0, 0, 30, 30]] * 3], np.float32)
    rows, _ = Coverage().select(SCENE, Windows(boxes), np.array([0.5, 0, 0, 0], np.float32), 4)
    assert boxes[rows].tolist() == [[0, 0, 30, 30], [60, 60, 90, 90]]


def test_only_the_pool_takes_part():
    boxes = np.array([[index, 0, index + 1, 1] for index in range(10)], np.float32)
    rows, _ = Coverage(pool=3).select(SCENE, Windows(boxes), np.arange(10, dtype=np.float32), 10)
    assert rows.tolist() == [9, 8, 7]


def test_a_favoured_column_raises_its_windows():
    windows = Windows(np.array([[0, 0, 9, 9], [20, 20, 29, 29]], np.float32), {"votes": np.array([0, 1], np.float32)})
    rows, _ = Coverage(favour={"votes": 2}).select(SCENE, windows, np.array([1, 0], np.float32), 2)
    assert rows.tolist() == [1, 0]


def test_extreme_weights_give_a_finite_order():
    boxes = np.array([[index, 0, index + 1, 1] for index in range(4)], np.float32)
    windows = Windows(boxes, {"votes": np.float32([3e38, -3e38, 1, 2e38])})
    rows, gains = Coverage(sharpness=100, favour={"votes": 100}).select(SCENE, windows, np.float32([0, 1, 2, -3e38]), 4)
    assert rows[0] == 0
    assert np.isfinite(gains).all()
