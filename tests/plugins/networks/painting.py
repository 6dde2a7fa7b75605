"""A bright rectangle on dark noise."""

import numpy as np

from cascadekit_plugins.networks.training.views import View


def painted(rng):
    pixels = rng.integers(0, 60, (96, 128, 3), np.uint8)
    width, height = rng.integers(24, 60, 2)
    left, top = rng.integers(0, (128 - width, 96 - height))
    pixels[top : top + height, left : left + width] = rng.integers(180, 256, 3)
    return View(pixels, np.array([[left, top, left + width, top + height]], np.float32), np.ones(1, np.float32))
