"""Finds image files, reads their headers and decodes them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import BmpImagePlugin, ExifTags, Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, WebPImagePlugin

from cascadekit.errors import InputError
from cascadekit.files import files_below, open_regular
from cascadekit.images.orientation import turned_pixels, turned_size

MAX_PIXELS = 200_000_000
SUFFIXES = frozenset({".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp"})
READERS = (
    JpegImagePlugin.JpegImageFile,
    PngImagePlugin.PngImageFile,
    TiffImagePlugin.TiffImageFile,
    WebPImagePlugin.WebPImageFile,
    BmpImagePlugin.BmpImageFile,
)
PLAIN_MODES = ("L", "LA", "RGB", "RGBA")


@dataclass(frozen=True)
class Header:
    """An image file's stored width and height, and its EXIF orientation, which is 1 if it is upright."""

    stored_size: tuple[int, int]
    orientation: int

    def size(self, exif: bool) -> tuple[int, int]:
        """Return the width and height with or without the orientation applied."""
        return turned_size(self.stored_size, self.orientation if exif else 1)


def images_below(folder: Path) -> list[Path]:
    """Return the image files at any depth below a folder, sorted."""
    return [path for path in files_below(folder) if path.suffix.lower() in SUFFIXES]


def read_header(path: str | os.PathLike[str]) -> Header:
    """Read a file's size and orientation without decoding it."""
    with _opened(path) as image:
        return Header(image.size, _orientation(image))


def decode(path: str | os.PathLike[str], *, exif: bool) -> np.ndarray:
    """Return a file's samples at their full depth: grey or RGB, perhaps with alpha."""
    with _opened(path) as image:
        orientation = _orientation(image) if exif else 1
        return turned_pixels(_deep_colour(path) if _is_deep_colour(image) else samples_of(image), orientation)


def samples_of(image: Image.Image) -> np.ndarray:
    """Return a PIL image's samples. Deep grey is not converted, which would clip it."""
    check_size(*image.size)
    with _decoding():
        image.load()
        is_plain = image.mode in PLAIN_MODES and "transparency" not in image.info
        if not (is_plain or image.mode.startswith(("I", "F"))):
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
        return np.asarray(image)


def check_size(width: int, height: int) -> None:
    """Refuse an image that is empty or over the limit."""
    if width < 1 or height < 1:
        raise InputError(f"the image has no pixels: it is {width}×{height}")
    if width * height > MAX_PIXELS:
        raise InputError(f"the image is {width}×{height}, over the limit of {MAX_PIXELS // 10**6} megapixels")


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    """Open with Pillow's readers themselves: `Image.open` applies a lower limit, which only a global can raise."""
    with _decoding(), open_regular(Path(path)) as file:
        start = file.peek(16)
        for reader in READERS:
            accepts = Image.OPEN[reader.format][1]
            if accepts is not None and accepts(start):
                with reader(file) as image:
                    check_size(*image.size)
                    yield image
                return
        raise InputError("it is not a JPEG, PNG, TIFF, WebP or BMP file" if start else "the file is empty")


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise InputError(str(error)) from error
    except Exception as error:  # decoders raise many types on damaged data
        raise InputError(getattr(error, "strerror", None) or f"it is truncated or damaged ({error})") from error


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # its decoders always turn it
        return 1
    try:
        # PNG's own method would decode the whole file, to look for EXIF where the standard does not allow it.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, OSError):  # unreadable EXIF: viewers show the picture as it is stored
        return 1
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1


def _is_deep_colour(image: Image.Image) -> bool:
    """Pillow keeps only the high byte of 16-bit colour, which is nearly black if 12 bits are used."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return 16 in image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, ())
    return isinstance(image, PngImagePlugin.PngImageFile) and str(image.tile[0].args).endswith(";16B")


def _deep_colour(path: str | os.PathLike[str]) -> np.ndarray:
    samples = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise InputError("it is truncated or damaged")
    return cv2.cvtColor(samples, cv2.COLOR_BGRA2RGBA if samples.shape[2] == 4 else cv2.COLOR_BGR2RGB)
