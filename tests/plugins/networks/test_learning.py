"""Trains a small cascade like `default` on painted rectangles."""

import numpy as np
import pytest
from PIL import Image

import cascadekit
from cascadekit.evaluation import evaluate
from cascadekit_plugins.networks import fitting
from cascadekit_plugins.networks.views import View, flipped, mosaic, random_view


def painted(rng):
    pixels = rng.integers(0, 60, (96, 128, 3), np.uint8)
    width, height = rng.integers(24, 60, 2)
    left, top = rng.integers(0, (128 - width, 96 - height))
    pixels[top : top + height, left : left + width] = rng.integers(180, 256, 3)
    return View(pixels, np.array([[left, top, left + width, top + height]], np.float32), np.ones(1, np.float32))


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder, rng, made = tmp_path_factory.mktemp("painted"), np.random.default_rng(0), []
    for index in range(60):
        view = painted(rng)
        Image.fromarray(view.pixels).save(folder / f"{index}.png")
        made.append(cascadekit.Example(index, folder / f"{index}.png", view.size, view.boxes))
    return made


def network_cascade(epochs):
    return cascadekit.build_cascade(
        {
            "analyses": {"network": {"side": 112, "width": 16, "head_width": 32, "epochs": epochs}},
            "sources": {"anchors": {"count": 200}},
            "layers": [{"features": ["head"], "ranker": "mlp", "refiner": "mlp", "selectors": ["coverage"]}],
        }
    )


def test_a_network_learns_to_find_objects_in_new_images(examples):
    trained = cascadekit.train(network_cascade(25), examples[:48])
    assert evaluate(trained, examples[48:], top=3).metrics()["ar@100"] > 0.6


def test_an_interrupted_training_goes_on_and_ends_the_same(examples, tmp_path, monkeypatch):
    cascade = network_cascade(3)
    cascade.layers = [cascadekit.Layer()]
    whole = cascadekit.train(cascade, examples[:12])
    step, taken = fitting.Descent.step, []

    def interrupted_once(self, loss, index):
        taken.append(index)
        if taken == [0, 1, 2]:
            raise KeyboardInterrupt
        step(self, loss, index)

    monkeypatch.setattr(fitting.Descent, "step", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        cascadekit.train(cascade, examples[:12], workspace=tmp_path)
    resumed = cascadekit.train(cascade, examples[:12], workspace=tmp_path)
    assert taken == [0, 1, 2, 2]
    for name, weights in whole.analyses["network"].state.items():
        np.testing.assert_array_equal(resumed.analyses["network"].state[name], weights)


def test_images_without_objects_can_be_among_the_training_images(examples):
    empty = [cascadekit.Example(example.id, example.path, example.size) for example in examples[1:26]]
    trained = cascadekit.train(network_cascade(1), [examples[0], *empty])
    assert len(trained.propose(examples[0].path, top=10)) == 10


def test_perceptrons_learn_to_move_and_rank_blind_windows(examples):
    def recall(**learners):
        layer = {"features": ["pooled", "geometry"], "ranker": "mlp", "selectors": ["coverage"], **learners}
        cascade = cascadekit.build_cascade({"sources": {"uniform": {"count": 300}}, "layers": [layer]})
        return evaluate(cascadekit.train(cascade, examples[:48]), examples[48:], top=3).metrics()["ar@100"]

    ranked = recall()
    assert ranked > 0.1
    assert recall(refiner="mlp") > ranked + 0.15


@pytest.mark.parametrize("seed", range(5))
def test_boxes_follow_their_objects_through_every_view(seed):
    rng = np.random.default_rng(seed)
    view = flipped(painted(rng))
    for changed in (random_view(view, (160, 128), rng), mosaic([view] * 4, (160, 128), rng)):
        for left, top, right, bottom in np.rint(changed.boxes).astype(int):
            assert changed.pixels[top + 1 : bottom - 1, left + 1 : right - 1].mean(axis=2).min() > 90
