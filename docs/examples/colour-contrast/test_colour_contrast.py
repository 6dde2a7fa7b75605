import numpy as np
import pytest
from colour_contrast import ColourContrast

from cascadekit import Scene, Windows
from cascadekit.testing import conformance_checks


@pytest.mark.parametrize("check", conformance_checks("feature", ColourContrast()), ids=str)
def test_conforms(check):
    check()


def test_the_window_on_a_patch_stands_out():
    image = np.zeros((60, 80, 3), np.uint8)
    image[20:40, 10:50] = 255, 0, 0
    windows = Windows(np.float32([[10, 20, 50, 40], [5, 10, 60, 50], [60, 0, 80, 10]]))
    exact, loose, elsewhere = ColourContrast().compute(Scene(image), windows)
    assert exact > loose > elsewhere == 0
