"""The remaining formats, which Pillow opens."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, BinaryIO, cast

import cv2
import numpy as np
from PIL import Image

from cascadekit.images.decoders.opened import Opened, warn_of_further_pictures
from cascadekit.images.header import Header, exif_orientation, xmp_orientation
from cascadekit.images.samples import Samples, pillow_samples

FORMATS = ("BMP", "GIF", "PPM", "WEBP", "AVIF", "JPEG2000")
SUFFIXES = (".bmp", ".gif", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".webp", ".avif", ".jp2", ".j2k", ".jpx")


def open_image(file: BinaryIO) -> Opened:
    image = Image.open(file, formats=FORMATS)
    block = image.info.get("exif", b"")
    exif = opencv = exif_orientation(block)
    if image.format == "AVIF" and exif not in (None, 1):
        # Pillow writes the container's rotation into the EXIF that it hands out. OpenCV knows only the file's own.
        file.seek(0)
        opencv = exif if block.removeprefix(b"Exif\0\0") in file.read() else 1
    header = Header(image.size, exif or xmp_orientation(image.info.get("xmp")) or 1, opencv or 1)
    return Opened(header, lambda: _decode(image, file))


def _decode(image: Image.Image, file: BinaryIO) -> Samples:
    if getattr(image, "is_animated", False):  # imagecodecs crashes when asked for one frame of an AVIF
        warn_of_further_pictures(file.name)
    elif (decode := _deep_decoder(image)) is not None:
        file.seek(0)
        return Samples(np.atleast_3d(decode(file.read())), is_scratch=True)
    with closing(image):
        return pillow_samples(image)


def _deep_decoder(image: Image.Image) -> Callable[[bytes], np.ndarray] | None:
    """Return the decoder of a file whose colour Pillow would cut to 8 bits. Pillow also fails on a large AVIF."""
    import imagecodecs

    if image.format == "AVIF":
        return partial(imagecodecs.avif_decode, numthreads=1)
    if image.format == "JPEG2000" and image.mode in ("RGB", "RGBA"):
        return partial(imagecodecs.jpeg2k_decode, planar=False)
    if image.format == "PPM" and image.mode == "RGB" and cast(Any, image).tile[0].args[-1] == 65535:
        return lambda content: np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED))[
            ..., ::-1
        ]
    return None
