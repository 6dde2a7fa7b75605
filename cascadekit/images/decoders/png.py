"""PNG, by libpng in imagecodecs. Pillow keeps only the high byte of 16-bit colour, and holds the pixels twice."""

import io
import logging
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from cascadekit.images.decoders.opened import Opened, warn_of_further_pictures
from cascadekit.images.header import Header, exif_orientation, xmp_orientation
from cascadekit.images.samples import Samples

SUFFIXES = (".png", ".apng")
SIGNATURE = b"\x89PNG\r\n\x1a\n"
END = b"\0\0\0\0IEND\xaeB`\x82"
NO_PIXELS = b"\0\0\0\0IDAT5\xaf\x06\x1e"
PICTURE = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")  # libpng would print warnings about profiles and the like
TEXTS = (b"tEXt", b"zTXt", b"iTXt")
KEYWORDS = (b"XML:com.adobe.xmp\0", b"Raw profile type exif\0")
FRAMING = 12  # bytes of a chunk's length, type and checksum


def accepts(start: bytes) -> bool:
    return start.startswith(SIGNATURE)


def open_image(file: BinaryIO) -> Opened:
    """Show Pillow the metadata alone: it finds what follows the pixels only by decoding those."""
    from PIL import PngImagePlugin

    metadata = bytearray(SIGNATURE)
    for kind, length in _chunks(file):
        if kind in (b"IHDR", b"eXIf", *TEXTS):
            chunk = file.read(length + FRAMING)
            metadata += chunk if kind not in TEXTS or chunk.startswith(KEYWORDS, 8) else b""
    image = PngImagePlugin.PngImageFile(io.BytesIO(metadata + NO_PIXELS + END))
    exif = exif_orientation(image.info.get("exif"))
    # ImageMagick has kept EXIF as hexadecimal text after three lines, which OpenCV does not read.
    profile = re.sub(r"[^0-9a-fA-F]", "", image.info.get("Raw profile type exif", "").split("\n", 3)[-1])
    other = exif_orientation(bytes.fromhex(profile[: len(profile) // 2 * 2])) or xmp_orientation(image.info.get("xmp"))
    return Opened(Header(image.size, exif or other or 1, exif or 1), lambda: _decode(file))


def _chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Yield each chunk's type and length, with the file at the chunk's start."""
    position, size = len(SIGNATURE), file.seek(0, io.SEEK_END)
    while position + FRAMING <= size:
        file.seek(position)
        length, kind = struct.unpack(">I4s", file.read(8))
        if kind == b"IEND" or not kind.isalpha():
            return
        file.seek(position)
        yield kind, min(length, size - position)
        position += length + FRAMING


def _decode(file: BinaryIO) -> Samples:
    import imagecodecs

    content = bytearray(SIGNATURE)
    for kind, length in _chunks(file):
        if kind in PICTURE:
            content += file.read(length + FRAMING)
        elif kind == b"fdAT":
            warn_of_further_pictures(file.name)
    content += END
    logger = logging.getLogger("imagecodecs")
    # It warns about its own way of calling libpng for every interlaced file.
    logger.addFilter(is_news := lambda record: "Interlace handling" not in record.getMessage())
    try:
        return Samples(np.atleast_3d(imagecodecs.png_decode(content)), is_scratch=True)
    finally:
        logger.removeFilter(is_news)
