"""The remaining formats, by Pillow."""

from typing import BinaryIO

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
    if getattr(image, "is_animated", False):
        warn_of_further_pictures(file.name)
    if image.format == "JPEG2000" and image.mode in ("RGB", "RGBA"):  # Pillow would keep only 8 bits
        import imagecodecs

        file.seek(0)
        return Samples(np.atleast_3d(imagecodecs.jpeg2k_decode(file.read(), planar=False)), is_scratch=True)
    try:
        return pillow_samples(image)
    finally:
        image.close()
