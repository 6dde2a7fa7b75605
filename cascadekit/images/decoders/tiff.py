"""TIFF, by tifffile: which pages are the picture, and what its tags say about their samples."""

import re
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

import numpy as np

from cascadekit.errors import InputError
from cascadekit.images.decoders.opened import Opened, warn_of_further_pictures
from cascadekit.images.decoders.tiff_rows import PageRows
from cascadekit.images.header import Header, valid_orientation, xmp_orientation
from cascadekit.images.orientation import INVERSES, turned_size
from cascadekit.images.samples import Samples, from_inks, pillow_samples
from cascadekit.images.sizes import MAX_PIXELS, check_size

SUFFIXES = (".tif", ".tiff", ".btf")
PAGES_SEEN = 32  # enough to get past thumbnails, masks and overviews
LARGEST_WHOLE = 3 * MAX_PIXELS  # bytes of a page that is decoded at once
READ_AHEAD = 2**24
UNDECLARED = ("generic", "uniform")  # series that tifffile infers; no writer said that their pages are one array

WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, PALETTE, INKS, YCBCR, CIELAB = 0, 1, 2, 3, 5, 6, 8
COLOUR_CHANNELS = {WHITE_IS_ZERO: 1, BLACK_IS_ZERO: 1, RGB: 3, PALETTE: 1, INKS: 4, YCBCR: 3, CIELAB: 3}
PREMULTIPLIED, STRAIGHT = 1, 2  # the kinds of extra sample that are alpha
OLD_JPEG, JPEGS = 6, (7, 33003, 33005, 33007, 34892)
GDAL_BAND = re.compile(r'sample="(\d+)" role="colorinterp">(\w+)<')


def accepts(start: bytes) -> bool:
    return start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"))


def open_image(file: BinaryIO) -> Opened:
    import tifffile

    tiff = tifffile.TiffFile(file, _multifile=False)  # OME's XML may name other files
    seen = [page.aspage() for page in islice(tiff.pages, PAGES_SEEN)]
    pages = [page for page in seen if not page.is_reduced and not page.is_mask]
    if not seen:
        raise EOFError("it has no page")
    if seen[0].is_dng or (not pages and seen[0].subifds):
        raise InputError("it is a camera's raw file: develop it into a JPEG or TIFF")
    page = (pages or seen)[0]
    size, decode = (page.imagewidth, page.imagelength), partial(_page_samples, page, file, len(pages) > 1)
    series = tiff.series[0] if len(pages) > 1 or tiff.is_imagej else None
    if series is not None and series.size > page.size and series.kind not in UNDECLARED:
        axis = _channel_axis(series.shape, series.axes)
        size, decode = tuple(np.delete(series.shape, axis).tolist()[::-1]), partial(_stacked_samples, series, axis)
    exif, xmp = valid_orientation(page.tags.valueof("Orientation")), xmp_orientation(page.tags.valueof("XMP"))
    turn = exif or xmp or 1
    header = Header(turned_size(size, turn), 1, 1 if exif else INVERSES.get(turn, turn))
    if _needs_libtiff(page):
        return Opened(header, partial(_libtiff_samples, file))
    return Opened(header, decode, turn)


def _channel_axis(shape: tuple[int, ...], axes: str) -> int:
    """Return the axis of an array of pages that holds colours, as in ImageJ's and OME's composite images."""
    if len(shape) == 3:
        for axis, (length, name) in enumerate(zip(shape, axes, strict=True)):
            if (name == "C" and length <= 3) or ("Q" in axes and "S" not in axes and length == 3 and axis != 1):
                return axis
    sides = "×".join(map(str, shape))
    raise InputError(f"it is a stack of {sides} values ({axes}), not one picture: save one plane, or three as RGB")


def _stacked_samples(series: Any, axis: int) -> Samples:
    values = np.moveaxis(series.asarray(maxworkers=1), axis, 2)
    # Two channels are red and green, as ImageJ shows them.
    return Samples(values, None if values.shape[2] == 3 else lambda part: np.pad(part, ((0, 0), (0, 0), (0, 1))))


def _needs_libtiff(page: Any) -> bool:
    """tifffile leaves Lab and plain YCbCr as they are stored, and reads few files of the withdrawn kind of JPEG."""
    is_plain_ycbcr = page.photometric == YCBCR and page.compression not in JPEGS
    return bool(is_plain_ycbcr or page.photometric == CIELAB or page.compression == OLD_JPEG)


def _libtiff_samples(file: BinaryIO) -> Samples:
    from PIL import TiffImagePlugin

    file.seek(0)
    return pillow_samples(TiffImagePlugin.TiffImageFile(file))


def _page_samples(page: Any, file: BinaryIO, has_more: bool) -> Samples:
    photometric = page.photometric if "PhotometricInterpretation" in page.tags else BLACK_IS_ZERO
    colours, alpha = _channels(page, photometric)
    _check_extent(page)
    if has_more:
        warn_of_further_pictures(file.name)
    values = PageRows(page) if page.nbytes > LARGEST_WHOLE else _whole(page)
    chosen = colours if alpha is None else [*colours, alpha]
    steps = _conversions(page, photometric)
    if chosen != list(range(values.shape[2])):
        steps.insert(0, lambda part: part[..., chosen])

    def convert(part: np.ndarray) -> np.ndarray:
        for step in steps:
            part = step(part)
        return part

    no_data = float(page.tags.valueof("GDAL_NODATA").replace(",", ".")) if "GDAL_NODATA" in page.tags else None
    is_premultiplied = alpha is not None and PREMULTIPLIED in page.extrasamples
    return Samples(values, convert if steps else None, no_data, is_premultiplied, is_scratch=True)


def _whole(page: Any) -> np.ndarray:
    stored = page.asarray(squeeze=False, maxworkers=1, buffersize=READ_AHEAD)[:, 0]  # planes, rows, columns, samples
    return np.asarray(stored[0] if len(stored) == 1 else np.moveaxis(stored[..., 0], 0, 2))


def _channels(page: Any, photometric: int) -> tuple[list[int], int | None]:
    """Return which samples are the colours, and which is alpha."""
    if photometric not in COLOUR_CHANNELS:
        raise InputError(f"its colour model, {getattr(photometric, 'name', photometric)}, is not supported")
    count, colours = page.samplesperpixel, list(range(COLOUR_CHANNELS[photometric]))
    if count < len(colours):
        raise InputError(f"it has {count} bands, where its colour model needs {len(colours)}")
    extras = dict(enumerate(page.extrasamples, count - len(page.extrasamples)))
    alpha = next((band for band, kind in extras.items() if kind in (PREMULTIPLIED, STRAIGHT)), None)
    if not extras and count == len(colours) + 1:  # as OpenCV writes alpha
        alpha = count - 1
    roles = {role: int(band) for band, role in GDAL_BAND.findall(page.tags.valueof("GDAL_METADATA", ""))}
    if roles.keys() >= {"Red", "Green", "Blue"}:
        return [roles["Red"], roles["Green"], roles["Blue"]], alpha
    if photometric == BLACK_IS_ZERO and len(colours := [band for band in range(count) if band != alpha]) not in (1, 3):
        raise InputError(f"it has {len(colours)} bands and does not say which are colours: save one, or three as RGB")
    return colours, alpha


def _conversions(page: Any, photometric: int) -> list[Callable[[np.ndarray], np.ndarray]]:
    """Return the steps from colour samples, with alpha after them, to grey or RGB."""
    if photometric == PALETTE:
        table = (page.colormap >> 8 if page.colormap.max() > 255 else page.colormap).T.astype(np.uint8)
        return [lambda part: np.dstack([table.take(part[..., 0], axis=0), part[..., 1:].astype(np.uint8)])]
    steps: list[Callable[[np.ndarray], np.ndarray]] = []
    if page.bitspersample in range(2, 8):
        steps.append(lambda part: (part.astype(np.uint16) * 255 // (2**page.bitspersample - 1)).astype(np.uint8))
    if photometric == WHITE_IS_ZERO:
        steps.append(
            lambda part: np.dstack([1 - part[..., 0] if page.dtype.kind == "f" else ~part[..., 0], part[..., 1:]])
        )
    return [*steps, from_inks] if photometric == INKS else steps


def _check_extent(page: Any) -> None:
    """Refuse, before memory is taken for it, a page that is too large or not all there."""
    if page.imagedepth > 1:
        raise InputError(f"it is a volume of {page.imagedepth} planes, not one picture: save one plane")
    if page.is_tiled:
        check_size(page.tilewidth, page.tilelength)
    if max(page.size, int(np.prod(page.chunks, dtype=float))) > 5 * MAX_PIXELS:
        raise InputError(f"its {page.samplesperpixel} bands are too many for its size: save three as RGB")
    is_plain = page.compression == 1 and len(page.dataoffsets) == 1  # some writers overstate such a strip's length
    ends = np.add(page.dataoffsets, 0 if is_plain else page.databytecounts)
    if not ends.size or ends.max() > page.parent.filehandle.size:
        raise EOFError("its pixels end after the file does")
