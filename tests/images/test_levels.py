import numpy as np
import pytest

from cascadekit.images.levels import levels, stretched


@pytest.mark.parametrize("spoil", [lambda pixels: pixels // 8, lambda pixels: pixels // 4 + 170], ids=["dark", "hazy"])
def test_contrast_comes_back_whatever_one_hot_pixel_holds(photo, spoil):
    poor = spoil(photo)
    poor[0, 0] = 255
    assert stretched(poor, levels(poor, 10)).std() == pytest.approx(photo.std(), rel=0.1)


def test_the_gain_is_bounded_and_a_full_image_is_left_alone(photo):
    assert np.ptp(stretched(photo // 64, levels(photo // 64, 10))) == 10 * np.ptp(photo // 64)
    assert levels(np.arange(768, dtype=np.uint8).reshape(16, 16, 3), 10) is None
    assert levels(photo // 8, 1) is None
