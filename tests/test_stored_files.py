"""Files of each released format version. They must keep opening, so never write them again."""

from pathlib import Path

import cv2
import numpy as np
import pytest

import cascadekit
from cascadekit.formats import read_proposals
from cascadekit.testing import sample_examples, sample_images
from tests.toys import toys_registered

STORED = Path(__file__).with_name("stored")
BOXES, SCORES = [[0, 0, 60, 40], [20, 0, 60, 40]], [0.017799, -0.205465]


def test_a_model_of_version_1():
    proposals = cascadekit.load(STORED / "model-1.safetensors").propose(np.zeros((40, 60), np.uint8), top=2)
    assert proposals.boxes.tolist() == BOXES
    np.testing.assert_allclose(proposals.scores, SCORES, atol=1e-5)


class Colours:
    def compute(self, scene):
        return cv2.resize(scene.image, (6, 5), interpolation=cv2.INTER_AREA).astype(np.float32) / 128 - 1


@pytest.mark.parametrize("name", ["network-1", "backbone-1"])
def test_a_network_of_version_1_gives_its_boxes_and_can_be_saved_and_tuned(name, tmp_path):
    with toys_registered() as registry:
        registry.add("analysis", "toy-colours", Colours)
        cascadekit.save(cascadekit.load(STORED / f"{name}.safetensors"), tmp_path / "again")
        cascade = cascadekit.load(tmp_path / "again", tune_epochs=8)
    cascade.layers[0].selectors = []
    proposals, stored = cascade.propose(sample_images()["wide"], top=12), np.loadtxt(STORED / f"{name}.txt")
    differences = np.abs(stored[:, None] - np.column_stack([proposals.boxes, proposals.scores])).max(axis=2)
    assert differences.min(axis=1).max() < 0.1
    cascade.layers = [cascadekit.Layer()]
    assert len(cascadekit.train(cascade, sample_examples(tmp_path, 4)).propose(sample_images()["wide"], top=12)) == 12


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
