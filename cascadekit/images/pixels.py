"""Reads any kind of image as RGB pixels."""

import os
from typing import Any, Protocol

import numpy as np
from PIL import Image

from cascadekit.arrays import Pixels
from cascadekit.errors import InputError
from cascadekit.images.files import decoding, opened
from cascadekit.images.header import Header
from cascadekit.images.orientation import turned_pixels
from cascadekit.images.ranges import Range, check_value_range
from cascadekit.images.rgb import to_rgb
from cascadekit.images.samples import array_samples, pillow_samples


class SupportsArray(Protocol):
    """A tensor, or anything else that NumPy can turn into an array."""

    def __array__(self) -> Any: ...


ImageLike = np.ndarray | SupportsArray | Image.Image | str | os.PathLike[str]


def read_image(image: ImageLike, *, exif: bool = True, value_range: Range | None = None) -> Pixels:
    """Return (height, width, 3) uint8 RGB pixels, which may share memory with an array given.

    Args:
        image: The path of an image file, a PIL image, or an array or tensor. That is (H, W), (H, W, C) or (C, H, W),
            or a batch of one, and its channels are grey or RGB, with or without alpha.
        exif: Apply a file's orientation. Arrays and PIL images are taken as they are.
        value_range: The values that stand for black and for white in an image that is not 8-bit. By default they
            follow from the image's own values, without outliers and pixels that hold no data.

    >>> read_image(np.full((3, 6, 8), 0.2)).shape
    (6, 8, 3)
    >>> read_image(np.array([[0, 100, 4000]]), value_range=(0, 500))[0, :, 0].tolist()
    [0, 51, 255]
    """
    if isinstance(image, str | os.PathLike):
        return read_with_header(image, exif=exif, value_range=value_range)[0]
    check_value_range(value_range)
    if isinstance(image, Image.Image):
        with decoding():
            samples = pillow_samples(image)
    elif any(hasattr(image, name) for name in ("__array__", "__array_interface__", "__array_struct__")):
        samples = array_samples(image)
    else:
        raise InputError(f"an image must be a path, an array, a tensor or a PIL image, not {type(image).__name__}")
    return to_rgb(samples, value_range)


def read_with_header(
    path: str | os.PathLike[str], *, exif: bool = True, value_range: Range | None = None
) -> tuple[Pixels, Header]:
    """Return what `read_image` and `read_header` give for a file, opening it once."""
    check_value_range(value_range)
    try:
        with opened(path) as file:
            pixels = turned_pixels(to_rgb(file.decode(), value_range), file.turn)
        if pixels.shape[1::-1] != file.header.stored_size:
            raise InputError("it is damaged: its pixels do not have the size that its header states")
    except InputError as error:
        raise InputError(f"cannot read the image {os.fspath(path)}: {error}") from error
    return turned_pixels(pixels, file.header.orientation if exif else 1), file.header
