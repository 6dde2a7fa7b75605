"""Small image files for tests."""

import numpy as np
from PIL import Image

ORIENTATION = 0x0112


def noise(seed=0, size=(80, 50)):
    return np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)


def save_picture(path, pixels=None, orientation=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    Image.fromarray(noise() if pixels is None else pixels).save(path, exif=exif.tobytes())
    return path
