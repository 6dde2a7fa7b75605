"""Trains a small cascade like `default` on painted rectangles."""

import copy
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import cascadekit
from cascadekit.assembly.models import fingerprint
from cascadekit.boxes import overlaps
from cascadekit.evaluation import evaluate
from cascadekit_plugins.analyses import network
from cascadekit_plugins.networks.shifts import shifted
from cascadekit_plugins.networks.training import trainer
from tests.plugins.networks.painting import painted


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder, rng, made = tmp_path_factory.mktemp("painted"), np.random.default_rng(0), []
    for index in range(60):
        view = painted(rng)
        Image.fromarray(view.pixels).save(folder / f"{index}.png")
        made.append(cascadekit.Example(index, folder / f"{index}.png", view.size, view.boxes))
    return made


def network_cascade(epochs, **more):
    return cascadekit.build_cascade(
        {
            "analyses": {"network": {"side": 112, "width": 16, "head_width": 32, "epochs": epochs, **more}},
            "sources": {"anchors": {"count": 200}},
            "layers": [{"features": ["head"], "ranker": "mlp", "refiner": "mlp", "selectors": ["coverage"]}],
        }
    )


@pytest.fixture(scope="module")
def trained(examples):
    return cascadekit.train(network_cascade(25), examples[:48])


def recall(cascade, examples):
    return evaluate(cascade, examples, top=3).average_recall(3)


def test_a_network_learns_to_find_objects_in_new_images(trained, examples):
    assert recall(trained, examples[48:]) > 0.6
    assert [len(trained.find(example.path)) for example in examples[48:]].count(1) >= 10


def test_int8_agrees_with_float32_and_a_batch_with_its_images(trained, examples):
    exact = copy.deepcopy(trained)
    exact.analyses["network"].precision = "float32"
    assert recall(trained, examples[48:]) == pytest.approx(recall(exact, examples[48:]), abs=0.06)
    images = [example.image() for example in examples[48:52]] + [examples[0].image()[:, :60]]
    for image, together in zip(images, trained.propose_many(images, batch_size=5), strict=True):
        np.testing.assert_allclose(together.boxes[0], trained.propose(image).boxes[0], atol=0.01)


def test_fine_tuning_starts_from_the_weights_and_reports_its_gain(trained, examples, caplog):
    halves = [replace(example, boxes=example.boxes + np.float32([10, 0, 0, 0])) for example in examples]
    start = copy.deepcopy(trained)
    start.analyses["network"].tune_epochs = 30
    assert recall(cascadekit.train(start, halves[:15]), halves[48:]) > recall(trained, halves[48:]) + 0.15
    assert re.search(r"on 3 held-back images: .* before, .* after", caplog.text)


def test_the_retained_share_of_the_old_weights_is_averaged_in(trained, examples, tmp_path):
    def weights(retained):
        own = copy.deepcopy(trained.analyses["network"])
        own.tune_epochs, own.retained = 8, retained
        own.fit(cascadekit.TrainingSet([cascadekit.TrainingImage(e, trained) for e in examples[:4]], 0, tmp_path))
        return own.state["trunk/up8.weight"]

    old, new = trained.analyses["network"].state["trunk/up8.weight"], weights(0.0)
    assert np.abs(new - old).max() > 2e-3
    np.testing.assert_allclose(weights(0.75), 0.75 * old + 0.25 * new, atol=5e-4)


def test_a_pruned_network_is_smaller_and_as_good(trained, examples):
    start = copy.deepcopy(trained)
    start.analyses["network"].prune, start.analyses["network"].tune_epochs = 0.2, 10
    pruned = cascadekit.train(start, examples[:48])
    before, after = (sum(map(np.size, own.analyses["network"].state.values())) for own in (trained, pruned))
    assert after < 0.95 * before
    assert recall(pruned, examples[48:]) > recall(trained, examples[48:]) - 0.05


def test_a_mirrored_look_finds_and_corrects_boxes_in_the_scene_as_it_is(trained, examples):
    own = copy.deepcopy(trained.analyses["network"])
    own.zoom = 1.0, 1.1
    found, moved = [], []
    for example in examples[48:]:
        _, look, _ = own.compute(cascadekit.Scene(example.image())).looks
        assert look.is_mirrored
        found.append(overlaps(example.boxes, look.best_boxes(1)[0]))
        short, out = shifted(example.boxes, np.float32([[1, 0, 0, 0]])), np.zeros((1, 57), np.float32)
        look.judge(short, np.arange(1), out)
        moved.append(out[0, 1:5])
    assert np.mean(found) > 0.7
    left, *others = np.mean(moved, axis=0)
    assert left < -0.5 < min(others) <= max(others) < 0.5


def test_a_training_that_does_harm_leaves_the_weights(trained, examples, caplog, monkeypatch):
    monkeypatch.setattr(network, "TUNING_RATE", 3.0)
    start = replace(copy.deepcopy(trained), layers=[cascadekit.Layer()])
    start.analyses["network"].tune_epochs = 2
    assert fingerprint(replace(cascadekit.train(start, examples[:10]), calibration=None)) == fingerprint(
        replace(start, calibration=None)
    )
    assert "keeps the weights that it had" in caplog.text


def test_a_new_feature_refits_its_layer_alone(trained, examples):
    def noise(scene, windows):
        return scene.rng("noise").random(len(windows))

    (layer,) = trained.layers
    wider = replace(trained, layers=[replace(layer, features=[*layer.features, noise])])
    with pytest.raises(cascadekit.InputError, match="refit=False"):
        wider.propose(examples[0].path)
    refitted = cascadekit.train(wider, examples[:20], refit=False)
    assert recall(refitted, examples[48:]) > recall(trained, examples[48:]) - 0.08
    for name, array in trained.analyses["network"].state.items():
        np.testing.assert_array_equal(refitted.analyses["network"].state[name], array)


def test_a_trained_network_takes_a_backbone(trained, examples):
    class Brightness:
        def compute(self, scene):
            return scene.image[::8, ::8].astype(np.float32) / 255

    grown = replace(copy.deepcopy(trained.analyses["network"]), backbone="brightness", tune_epochs=2)
    grown.state = trained.analyses["network"].state
    cascade = replace(trained, analyses={"brightness": Brightness(), "network": grown})
    assert recall(cascadekit.train(cascade, examples[:48]), examples[48:]) > 0.5


def test_an_interrupted_training_resumes_and_ends_the_same(examples, tmp_path, monkeypatch):
    cascade = network_cascade(20, side=64, scenes=0.3, variety=0.5)
    cascade.layers = [cascadekit.Layer()]
    whole = cascadekit.train(cascade, examples[:12], jobs=1)
    step, taken = trainer.Optimiser.step, []

    def interrupted_once(self, gradients, index, spread):
        taken.append(index)
        if taken == list(range(14)):
            raise KeyboardInterrupt
        step(self, gradients, index, spread)

    monkeypatch.setattr(trainer.Optimiser, "step", interrupted_once)
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        cascadekit.train(cascade, examples[:12], workspace=tmp_path)
    resumed = cascadekit.train(cascade, examples[:12], workspace=tmp_path)
    assert taken[13:] == [13, 12, 13, 14]
    for name, weights in whole.analyses["network"].state.items():
        np.testing.assert_array_equal(resumed.analyses["network"].state[name], weights)


def test_images_without_objects_can_be_among_the_training_images(examples):
    empty = [cascadekit.Example(example.id, example.path, example.size) for example in examples[1:26]]
    trained = cascadekit.train(replace(network_cascade(1), layers=[cascadekit.Layer()]), [examples[0], *empty])
    assert len(trained.propose(examples[0].path, top=10)) == 10


def test_perceptrons_learn_to_move_and_rank_blind_windows(examples):
    def blind_recall(**learners):
        layer = {"features": ["pooled", "geometry"], "ranker": "mlp", "selectors": ["coverage"], **learners}
        cascade = cascadekit.build_cascade({"sources": {"uniform": {"count": 300}}, "layers": [layer]})
        return evaluate(cascadekit.train(cascade, examples[:48]), examples[48:], top=3).metrics()["ar@100"]

    ranked = blind_recall()
    assert ranked > 0.1
    assert blind_recall(refiner="mlp") > ranked + 0.15
