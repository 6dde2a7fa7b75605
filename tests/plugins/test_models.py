"""The shipped models."""

import numpy as np
import pytest

import cascadekit
from cascadekit.assembly.models import model_path
from cascadekit.datasets import read_dataset
from cascadekit_plugins.sources.prior import BINS

MODELS = ("default", "fast", "label-free", "paper", "deep")
VOC_CLASSES_IN_COCO = [
    *("airplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "couch", "cow", "dining table"),
    *("dog", "horse", "motorcycle", "person", "potted plant", "sheep", "train", "tv"),
]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_its_config(name):
    described = cascadekit.describe_cascade
    assert described(cascadekit.load(name)) == described(cascadekit.from_config(name))


def test_the_weights_are_small():
    sizes = {name: model_path(name).stat().st_size for name in MODELS}
    assert sizes.pop("deep") < 15e6
    assert sum(sizes.values()) < 10e6


def test_nothing_in_label_free_can_learn():
    assert not [part for _, _, part in cascadekit.load("label-free").components() if hasattr(part, "fit")]


@pytest.mark.parametrize("name", MODELS)
def test_proposals_are_ordered_inside_the_image_and_prefixes(name, photo):
    cascade = cascadekit.load(name)
    many, few = cascade.propose(photo), cascade.propose(photo, top=37)
    assert many.boxes.shape == (1000, 4)
    assert many.boxes.dtype == many.scores.dtype == np.float32
    assert (np.diff(many.scores) <= 0).all()
    assert (many.boxes[:, :2] >= 0).all()
    assert (many.boxes[:, 2:] > many.boxes[:, :2]).all()
    assert (many.boxes[:, 2:] <= photo.shape[1::-1]).all()
    np.testing.assert_array_equal(few.boxes, many.boxes[:37])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2), (40, 40)])
def test_tiny_and_thin_images_give_valid_boxes(name, shape):
    boxes = cascadekit.load(name).propose(np.random.default_rng(0).random(shape)).boxes
    assert ((boxes[:, :2] >= 0) & (boxes[:, :2] < boxes[:, 2:]) & (boxes[:, 2:] <= shape[::-1])).all()


# The floors are the models' targets. On voc2007, `deep` is kept to a third of the images, with floors for that third.
@pytest.mark.parametrize(
    ("name", "dataset", "step", "floors"),
    [
        ("default", "voc2007", 1, (0.45, 0.62)),
        ("default", "coco", 1, (0.23, 0.40)),
        ("fast", "voc2007", 1, (0.33, 0.48)),
        ("label-free", "voc2007", 1, (0.31, 0.48)),
        ("paper", "voc2007", 1, (0.21, 0.375)),
        ("deep", "voc2007", 3, (0.58, 0.70)),
        ("deep", "coco", 1, (0.29, 0.45)),
    ],
)
def test_recall(data, name, dataset, step, floors):
    examples = read_dataset(data / dataset, "val" if dataset == "voc2007" else None)[::step]
    evaluation = cascadekit.evaluate(cascadekit.load(name), examples)
    assert evaluation.average_recall(100) >= floors[0]
    assert evaluation.average_recall(1000) >= floors[1]


def test_deep_finds_more_of_the_classes_outside_voc_than_a_model_without_labels(data):
    examples = read_dataset(data / "coco")[::2]
    deep, unbiased = (cascadekit.evaluate(cascadekit.load(name), examples) for name in ("deep", "label-free"))
    is_other = ~np.isin(deep.objects.labels, VOC_CLASSES_IN_COCO)
    assert deep.average_recall(100, is_other) > unbiased.average_recall(100, is_other) + 0.02


def test_the_shipped_prior_has_the_statistics_of_the_authors():
    sizes, centres = cascadekit.load("paper").sources[1].state["sizes"], (np.arange(BINS) + 0.5) / BINS
    assert sizes.sum(axis=0) @ centres == pytest.approx(0.293, abs=0.002)
    assert sizes.sum(axis=1) @ centres == pytest.approx(0.383, abs=0.002)
    assert sizes[:10, :10].sum() == pytest.approx(0.141, abs=0.002)
