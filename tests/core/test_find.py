from dataclasses import replace

import numpy as np
import pytest

from cascadekit import Cascade, ConfigError, Layer, Windows
from cascadekit.core.curves import Calibration

IMAGE = np.zeros((100, 100), np.uint8)
BOXES = np.float32([[0, 0, 40, 40], [2, 2, 40, 40], [50, 50, 90, 90], [0, 60, 20, 80]])
CASCADE = Cascade([lambda scene: Windows(BOXES, {"score": np.float32([9, 8, 6, 1])})], [Layer()])


def test_objects_are_distinct_and_cut_by_confidence():
    cascade = replace(CASCADE, calibration=Calibration((0, 10), (0, 1), cut=0.3))
    objects = cascade.find(IMAGE)
    np.testing.assert_array_equal(objects.boxes, BOXES[[0, 2]])
    np.testing.assert_allclose(objects.scores, [0.9, 0.6])
    assert [len(cascade.find(IMAGE, confidence)) for confidence in (0, 0.7, 1)] == [3, 1, 0]
    np.testing.assert_allclose(cascade.propose(IMAGE).columns["probability"], [0.9, 0.8, 0.6, 0.1])


def test_a_model_without_calibration_says_so_once(caplog):
    cascade = replace(CASCADE)
    scores = [cascade.find(IMAGE).scores for _ in range(2)][0]  # noqa: RUF015
    assert len(scores) == 3
    assert 1 > scores[0] > scores[1] > scores[2] > 0
    assert caplog.text.count("--from") == 1


@pytest.mark.parametrize("confidence", [-0.1, 30, float("nan"), "high"])
def test_a_confidence_is_a_probability(confidence):
    with pytest.raises(ConfigError, match="from 0 to 1"):
        CASCADE.find(IMAGE, confidence)
