import numpy as np
import pytest

from cascadekit import ConfigError, Scene, Windows
from cascadekit_plugins.features.attached import Attached
from cascadekit_plugins.features.geometry import Geometry
from cascadekit_plugins.features.pooled import Pooled

BLANK = np.zeros((100, 200, 3), np.uint8)
WINDOWS = Windows(np.array([[0, 0, 100, 50], [100, 50, 200, 100]], np.float32), {"fill": np.array([0.25, 1], "f")})


class Halves:
    def compute(self, scene):
        return np.array([[[1.0], [3.0]]], np.float32)


def test_geometry():
    expected = [np.log(0.25), np.log(2) ** 2, 0.125, 2, 0, 0, 0.5, 0.5]
    np.testing.assert_allclose(Geometry().compute(Scene(BLANK), WINDOWS)[0], expected, rtol=1e-5)


def test_attached_columns_are_copied_and_a_missing_one_is_named():
    assert Attached(("fill",)).compute(Scene(BLANK), WINDOWS).tolist() == [[0.25], [1]]
    with pytest.raises(ConfigError, match=r"'votes'.*fill"):
        Attached(("votes",)).compute(Scene(BLANK), WINDOWS)


def test_any_shared_map_can_be_pooled():
    pooled = Pooled("halves", (0, 1)).compute(Scene(BLANK, analyses={"halves": Halves()}), WINDOWS)
    np.testing.assert_allclose(pooled, [[1], [3]])


def test_pooled_colour_does_not_grow_with_the_window():
    windows = Windows(np.array([[20, 20, 30, 30], [0, 0, 200, 100]], np.float32))
    small, large = Pooled(knots=(0, 1)).compute(Scene(BLANK + 200), windows)
    np.testing.assert_allclose(small, large, atol=1e-3)
    assert small[0] > 0.5


def test_knots_must_rise():
    with pytest.raises(ConfigError, match="rise"):
        Pooled(knots=(0, 1, 1))
