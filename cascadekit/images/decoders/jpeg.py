"""JPEG, by libjpeg-turbo in imagecodecs.

Pillow refuses a header of over 179 megapixels unless a global is changed, and holds the pixels twice.
"""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from cascadekit.images.decoders.opened import Opened
from cascadekit.images.header import Header, exif_orientation, xmp_orientation
from cascadekit.images.samples import Samples, from_inks

SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo")
APP1, START_OF_SCAN, END_OF_IMAGE = 0xE1, 0xDA, b"\xff\xd9"
FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
WITHOUT_LENGTH = frozenset({0x00, 0x01, 0xFF, *range(0xD0, 0xDA)})


def accepts(start: bytes) -> bool:
    return start.startswith(b"\xff\xd8\xff")


def open_image(file: BinaryIO) -> Opened:
    width = height = 0
    exif = xmp = None
    for marker, content in _segments(file):
        if marker in FRAMES:
            height, width = struct.unpack_from(">HH", content, 1)
        elif marker == APP1 and content.startswith(b"Exif\0\0"):
            exif = exif or exif_orientation(content)
        elif marker == APP1:
            xmp = xmp or xmp_orientation(content)
    scan = file.tell()
    return Opened(Header((width, height), exif or xmp or 1, exif or 1), lambda: _decode(file, scan))


def _segments(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Yield the markers before the first scan, with their content. Padding between them is skipped."""
    previous = b""
    while byte := file.read(1):
        if previous == b"\xff" and byte[0] not in WITHOUT_LENGTH:
            if byte[0] == START_OF_SCAN:
                return
            yield byte[0], file.read(max(int.from_bytes(file.read(2)) - 2, 0))
        previous = byte
    raise EOFError("it ends before its pixels")


def _decode(file: BinaryIO, scan: int) -> Samples:
    import imagecodecs

    file.seek(0)
    content = file.read()
    if content.rfind(END_OF_IMAGE, scan) < 0:  # libjpeg would paint the rest grey
        raise EOFError("it has no end marker")
    values = np.atleast_3d(imagecodecs.jpeg8_decode(content))
    # Four channels are CMYK, which Adobe's convention stores inverted.
    return Samples(values, (lambda part: from_inks(~part)) if values.shape[2] == 4 else None, is_scratch=True)
