"""Trains on pictures of two bright rectangles, of which one is labelled."""

from dataclasses import dataclass

import cv2
import numpy as np
import pytest
from PIL import Image

import cascadekit
from cascadekit import ConfigError, TrainingImage, TrainingSet
from cascadekit.boxes import overlaps
from cascadekit_plugins.analyses.network import Network
from cascadekit_plugins.networks import fitting
from cascadekit_plugins.networks.discovery import Discovery, likeliest
from cascadekit_plugins.networks.view_store import ViewStore
from cascadekit_plugins.sources.anchors import Anchors


@dataclass(frozen=True)
class Colours:
    def compute(self, scene):
        return cv2.resize(scene.image, (16, 12), interpolation=cv2.INTER_AREA) / np.float32(64) - 2


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """The examples, and the box that each one's labels leave out."""
    folder, rng, examples, unlabelled = tmp_path_factory.mktemp("pairs"), np.random.default_rng(0), [], []
    for index in range(36):
        pixels, boxes = rng.integers(0, 60, (96, 128, 3), np.uint8), []
        for start in rng.permutation([0, 64]):
            width, height = rng.integers(28, 52, 2)
            left, top = rng.integers((start, 0), (start + 62 - width, 96 - height))
            pixels[top : top + height, left : left + width] = rng.integers(180, 256, 3)
            boxes.append(np.array([[left, top, left + width, top + height]], np.float32))
        Image.fromarray(pixels).save(folder / f"{index}.png")
        examples.append(cascadekit.Example(index, folder / f"{index}.png", (128, 96), boxes[0]))
        unlabelled.append(boxes[1])
    return examples, unlabelled


def cascade_with(discovery, epochs=1):
    network = Network(side=112, width=16, head_width=32, backbone="colours", discovery=discovery, epochs=epochs)
    return cascadekit.Cascade([Anchors(50)], [cascadekit.Layer()], {"colours": Colours(), "network": network})


def test_the_scout_finds_the_unlabelled_objects(pictures, monkeypatch):
    examples, unlabelled = pictures
    add, added = ViewStore.add_objects, []
    monkeypatch.setattr(ViewStore, "add_objects", lambda *given: (added.extend(given[1]), add(*given)))
    cascadekit.train(cascade_with(Discovery(objects=1.5, epochs=30)), examples)
    assert sum(map(len, added)) == 54
    assert np.mean([overlaps(*pair).max(initial=0) > 0.5 for pair in zip(unlabelled, added, strict=True)]) > 0.7
    assert max(overlaps(e.boxes, own).max(initial=0) for e, own in zip(examples, added, strict=True)) < 0.5


def test_added_boxes_follow_their_objects_into_mirrors_and_mosaics(pictures, tmp_path):
    examples, unlabelled = (part[:6] for part in pictures)
    cascade = cascade_with(None)
    store = ViewStore(TrainingSet([TrainingImage(e, cascade) for e in examples], 0, tmp_path, 1), 256, "colours")
    store.add_objects(unlabelled, 0.25)
    for kind in ("plain", "mirror", "mosaic"):
        view = store.read(kind, 3)
        assert set(view.trust) == {1, 0.25}
        for (left, top, right, bottom), _ in zip(np.rint(view.boxes).astype(int), view.trust, strict=True):
            assert view.pixels[top + 2 : bottom - 2, left + 2 : right - 2].mean(axis=2).min() > 90


@pytest.mark.parametrize("discovery", [None, Discovery(epochs=2)])
@pytest.mark.parametrize("stop", [2, 4])
def test_an_interrupted_training_ends_the_same(pictures, discovery, stop, tmp_path, monkeypatch):
    cascade, examples = cascade_with(discovery, epochs=4), pictures[0][:8]
    whole, step, taken = cascadekit.train(cascade, examples), fitting.Descent.step, []

    def interrupted_once(self, loss, index):
        taken.append(index)
        if len(taken) == stop:
            raise KeyboardInterrupt
        step(self, loss, index)

    monkeypatch.setattr(fitting.Descent, "step", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        cascadekit.train(cascade, examples, workspace=tmp_path)
    resumed = cascadekit.train(cascade, examples, workspace=tmp_path)
    assert len(taken) == (7 if discovery else 5)  # only the interrupted step is taken again
    np.testing.assert_equal(resumed.analyses["network"].state, whole.analyses["network"].state)
    assert len(resumed.propose(examples[0].path)) == 50


def test_images_with_likelier_boxes_get_more_of_them():
    boxes = np.zeros((3, 4), np.float32)
    found = [(boxes, np.array([0.9, 0.8, 0.7])), (boxes, np.array([0.75, 0.1, 0.1])), (boxes[:0], np.array([]))]
    assert [len(own) for own in likeliest(found, 1)] == [2, 1, 0]
    assert [len(own) for own in likeliest(found, 0.01)] == [0, 0, 0]


def test_discovery_needs_a_backbone():
    with pytest.raises(ConfigError, match="backbone"):
        Network(discovery=Discovery())
