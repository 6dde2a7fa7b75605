import numpy as np
import torch

from cascadekit_plugins.kernels.pooling import ChannelTable
from cascadekit_plugins.networks.architecture import NEW_DESIGN
from cascadekit_plugins.networks.training.losses import pool


def test_pooling_averages_each_cell_with_zeros_outside():
    maps = np.random.default_rng(0).standard_normal((6, 8, 19), np.float32)
    fine = np.pad(maps, ((8, 8), (8, 8), (0, 0))).repeat(4, 0).repeat(4, 1)
    boxes, knots = np.array([[0, 0, 8, 6], [1.5, 2.25, 3.5, 3.25], [6, 4, 8, 6]], np.float32), (-0.5, 0, 0.25, 1, 1.5)
    for box, pooled in zip(boxes, ChannelTable(maps).pool(boxes, knots), strict=True):
        x, y = (np.rint((box[a] + (box[a + 2] - box[a]) * np.array(knots) + 8) * 4).astype(int) for a in (0, 1))
        cells = [fine[y[i] : y[i + 1], x[j] : x[j + 1]].mean(axis=(0, 1)) for i in range(4) for j in range(4)]
        np.testing.assert_allclose(pooled, np.concatenate(cells), atol=1e-4)


def test_pooling_to_bytes_rounds_the_means():
    table = ChannelTable(np.random.default_rng(0).standard_normal((6, 8, 19), np.float32))
    boxes, knots = np.float32([[0, 0, 8, 6], [1.5, 2.25, 3.5, 3.25]]), (-0.5, 0, 0.25, 1)
    rounded = table.pool(boxes, knots, grid=(np.float32(0.01), np.uint8(100)))
    assert rounded.dtype == np.uint8
    np.testing.assert_allclose(rounded, np.clip(table.pool(boxes, knots) / 0.01 + 100, 0, 255), atol=0.501)


def test_pooling_matches_the_pooling_of_training():
    maps = np.random.default_rng(0).random((12, 16, 16), np.float32)
    boxes = np.array([[0, 0, 64, 48], [3.3, 7.1, 20.9, 40], [50, 30, 64, 48]], np.float32)
    ours = ChannelTable(maps).pool(boxes / 4, NEW_DESIGN.knots)
    np.testing.assert_allclose(
        ours,
        pool(torch.from_numpy(maps[None]).permute(0, 3, 1, 2), torch.tensor(boxes[None]), NEW_DESIGN.knots, 4)[0],
        atol=1e-3,
    )
