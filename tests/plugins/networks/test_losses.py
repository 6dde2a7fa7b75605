"""The losses repeat some box arithmetic in PyTorch, so that it runs on a GPU and has gradients. Both must agree."""

import numpy as np
import torch

from cascadekit.boxes import overlaps
from cascadekit_plugins.networks.architecture import NEW_DESIGN
from cascadekit_plugins.networks.shifts import shifted, shifts_between
from cascadekit_plugins.networks.training import losses


def test_training_and_running_share_their_box_arithmetic():
    rng = np.random.default_rng(0)
    corners, sides = rng.uniform(0, 50, (2, 200, 2)), rng.exponential(20, (2, 200, 2))
    a, b = np.concatenate([corners, corners + sides], axis=2).astype(np.float32)
    shifts = rng.normal(0, 3, a.shape).astype(np.float32)
    first, second, moves = map(torch.from_numpy, (a, b, shifts))
    for trained, run in [
        (losses._shifted(first, moves), shifted(a, shifts)),
        (losses._shifts_between(first, second), shifts_between(a, b)),
        (losses._overlaps(first[:, None], second), overlaps(a, b)),
        (losses.box_shapes(first, NEW_DESIGN.shape_unit), NEW_DESIGN.box_shapes(a)),
    ]:
        np.testing.assert_allclose(trained, run, rtol=1e-4, atol=1e-4)
