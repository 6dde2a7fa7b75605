"""What an image file says about its size and which way up it is."""

import re
import struct
from dataclasses import dataclass

from PIL import ExifTags, Image

from cascadekit.images.orientation import STEPS, turned_size


@dataclass(frozen=True)
class Header:
    """An image file's size and orientation. Orientations are EXIF's numbers from 1, upright, to 8.

    Attributes:
        stored_size: Width and height of the pixels that `read_image(path, exif=False)` returns. Every decoder turns
            a TIFF or HEIF file, so those count as stored upright.
        orientation: What turns those pixels upright: EXIF's orientation or, without one, XMP's. `read_image` applies
            it, as do Pillow's `exif_transpose` and Detectron2.
        opencv_orientation: What turns those pixels into the ones of `cv2.imread`, which reads EXIF and not XMP.

    Boxes for a consumer that loads with OpenCV go back to the stored pixels, then on by its orientation:

    >>> import numpy as np
    >>> from cascadekit.images.orientation import reoriented
    >>> header = Header((80, 50), orientation=6, opencv_orientation=1)
    >>> boxes, size = reoriented(np.float32([[0, 0, 10, 20]]), header.size(True), header.orientation, True, False)
    >>> boxes, size = reoriented(boxes, size, header.opencv_orientation, False, True)
    >>> boxes.tolist(), size
    ([[0.0, 40.0, 20.0, 50.0]], (80, 50))
    """

    stored_size: tuple[int, int]
    orientation: int = 1
    opencv_orientation: int = 1

    def size(self, exif: bool) -> tuple[int, int]:
        """Return the width and height with or without the orientation applied."""
        return turned_size(self.stored_size, self.orientation if exif else 1)


def exif_orientation(block: bytes | None) -> int | None:
    """Return the orientation in a block of EXIF, if it has one."""
    if not block:
        return None
    exif = Image.Exif()
    try:
        exif.load(block)
        return valid_orientation(exif.get(ExifTags.Base.Orientation))
    except SyntaxError, ValueError, OSError, struct.error:  # viewers show such a picture as it is stored
        return None


def xmp_orientation(packet: bytes | str | None) -> int | None:
    """Return the orientation in a packet of XMP, if it has one."""
    found = re.search(rb'tiff:Orientation(?:="|>)(\d)', packet.encode() if isinstance(packet, str) else packet or b"")
    return valid_orientation(found and int(found[1]))


def valid_orientation(value: object) -> int | None:
    """Return a tag's value as an orientation: None if there is no tag, and upright if it is none of the eight."""
    return None if value is None else int(value) if isinstance(value, int) and value in STEPS else 1
