"""The shipped models."""

import json

import numpy as np
import pytest
import skimage.data

import cascadekit
from cascadekit.assembly.model_file import read
from cascadekit.assembly.models import model_path
from cascadekit.datasets import read_dataset
from cascadekit_plugins.sources.prior import BINS
from tests.benchmarks import robustness

MODELS = ("default", "fast", "label-free", "paper", "deep")
FIELDS = ("aquarium", "indoor", "nuclei", "orchard", "thermal")


@pytest.mark.parametrize("name", [*MODELS, "sam"])
def test_a_model_is_its_config(name):
    assert read(model_path(name))[0].cascade == json.loads(
        json.dumps(cascadekit.describe_cascade(cascadekit.from_config(name)))
    )


def test_the_weights_are_small():
    assert sum(model_path(name).stat().st_size for name in (*MODELS, "sam")) < 40e6


def test_sam_holds_the_shipped_deep():
    inside, own = (read(model_path(name))[1] for name in ("sam", "deep"))
    for name, array in own.items():
        np.testing.assert_array_equal(inside[f"sources/0/{name}"], array)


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


def recall(cascade, examples):
    evaluation = cascadekit.evaluate(cascade, examples)
    return np.array([evaluation.average_recall(100), evaluation.average_recall(1000)])


# Each floor is 0.01 under the measured AR@100 and AR@1000. `step` keeps the test to a part of the images.
@pytest.mark.parametrize(
    ("name", "dataset", "step", "floors"),
    [
        ("default", "voc2007", 3, (0.505, 0.641)),
        ("default", "coco", 1, (0.350, 0.494)),
        ("default", "fields", 3, (0.387, 0.533)),
        ("fast", "voc2007", 3, (0.454, 0.586)),
        ("fast", "fields", 3, (0.347, 0.477)),
        ("label-free", "voc2007", 3, (0.304, 0.469)),
        ("paper", "voc2007", 3, (0.173, 0.334)),
        ("deep", "voc2007", 15, (0.653, 0.761)),
        ("deep", "fields", 12, (0.528, 0.659)),
    ],
)
def test_recall(data, name, dataset, step, floors):
    folders = [f"field/{field}/test" for field in FIELDS] if dataset == "fields" else [dataset]
    sets = [read_dataset(data / folder, "val" if dataset == "voc2007" else None)[::step] for folder in folders]
    cascade = cascadekit.load(name)
    measured = np.mean([recall(cascade, examples) for examples in sets], axis=0)
    assert (measured >= floors).all(), measured


@pytest.mark.parametrize("name", ["default", "fast", "deep"])
def test_find_counts_the_coins_and_finds_nothing_in_a_sky_or_a_flat_image(name):
    cascade = cascadekit.load(name)
    assert 22 <= len(cascade.find(skimage.data.coins())) <= 26
    assert not len(cascade.find(skimage.data.rocket()[:110, 100:280]))
    for level in (0, 128, 255):
        assert not len(cascade.find(np.full((300, 400), level, np.uint8)))


@pytest.mark.parametrize("name", ["default", "fast"])
def test_the_best_boxes_are_steady(name, photo):
    cascade, pictures = cascadekit.load(name), [(photo, None), (skimage.data.coffee(), None)]
    assert robustness.kept(cascade, pictures, robustness.shifted, 200) >= 90
    assert robustness.kept(cascade, pictures, robustness.bit_flipped, 100) >= 95


def test_dark_hazy_and_grey_copies_keep_their_recall(data):
    cascade = cascadekit.load()
    pictures = [(example.image(), example.boxes) for example in read_dataset(data / "voc2007", "val")[::8]]
    plain = robustness.recalls(cascade, pictures)["ar@100"]
    for change in map(robustness.CHANGES.get, ("dark", "hazy", "grey")):
        assert robustness.recalls(cascade, [change(*picture) for picture in pictures])["ar@100"] > plain - 0.03


def test_the_shipped_prior_has_the_statistics_of_the_authors():
    sizes, centres = cascadekit.load("paper").sources[1].state["sizes"], (np.arange(BINS) + 0.5) / BINS
    assert sizes.sum(axis=0) @ centres == pytest.approx(0.293, abs=0.002)
    assert sizes.sum(axis=1) @ centres == pytest.approx(0.383, abs=0.002)
    assert sizes[:10, :10].sum() == pytest.approx(0.141, abs=0.002)
