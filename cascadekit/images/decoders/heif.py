"""HEIC and HEIF, by pillow-heif's own interface: its plugin would have to be registered with the host's Pillow."""

from typing import BinaryIO

import numpy as np

from cascadekit.images.decoders.opened import Opened
from cascadekit.images.header import Header
from cascadekit.images.samples import Samples

SUFFIXES = (".heic", ".heif", ".hif")
BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs", b"mif1", b"msf1")


def accepts(start: bytes) -> bool:
    brands = start[8 : int.from_bytes(start[:4])]
    return start[4:8] == b"ftyp" and brands.startswith(BRANDS) and b"avif" not in brands and b"avis" not in brands


def open_image(file: BinaryIO) -> Opened:
    """libheif turns the picture as its container says. The orientation in its EXIF only repeats that."""
    import pillow_heif

    image = pillow_heif.open_heif(file)
    return Opened(
        Header(image.size),
        lambda: Samples(np.atleast_3d(np.array(image)), is_premultiplied=image.premultiplied_alpha, is_scratch=True),
    )
