"""Turns what users call an image into RGB pixels."""

import os

import cv2
import numpy as np
from PIL import Image, ImageOps

from cascadekit.arrays import Pixels
from cascadekit.errors import InputError

ImageLike = np.ndarray | Image.Image | str | os.PathLike[str]


def read_image(image: ImageLike, *, exif: bool = True) -> Pixels:
    """Return (height, width, 3) uint8 RGB pixels. `exif` applies a file's orientation."""
    if isinstance(image, np.ndarray):
        return image
    if isinstance(image, Image.Image):
        return np.asarray(image.convert("RGB"))
    try:
        with Image.open(image) as opened:
            return read_image(ImageOps.exif_transpose(opened) if exif else opened)
    except OSError as error:
        raise InputError(f"cannot read the image {image}: {error}") from error


def working_size(width: int, height: int, max_side: int) -> tuple[int, int]:
    """Return the size of an image once its long side is at most `max_side`."""
    scale = min(1, max_side / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def resize(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Resize to a width and height. Halving, then interpolating, is several times faster than averaging areas."""
    while True:
        height, width = pixels.shape[:2]
        half = (width // 2 if width >= 2 * size[0] else width, height // 2 if height >= 2 * size[1] else height)
        if half == (width, height):
            return np.asarray(cv2.resize(pixels, size))
        pixels = np.asarray(cv2.resize(pixels, half))


def shrink(pixels: Pixels, max_side: int) -> Pixels:
    """Return a fresh, contiguous copy whose long side is at most `max_side`."""
    return resize(pixels, working_size(pixels.shape[1], pixels.shape[0], max_side))
