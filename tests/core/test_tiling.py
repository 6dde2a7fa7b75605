"""Tiles, with a cascade that finds exactly the bright spots that are large enough in its scene."""

import cv2
import numpy as np
import pytest

from cascadekit import Cascade, ConfigError, Layer, Windows
from cascadekit.boxes import overlaps
from cascadekit.core.tiling import tiles_of


def spots(scene):
    x, y, width, height, _ = cv2.connectedComponentsWithStats(np.uint8(scene.image[..., 0] > 127))[2][1:].T
    boxes = np.column_stack([x, y, x + width, y + height])[np.minimum(width, height) >= 8].astype(np.float32)
    return Windows(
        boxes, {"score": np.float32([scene.image[int(b + d) // 2, int(a + c) // 2, 1] for a, b, c, d in boxes])}
    )


CASCADE = Cascade([spots], [Layer()], max_side=256, min_share=0.04)


def picture(size, sides, seed=0):
    rng, image, boxes = np.random.default_rng(seed), np.zeros((size[1], size[0], 3), np.uint8), []
    for side in sides:
        for _ in range(100):
            x, y = rng.integers(np.array(size) - side)
            gap = side // 8 + 12
            if not image[max(y - gap, 0) : y + side + gap, max(x - gap, 0) : x + side + gap].any():
                image[y : y + side, x : x + side] = 255, rng.integers(1, 256), 0
                boxes.append([x, y, x + side, y + side])
                break
    return image, np.float32(boxes)


@pytest.mark.parametrize("seed", range(3))
def test_each_object_of_any_size_is_found_once_and_whole(seed):
    image, truth = picture((2100, 1500), [600, 300, *[150] * 4, *[90] * 10, *[50] * 20, *[16] * 150], seed)
    table = overlaps(truth, CASCADE.propose(image, min_size=16).boxes)
    assert table.shape == (len(truth), len(truth))
    assert table.max(axis=1).min() > 0.75
    assert len(CASCADE.propose(image)) < 20


@pytest.mark.parametrize("turn", [False, True])
def test_a_strip_is_tiled_by_default(turn):
    image, truth = picture((200, 4000) if turn else (4000, 200), [20] * 60)
    assert (overlaps(truth, CASCADE.propose(image).boxes).max(axis=1) > 0.8).all()


def test_a_smaller_top_is_a_prefix_and_a_trace_agrees():
    image = picture((1200, 900), [20] * 80)[0]
    many, trace = CASCADE.propose(image, min_size=16), CASCADE.trace(image, 7, min_size=16)
    assert (np.diff(many.scores) <= 0).all()
    np.testing.assert_array_equal(trace.proposals.boxes, many.boxes[:7])
    assert len(trace.pools[0]) > len(many)


def test_the_tiles_grow_with_the_area():
    counts = [len(tiles_of((4000 * factor, 3000 * factor), 500, 640)) for factor in (1, 4)]
    assert 14 < counts[1] / counts[0] < 18
    assert len(tiles_of((640, 480), 600, 640)) == 1
    with pytest.raises(ConfigError, match="raise min_size"):
        tiles_of((20_000, 10_000), 32, 640)


@pytest.mark.parametrize("min_size", [0, -3, float("nan"), "16"])
def test_a_senseless_size_is_refused(min_size):
    with pytest.raises(ConfigError, match="min_size"):
        CASCADE.propose(np.zeros((9, 9)), min_size=min_size)
