"""Fixtures that all tests share."""

import os
from pathlib import Path

import pytest
import skimage.data


@pytest.fixture(scope="session")
def data():
    """The folder of real datasets."""
    folder = os.environ.get("CASCADEKIT_DATA")
    if not folder:
        pytest.skip("needs real data: point CASCADEKIT_DATA at a folder that holds voc2007")
    return Path(folder)


@pytest.fixture(scope="session")
def photo():
    """A 451×300 RGB photograph of a cat. It is read-only, as the tests share it."""
    pixels = skimage.data.chelsea()
    pixels.flags.writeable = False
    return pixels
