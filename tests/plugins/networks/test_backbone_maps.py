import itertools

import numpy as np

from cascadekit_plugins.networks.backbone_maps import NEIGHBOURS, likeness, on_canvas


def test_a_map_is_resampled_at_the_cells_centres():
    ramp = np.dstack(np.meshgrid(np.arange(8) + 0.5, np.arange(4) + 0.5))
    right_half = on_canvas(ramp, (32, 32), (0.5, 0, 1, 1))
    np.testing.assert_allclose(right_half, [[[5, 1], [7, 1]], [[5, 3], [7, 3]]])


def test_likeness_is_the_cosine_with_each_neighbour():
    maps = np.random.default_rng(0).standard_normal((5, 7, 19), np.float32)
    maps[2, 3] = 0
    units = maps / np.maximum(np.linalg.norm(maps, axis=2, keepdims=True), 1e-6)
    padded = np.pad(units, ((4, 4), (4, 4), (0, 0)))
    steps = itertools.product(NEIGHBOURS, repeat=2)
    expected = np.dstack([(units * padded[4 + y : 9 + y, 4 + x : 11 + x]).sum(axis=2) for y, x in steps])
    np.testing.assert_allclose(likeness(maps), expected, atol=1e-5)


def test_likeness_hides_what_the_features_are():
    rng = np.random.default_rng(0)
    maps, rotation = rng.standard_normal((5, 7, 19), np.float32), np.linalg.qr(rng.standard_normal((19, 19), "f"))[0]
    np.testing.assert_allclose(likeness(maps @ rotation), likeness(maps), atol=1e-5)
