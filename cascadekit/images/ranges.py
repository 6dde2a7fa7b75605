"""Chooses the values that stand for black and for white in an image that is not 8-bit."""

from numbers import Real

import cv2
import numpy as np

from cascadekit.errors import ConfigError

Range = tuple[float, float]

TAIL = 0.01  # the share of values at each end that may be outliers
FENCE = 0.5  # how far beyond the other values they then lie, in spans of those
CLIPPED = 0.0005  # the share at each end that a stretch clips
NOISE_SPANS = 32  # small objects get so many times the noise as their room
FLOAT_SLACK = 0.25  # interpolation leaves floats a little outside their scale
FLOAT_FILL, INTEGER_FILL = 0.5, 0.75  # a picture that fills less of its scale is stretched
FEWEST_LEVELS = 8  # fewer distinct values may be multiples of a power of two by chance
USUAL_FILLS = {0, -1, -32767, -32768, 65534, -(2**31), 2**31, 2**32}
USUAL_FILLS |= {2**bits - 1 for bits in range(8, 33)} | {sign * (10**n - 1) for n in range(2, 8) for sign in (-1, 1)}


def check_value_range(value_range: Range | None) -> None:
    """Refuse a range that is not two finite numbers in rising order."""
    if value_range is None:
        return
    ends = list(value_range) if np.iterable(value_range) else []
    if len(ends) != 2 or not all(isinstance(end, Real) for end in ends) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise ConfigError(f"a value range must go from a lower to a higher number, not {value_range}")


def chosen_range(colour: np.ndarray, is_valid: np.ndarray) -> Range:
    """Return black and white for (H, W, C) values, of which only the (H, W) valid pixels count.

    An 8-bit picture in a wider type gets its own values back. Another keeps the usual scale of its type if it fills
    most of it, and is otherwise stretched.

    >>> picture, everywhere = np.arange(100).reshape(10, 10, 1), np.ones((10, 10), bool)
    >>> chosen_range(picture / 255, everywhere), chosen_range(picture + 51200, everywhere)
    ((0, 1), (51200.0, 51299.0))
    """
    if not is_valid.any():
        return 0, 1
    if colour.dtype.kind == "f" and colour.itemsize > 4:
        colour = colour.clip(-1e150, 1e150)  # so that sums stay finite
    values = _valid(colour, is_valid)
    if widened := _widened(values, colour.dtype):
        return widened
    if fills := _fill_values(values):
        is_valid = is_valid & ~np.isin(colour, fills).all(axis=2)
        values = _valid(colour, is_valid)
    smooth = _despeckled(colour, is_valid, float(np.median(values[:: 1 + len(values) // 1000])))
    low, high = _ends(np.sort(smooth), TAIL)
    is_inlier = (low - FENCE * (high - low) <= values) & (values <= high + FENCE * (high - low))
    inliers = np.sort(values[is_inlier])
    if not len(inliers) or inliers[0] == inliers[-1]:  # on a flat ground, the outliers are the picture
        is_inlier[:], inliers = True, np.sort(values)
    if widened := _widened(inliers, colour.dtype):
        return widened
    black, white = _ends(inliers, CLIPPED)
    if black == white:
        black, white = _ends(inliers, 0)
    # Outliers that a median filter leaves are small objects, which must not drown in their ground's stretched noise.
    room = NOISE_SPANS * np.abs(values - smooth)[is_inlier].mean()
    black, white = min(black, max(smooth.min(), white - room)), max(white, min(smooth.max(), black + room))
    return _usual_scale(float(black), float(white), _are_whole(inliers))


def _valid(colour: np.ndarray, is_valid: np.ndarray) -> np.ndarray:
    rows = colour.reshape(is_valid.size, -1)
    return np.ravel(rows if is_valid.all() else rows.compress(is_valid.ravel(), axis=0)).astype(np.float64)


def _ends(ordered: np.ndarray, share: float) -> Range:
    """Return the lowest and highest of sorted values, without a share of them at each end."""
    cut = int(share * len(ordered))
    return float(ordered[cut]), float(ordered[-1 - cut])


def _widened(values: np.ndarray, stored: np.dtype) -> Range | None:
    """Return the scale of values that are 8-bit ones divided by 255, or multiplied by 257 or a power of two."""
    low, high = values.min(), values.max()
    if low < 0 or high >= 2**32:
        return None
    if stored.kind == "f" and high <= 1:
        levels, error = values * 255, 2 * max(np.finfo(stored).eps, np.finfo(np.float32).eps)
        return (0, 1) if (np.abs(levels - np.rint(levels)) <= error * levels).all() else None
    if not _are_whole(values):
        return None
    if high <= 255:
        return 0, 255
    for step in (257, 256, _step(high)):
        if high <= 255 * step and _are_whole(values, step) and (step % 2 or len(np.unique(values)) >= FEWEST_LEVELS):
            return 0, 255 * step
    return None


def _usual_scale(black: float, white: float, are_whole: bool) -> Range:
    """Return 0 to 1, 0 to 255 or the scale of the bits in use if a picture fills enough of it, and else its own."""
    span, step = white - black, _step(white)
    for top in () if are_whole else (1, 255):
        if -FLOAT_SLACK * top <= black and white <= (1 + FLOAT_SLACK) * top and not 0 < span < FLOAT_FILL * top:
            return 0, top
    if are_whole and black >= 0 and not 0 < span < INTEGER_FILL * 255 * step:
        return (step - 1) / 2, (step - 1) / 2 + 255 * step  # rounding then drops the low bits
    return (black, white) if span else (min(0, 2 * black), max(0, 2 * white))


def _fill_values(values: np.ndarray) -> list[float]:
    """Return the usual marks of missing or saturated pixels that lie far from all other values."""
    ordered = np.sort(values)
    levels = ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
    marks = [level for level in {*levels[:2], *levels[-2:]} if level in USUAL_FILLS or abs(level) > 1e19]
    rest = levels[~np.isin(levels, marks)]
    if len(rest) < 2:
        return []
    reach = FENCE * (rest[-1] - rest[0])
    return [level for level in marks if not rest[0] - reach <= level <= rest[-1] + reach]


def _despeckled(colour: np.ndarray, is_valid: np.ndarray, centre: float) -> np.ndarray:
    """Return the valid values after a 3×3 median filter, which removes hot pixels and dead lines."""
    offsets = np.subtract(colour, centre, dtype=np.float64, order="C").clip(-1e38, 1e38).astype(np.float32)
    offsets[~is_valid] = 0
    return np.asarray(_valid(cv2.medianBlur(offsets, 3), is_valid) + centre)


def _step(high: float) -> int:
    """Return the power of two that brings a value to 8 bits."""
    return 1 << max(0, int(high).bit_length() - 8)


def _are_whole(values: np.ndarray, step: int = 1) -> bool:
    """Tell whether all are multiples of a step. A few of them mostly settle that."""
    return all((some == np.rint(some / step) * step).all() for some in (values[::100], values))
