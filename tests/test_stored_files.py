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
