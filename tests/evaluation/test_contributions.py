import numpy as np
import pytest

from cascadekit import Cascade, Layer, evaluate, evaluate_proposals
from cascadekit.boxes import best_matches
from cascadekit.testing import sample_examples
from cascadekit_plugins.rankers.linear import Linear
from tests.toys import Scatter


def corners(scene, windows):
    return windows.boxes[:, :2]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return sample_examples(tmp_path_factory.mktemp("images"), 8)


@pytest.mark.parametrize("ranker", [Linear((0, 0, 2)), lambda columns: np.tanh(columns[:, 2])])
@pytest.mark.parametrize("later", [[], [Layer()]])
def test_only_the_feature_that_the_ranker_uses_contributes(examples, ranker, later):
    def oracle(scene, windows):
        return best_matches(windows.boxes, examples[int(scene.id)].boxes)[0]

    cascade = Cascade([Scatter(800)], [Layer([corners, oracle], ranker), *later])
    unused, used = evaluate(cascade, examples, top=20).contributions()
    assert (unused.feature, unused.columns, unused.ar_lost) == ("corners", 2, (0, 0, 0))
    assert 0 < used.ar_lost.low < used.ar_lost.value < used.ar_lost.high
    assert (used.layer, used.count, used.images) == (1, 20, 8)
    assert [unused.weights, used.weights] == ([[0, 0], [2]] if isinstance(ranker, Linear) else [None, None])


def test_boxes_from_elsewhere_have_no_features(examples):
    assert evaluate_proposals({"0": examples[0].boxes}, examples).contributions() == []
