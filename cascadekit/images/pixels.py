"""Turns what users call an image into RGB pixels of a working size."""

import os

import cv2
import numpy as np
from PIL import Image

from cascadekit.arrays import Pixels
from cascadekit.errors import ConfigError, InputError
from cascadekit.images.files import check_size, decode, samples_of

ImageLike = np.ndarray | Image.Image | str | os.PathLike[str]

# Interpolation leaves floats a little outside 0 to 1. Anything further out is on another scale.
FLOAT_SLACK = 0.25


def read_image(image: ImageLike, *, exif: bool = True, value_range: tuple[float, float] | None = None) -> Pixels:
    """Return (height, width, 3) uint8 RGB pixels, which may share memory with an array given.

    Floats span 0 to 1, deeper integers are scaled by the bits that they use, and transparent parts become white.

    Args:
        image: An RGB or grey array, with or without alpha, a PIL image, or the path of an image file.
        exif: Apply a file's EXIF orientation. Arrays and PIL images are taken as they are.
        value_range: The values that stand for black and for white in an image that is not 8-bit.
    """
    check_value_range(value_range)
    if isinstance(image, np.ndarray):
        return _rgb(np.asarray(image), value_range)
    if isinstance(image, Image.Image):
        return _rgb(samples_of(image), value_range)
    if not isinstance(image, str | os.PathLike):
        raise InputError(f"an image must be a NumPy array, a PIL image or a path, not {type(image).__name__}")
    try:
        return _rgb(decode(image, exif=exif), value_range)
    except InputError as error:
        raise InputError(f"cannot read the image {os.fspath(image)}: {error}") from error


def check_value_range(value_range: tuple[float, float] | None) -> None:
    """Refuse a range that is empty or endless."""
    if value_range is not None and not -np.inf < value_range[0] < value_range[1] < np.inf:
        raise ConfigError(f"a value range must go from a lower to a higher number, not {value_range}")


def working_size(width: int, height: int, max_side: int) -> tuple[int, int]:
    """Return the size of an image once its long side is at most `max_side`."""
    scale = min(1, max_side / max(width, height, 1))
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


def _rgb(samples: np.ndarray, value_range: tuple[float, float] | None) -> Pixels:
    _check_layout(samples)
    samples = np.atleast_3d(samples)
    has_alpha = samples.shape[2] in (2, 4)
    colour = _eight_bits(samples[..., :-1] if has_alpha else samples, value_range)
    if colour.shape[2] == 1:
        colour = np.asarray(cv2.cvtColor(colour, cv2.COLOR_GRAY2RGB))
    if has_alpha and (alpha := _eight_bits(samples[..., -1:], None)).min() < 255:
        opacity = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
        colour = ~np.asarray(cv2.multiply(~colour, opacity, scale=1 / 255), np.uint8)
    return colour


def _check_layout(samples: np.ndarray) -> None:
    shape = samples.shape
    if len(shape) == 3 and shape[2] > 4 and shape[0] <= 4:
        raise InputError(f"the array of shape {shape} is channels-first: pass array.transpose(1, 2, 0)")
    if len(shape) not in (2, 3) or (len(shape) == 3 and not 1 <= shape[2] <= 4):
        raise InputError(f"an image must have the shape (height, width) or (height, width, 1 to 4), not {shape}")
    if samples.dtype.kind not in "buif":
        raise InputError(f"an image must hold integers or floats, not {samples.dtype}")
    check_size(shape[1], shape[0])


def _eight_bits(samples: np.ndarray, value_range: tuple[float, float] | None) -> Pixels:
    if samples.dtype == np.uint8:
        return samples
    low, high = samples.min().item(), samples.max().item()
    if not np.isfinite([low, high]).all():
        raise InputError("the image holds NaN or infinity")
    if value_range is None:
        is_integer = samples.dtype.kind in "ui"
        if is_integer and low >= 0:
            return np.asarray(samples >> max(0, high.bit_length() - 8), np.uint8)
        if is_integer or low < -FLOAT_SLACK or high > 1 + FLOAT_SLACK:
            rule = "integers must not be negative" if is_integer else "floats must span 0 to 1"
            raise InputError(f"the image spans {low:g} to {high:g}, but {rule}: scale it or give its value range")
    black, white = value_range or (0, 1)
    scaled = np.subtract(samples, black, dtype=np.float32)
    scaled *= 255 / (white - black)
    pixels: Pixels = scaled.clip(0, 255, out=scaled).round(out=scaled).astype(np.uint8)
    return pixels
