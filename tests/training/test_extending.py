"""Building on a fitted model."""

from dataclasses import replace

import numpy as np
import pytest

import cascadekit
from cascadekit import Cascade, ConfigError, Layer, Windows, evaluate, train
from cascadekit.boxes import areas
from cascadekit.testing import sample_examples
from cascadekit_plugins.features.head import Head
from tests.toys import LeastSquares, Scatter, Vividness, area, toy_cascade


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return sample_examples(tmp_path_factory.mktemp("images"), 30)


def noise(scene, windows):
    return scene.rng("noise").random(len(windows))


def test_an_uninformative_layer_keeps_the_order_of_its_model(examples):
    model = cascadekit.load("label-free")
    mine = train(Cascade([model], [Layer([noise, area], LeastSquares())]), examples[:20])
    before, after = (evaluate(cascade, examples[20:]).average_recall(10) for cascade in (model, mine))
    assert after >= before - 0.01
    unblended = replace(mine, layers=[replace(mine.layers[0], blend=None)])
    assert evaluate(unblended, examples[20:]).average_recall(10) < before - 0.3


def test_an_informative_layer_overrules_a_blind_order(examples):
    blind = Cascade([Scatter(400)], [Layer()])
    mine = train(Cascade([blind], [Layer([Vividness(), area], LeastSquares())]), examples[:20])
    before, after = (evaluate(cascade, examples[20:]).average_recall(20) for cascade in (blind, mine))
    assert after > before + 0.05


def test_plain_functions_serve_as_source_and_ranker():
    def squares(scene):
        return [[0, 0, side, side] for side in (5, 20, 10)]

    cascade = Cascade([squares], [Layer([area], lambda columns: columns[:, 0])])
    assert areas(cascade.propose(np.zeros((30, 30))).boxes).tolist() == [400, 100, 25]


def test_a_window_without_a_score_comes_after_those_with_one():
    def detector(scene):
        return Windows(np.float32([[0, 0, 9, 9]]), {"score": np.float32([-0.1])})

    cascade = Cascade([lambda scene: [[0, 0, 2, 2], [0, 0, 3, 3]], detector], [Layer()])
    assert cascade.propose(np.zeros((30, 30))).boxes[:, 2].tolist() == [9, 2, 3]


@pytest.mark.parametrize(
    ("build", "advice"),
    [
        (lambda: Cascade([toy_cascade()], [Layer()]), "train it first"),
        (lambda: Cascade([Scatter()], [toy_cascade()]), "goes among the sources"),
        (lambda: Cascade([area], [Layer()]), r"must take \(scene\)"),
        (lambda: Layer([area], area), r"must take \(columns\)"),
        (lambda: Cascade([Scatter()], [Layer([Head()], LeastSquares())]), "pass analyses="),
    ],
)
def test_what_cannot_work_is_refused_when_it_is_built(build, advice):
    with pytest.raises(ConfigError, match=advice):
        build()


def test_training_calibrates_a_model_that_learns_nothing_else(examples):
    model = train(cascadekit.load("label-free"), examples[:20])
    found = [(model.find(example.path), example) for example in examples[20:]]
    assert sum(len(objects) for objects, _ in found) < 40
    assert evaluate_found(found) > 0.6


def evaluate_found(found):
    proposals = {example.id: objects for objects, example in found}
    return cascadekit.evaluate_proposals(proposals, [example for _, example in found]).average_recall()
