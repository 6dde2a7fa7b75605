"""Files of each released format version. They must keep opening, so never write them again."""

from pathlib import Path

import numpy as np

import cascadekit
from cascadekit.formats import read_proposals

STORED = Path(__file__).with_name("stored")
BOXES, SCORES = [[0, 0, 60, 40], [20, 0, 60, 40]], [0.017799, -0.205465]


def test_a_model_of_version_1():
    proposals = cascadekit.load(STORED / "model-1.safetensors").propose(np.zeros((40, 60), np.uint8), top=2)
    assert proposals.boxes.tolist() == BOXES
    np.testing.assert_allclose(proposals.scores, SCORES, atol=1e-5)


def test_native_proposals_of_version_1():
    proposals = read_proposals(STORED / "native-1.proposals")["blank"]
    assert (proposals.boxes.tolist(), proposals.size) == (BOXES, (60, 40))
    np.testing.assert_allclose(proposals.scores, SCORES, atol=1e-5)


def test_native_proposals_of_version_2():
    objects = read_proposals(STORED / "native-2.proposals")["shapes"]
    assert (objects.boxes.tolist(), objects.size) == ([[8, 16, 40, 48], [64, 8, 96, 72]], (120, 80))
    np.testing.assert_allclose([objects.scores, objects.columns["probability"]], [[1, 0.8]] * 2)
    assert objects.columns["corner"].tolist() == [[8, 16], [64, 8]]
    assert objects.masks.areas().tolist() == [768, 2048]
    assert objects.masks[0][[20, 20, 40], [10, 30, 30]].tolist() == [True, False, True]
