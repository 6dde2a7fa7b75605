import itertools

import numpy as np
import pytest

from cascadekit import Cascade, InputError, Layer


class Brightness:
    def __init__(self):
        self.batches = []

    def compute(self, scene):
        return int(scene.image[0, 0, 0])

    def compute_many(self, scenes):
        self.batches.append(len(scenes))
        return [self.compute(scene) for scene in scenes]


def cascade():
    return Cascade([lambda scene: [0, 0, scene.shared("level"), 1]], [Layer()], {"level": Brightness()})


def camera():
    frame = np.zeros((100, 100, 3), np.uint8)
    for level in itertools.count(1):
        frame[:] = level
        yield frame


@pytest.mark.parametrize(("jobs", "batch_size"), [(1, None), (2, None), (1, 4), (-1, 3)])
def test_an_endless_stream_comes_back_in_order(jobs, batch_size):
    results = cascade().propose_many(camera(), jobs=jobs, batch_size=batch_size)
    assert [found.boxes[0, 2] for found in itertools.islice(results, 20)] == list(range(1, 21))


def test_an_analysis_gets_whole_batches():
    model = cascade()
    assert len(list(model.propose_many(np.ones((7, 20, 20, 3), np.uint8), batch_size=4))) == 7
    assert model.analyses["level"].batches == [4, 3]


@pytest.mark.parametrize("image", ["photo.jpg", np.zeros((20, 20)), np.zeros((20, 20, 3)), np.zeros((3, 20, 20))])
def test_one_image_is_refused(image):
    with pytest.raises(InputError, match="several images"):
        cascade().propose_many(image)
