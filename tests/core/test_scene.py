from dataclasses import dataclass

import numpy as np
import pytest

from cascadekit import ConfigError, Scene
from cascadekit.boxes import as_boxes


@dataclass(frozen=True)
class Channel:
    number: int

    def compute(self, scene):
        return scene.image[..., self.number].copy()


def test_equal_analyses_share_one_result(photo):
    scene = Scene(photo)
    assert scene.get(Channel(0)) is scene.get(Channel(0))
    np.testing.assert_array_equal(scene.get(Channel(1)), photo[..., 1])


def test_named_analyses_come_from_the_cascade(photo):
    scene = Scene(photo, analyses={"red": Channel(0)})
    assert scene.shared("red") is scene.shared("red")
    with pytest.raises(ConfigError, match="'blue'; it has: red"):
        scene.shared("blue")


def test_random_numbers_depend_on_pixels_seed_and_purpose_alone(photo):
    draw = Scene(photo).rng("a").random()
    assert Scene(photo ^ 1, id="other").rng("a").random() == draw
    others = [Scene(photo[1:]).rng("a"), Scene(photo, seed=1).rng("a"), Scene(photo).rng("b")]
    assert draw not in [rng.random() for rng in others]


@pytest.mark.parametrize(("is_mirrored", "expected"), [(False, [2, 4, 6, 8]), (True, [14, 4, 18, 8])])
def test_boxes_convert_between_the_original_and_the_scene(is_mirrored, expected):
    scene = Scene(np.zeros((10, 20, 3), np.uint8), original=np.zeros((20, 40, 3), np.uint8), is_mirrored=is_mirrored)
    assert scene.from_original(as_boxes([4, 8, 12, 16])).tolist() == [expected]
    assert scene.to_original(as_boxes(expected)).tolist() == [[4, 8, 12, 16]]
