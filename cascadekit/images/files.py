"""Finds image files, and gives each to the decoder of its format."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from cascadekit.errors import InputError
from cascadekit.files import files_below, open_regular
from cascadekit.images.decoders import heif, jpeg, others, png, tiff
from cascadekit.images.decoders.opened import Opened
from cascadekit.images.header import Header
from cascadekit.images.sizes import check_size

FORMAT_NAMES = "JPEG, PNG, TIFF, WebP, AVIF, HEIC, JPEG 2000, BMP, GIF or PNM"
DECODERS = (jpeg, png, tiff, heif)
SUFFIXES = frozenset(suffix for decoder in (*DECODERS, others) for suffix in decoder.SUFFIXES)
RAW_SUFFIXES = (".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw")
UNSUPPORTED_SUFFIXES = frozenset({*RAW_SUFFIXES, ".czi", ".dcm", ".exr", ".fits", ".hdr", ".jxl", ".nd2", ".psd"})
UNSUPPORTED = "images left out because their format cannot be read (convert them to PNG or TIFF)"


def images_below(folder: Path) -> list[Path]:
    """Return the image files at any depth below a folder, sorted. A warning counts those of unsupported formats."""
    images, unsupported = images_among(files_below(folder))
    if unsupported:
        message = "warning: %s: %d, such as %s"
        logging.getLogger("cascadekit").warning(message, UNSUPPORTED, len(unsupported), unsupported[0])
    return images


def images_among(files: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    """Return the files that are images by their suffix: those that can be read, and those that cannot."""
    suffixes = [(path, path.suffix.lower()) for path in files]
    readable = [path for path, suffix in suffixes if suffix in SUFFIXES]
    return readable, [path for path, suffix in suffixes if suffix in UNSUPPORTED_SUFFIXES]


def read_header(path: str | os.PathLike[str]) -> Header:
    """Read a file's size and orientation without decoding it."""
    with opened(path) as file:
        return file.header


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[Opened]:
    """Open a file by its first bytes, whatever its suffix. Any failure inside the block becomes an `InputError`."""
    with decoding(), open_regular(Path(path)) as file:
        if not (start := file.peek(64)[:64]):
            raise InputError("the file is empty")
        decoder = next((decoder for decoder in DECODERS if decoder.accepts(start)), others)
        try:
            image: Opened = decoder.open_image(file)
        except UnidentifiedImageError:
            raise InputError(f"it is truncated, or not a {FORMAT_NAMES} file") from None
        check_size(*image.header.stored_size)
        yield image


@contextmanager
def decoding() -> Iterator[None]:
    """Turn the many types of error that decoders raise on damaged data into one."""
    try:
        yield
    except InputError, MemoryError, ImportError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(str(error)) from error
    except NotImplementedError as error:
        raise InputError(f"it is stored in a way that cannot be decoded ({error})") from error
    except Exception as error:
        raise InputError(getattr(error, "strerror", None) or f"it is truncated or damaged ({error})") from error
