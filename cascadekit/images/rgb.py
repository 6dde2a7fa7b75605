"""The one pass from samples of any depth to 8-bit RGB."""

from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from cascadekit.arrays import Pixels
from cascadekit.errors import InputError
from cascadekit.images.ranges import Range, chosen_range
from cascadekit.images.samples import Samples, bands

PATCHES = 64  # range and ground are judged on so many 3×3 patches along each side
GROUNDS = (255, 0, 128)  # what may show through transparent parts, in order of preference
FAINT = 40  # grey levels within which an outline is lost against its ground
LOST = 0.02  # the share of the outlines that may be
LARGE = 2**27  # bytes from which samples are converted in place


class _Part(NamedTuple):
    """Some of an image's pixels: (H, W, 1 or 3) colours, (H, W) alpha, and flags for those that hold no data."""

    colour: np.ndarray
    alpha: np.ndarray | None
    is_missing: np.ndarray | None


def to_rgb(samples: Samples, value_range: Range | None) -> Pixels:
    """Return (H, W, 3) uint8 pixels: the samples themselves, if they are that."""
    values = samples.values
    height, width, channels = values.shape
    if isinstance(values, np.ndarray) and values.dtype == np.uint8 and channels == 3 and samples.convert is None:
        is_planar = values.strides[2] > values.strides[1] > 0
        return np.asarray(cv2.merge(list(values.transpose(2, 0, 1)))) if is_planar else values
    preview = _part(samples, values[_patches(height)].take(_patches(width), axis=1))
    opaque = None if preview.alpha is None else _highest_alpha(samples)
    if preview.colour.dtype != np.uint8 and value_range is None:
        value_range = _range(samples, preview, opaque)
    ground = GROUNDS[0] if opaque is None else _ground(_colours(preview, value_range), _opacity(preview, opaque))
    pixels = _output(samples)
    for rows in bands(width, height):
        part = _part(samples, values[rows])
        colours = _colours(part, value_range)
        if opaque is not None:
            colours = _laid_over(colours, _opacity(part, opaque), ground, samples.is_premultiplied)
        pixels[rows] = colours
    return pixels


def _patches(length: int) -> np.ndarray:
    if length <= 3 * PATCHES:
        return np.arange(length)
    return np.ravel(np.linspace(0, length - 3, PATCHES).astype(int)[:, None] + np.arange(3))


def _part(samples: Samples, stored: np.ndarray) -> _Part:
    values = stored if samples.convert is None else samples.convert(stored)
    if values.dtype == bool:
        values = np.where(values, np.uint8(255), np.uint8(0))
    colour, alpha = (values[..., :-1], values[..., -1]) if values.shape[2] in (2, 4) else (values, None)
    is_missing = None
    if colour.dtype.kind == "f" and (is_nan := np.isnan(colour)).any():
        is_missing = reduce(np.logical_or, is_nan.transpose(2, 0, 1))  # several times faster than any(axis=2)
    if samples.no_data is not None and colour.dtype != np.uint8:
        is_marked = (stored[..., : colour.shape[2]] == samples.no_data).all(axis=2)
        is_missing = is_marked if is_missing is None else is_missing | is_marked
    return _Part(colour, alpha, is_missing)


def _range(samples: Samples, preview: _Part, opaque: float | None) -> Range:
    is_finite = np.isfinite(preview.colour)
    parts = (samples.values[rows] for rows in bands(*samples.values.shape[1::-1]))
    if samples.no_data is None and not is_finite.any() and not any(np.isfinite(part).any() for part in parts):
        raise InputError("the image holds nothing but NaN or infinity")
    is_valid = np.ones(is_finite.shape[:2], bool) if is_finite.all() else np.asarray(is_finite.all(axis=2))
    if preview.is_missing is not None:
        is_valid &= ~preview.is_missing
    if opaque is not None and (is_visible := is_valid & (_opacity(preview, opaque) > 0)).any():
        is_valid = is_visible
    return chosen_range(preview.colour, is_valid)


def _colours(part: _Part, value_range: Range | None) -> Pixels:
    colour = part.colour if part.colour.dtype == np.uint8 else _eight_bits(part.colour, value_range or (0, 1))
    if part.is_missing is not None:
        colour[part.is_missing] = 0
        # Single holes take their surroundings' colour, or they would be the sharpest things in the picture.
        np.copyto(colour, cv2.medianBlur(colour, 3).reshape(colour.shape), where=part.is_missing[..., None])
    return np.asarray(cv2.cvtColor(colour, cv2.COLOR_GRAY2RGB)) if colour.shape[2] == 1 else colour


def _eight_bits(values: np.ndarray, value_range: Range) -> Pixels:
    black, white = value_range
    with np.errstate(all="ignore"):  # what overflows is clipped
        scaled = np.subtract(values, black, dtype=np.result_type(values.dtype, np.float32), order="C")
        scaled *= 255 / (white - black)
        scaled[np.isnan(scaled)] = 0
    pixels: Pixels = np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)
    return pixels


def _highest_alpha(samples: Samples) -> float | None:
    """Return the alpha that counts as opaque, or None if alpha is the same everywhere, and so says nothing."""
    height, width = samples.values.shape[:2]
    alphas = (np.asarray(_part(samples, samples.values[rows]).alpha) for rows in bands(width, height))
    ends = np.nan_to_num([(np.fmin.reduce(alpha, None), np.fmax.reduce(alpha, None)) for alpha in alphas])
    return float(ends.max()) if max(ends.min(), 0) < ends.max() else None


def _opacity(part: _Part, opaque: float) -> Pixels:
    alpha = np.asarray(part.alpha)
    return np.ascontiguousarray(alpha) if alpha.dtype == np.uint8 and opaque == 255 else _eight_bits(alpha, (0, opaque))


def _ground(colours: Pixels, opacity: Pixels) -> int:
    """Return the grey against which the outlines of the opaque parts stand out."""
    is_solid = opacity > opacity.max() // 2
    outline = colours[is_solid & (cv2.erode(is_solid.view(np.uint8), np.ones((3, 3), np.uint8)) == 0)]
    shown = (outline if len(outline) else colours[is_solid]).astype(int)
    lost = {ground: np.count_nonzero(np.abs(shown - ground).max(axis=1) < FAINT) for ground in GROUNDS}
    return min(GROUNDS, key=lambda ground: max(lost[ground], LOST * len(shown)))


def _laid_over(colours: Pixels, opacity: Pixels, ground: int, is_premultiplied: bool) -> Pixels:
    weights = np.asarray(cv2.cvtColor(opacity, cv2.COLOR_GRAY2RGB), np.uint8)
    front = colours if is_premultiplied else cv2.multiply(colours, weights, scale=1 / 255)
    return np.asarray(cv2.addWeighted(front, 1, ~weights, ground / 255, 0))


def _output(samples: Samples) -> Pixels:
    """Return room for the pixels. A large image's own memory serves, as each row lands before those still unread."""
    values = samples.values
    height, width, channels = values.shape
    is_roomy = samples.is_scratch and channels * values.dtype.itemsize >= 3
    if is_roomy and isinstance(values, np.ndarray) and values.flags.carray and values.nbytes >= LARGE:
        return values.reshape(-1).view(np.uint8)[: height * width * 3].reshape(height, width, 3)
    return np.empty((height, width, 3), np.uint8)
