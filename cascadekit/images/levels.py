"""Stretches the contrast of dark and hazy images."""

import cv2
import numpy as np

from cascadekit.arrays import Pixels

FULL_SPAN = 200  # grey levels; an image that spans as many is left alone
OUTLIERS = 0.0005  # the share of samples at each end that does not set the range
SAMPLES = 2**15


def levels(pixels: Pixels, max_gain: float) -> Pixels | None:
    """Return the table for `cv2.LUT` that stretches an image by at most `max_gain`, or None if it needs none."""
    if max_gain <= 1:
        return None
    step = max(1, round((pixels.shape[0] * pixels.shape[1] / SAMPLES) ** 0.5))
    size = -(-pixels.shape[1] // step), -(-pixels.shape[0] // step)
    samples = cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST).reshape(-1, 1)
    shares = np.cumsum(cv2.calcHist([samples], [0], None, [256], [0, 256])) / len(samples)
    low, high = np.searchsorted(shares, (OUTLIERS, 1 - OUTLIERS)).tolist()
    if high - low >= FULL_SPAN:
        return None
    gain = min(FULL_SPAN / max(high - low, 1), max_gain)
    # The room that is left stays shared between the ends as it was, so a slight stretch is a slight change.
    black = low * (255 - gain * (high - low)) / (255 - (high - low))
    table: Pixels = np.clip(np.rint((np.arange(256) - low) * gain + black), 0, 255).astype(np.uint8)
    return table


def stretched(pixels: Pixels, table: Pixels | None) -> Pixels:
    """Apply the result of `levels`."""
    return pixels if table is None else np.asarray(cv2.LUT(pixels, table))
