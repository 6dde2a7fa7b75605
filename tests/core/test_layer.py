import numpy as np
import pytest

from cascadekit import ConfigError, Layer, Scene
from tests.toys import EveryOther, Scatter, Shift, Sum, area, serial


@pytest.fixture
def scene(photo):
    return Scene(photo)


def survivors(layer, scene, top=None):
    return layer.apply(scene, Scatter(10).generate(scene), top).columns["serial"].tolist()


def test_the_highest_scores_go_on_within_budget_and_top(scene):
    layer = Layer([serial], Sum(), budget=3)
    assert survivors(layer, scene) == survivors(layer, scene, top=5) == [10, 9, 8]
    assert survivors(layer, scene, top=2) == [10, 9]


def test_selectors_chain_and_only_the_last_gets_the_budget(scene):
    assert survivors(Layer([serial], Sum(), [EveryOther(), EveryOther()], budget=2), scene) == [10, 6]


def test_without_a_ranker_earlier_scores_or_the_order_count(scene):
    assert survivors(Layer(budget=2), scene) == [1, 2]
    scored = Scatter(3).generate(scene).with_columns(score=np.float32([1, 3, 2]))
    assert Layer().apply(scene, scored).columns["serial"].tolist() == [2, 3, 1]


def test_a_refiner_moves_boxes_and_keeps_their_columns(scene):
    windows = Scatter(10).generate(scene)
    moved = Layer([serial], Sum(), refiner=Shift(-1)).apply(scene, windows)
    np.testing.assert_allclose(moved.boxes[::-1, 2:], windows.boxes[:, 2:] - 1)
    assert moved.columns["score"].tolist() == moved.columns["serial"].tolist()


def test_features_are_joined_in_order(scene):
    windows = Scatter(10).generate(scene)
    columns = Layer([serial, lambda scene, windows: windows.boxes], Sum()).columns(scene, windows)
    np.testing.assert_array_equal(columns, np.column_stack([np.arange(1, 11), windows.boxes]))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"features": [area]}, "needs a ranker"), ({"ranker": Sum()}, "one feature"), ({"budget": 0}, "budget")],
)
def test_a_senseless_layer_is_refused(arguments, cause):
    with pytest.raises(ConfigError, match=cause):
        Layer(**arguments)
