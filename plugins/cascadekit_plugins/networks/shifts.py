"""What the networks predict about a box: how its sides should shift, and how good it is."""

from typing import TYPE_CHECKING

import numpy as np

from cascadekit import Floats, Indices, kernel

if TYPE_CHECKING:
    from torch import Tensor

SHIFT_UNIT = 0.2  # of the box's side; part of the model format, as every trained network's shifts are in it
LEAST_OVERLAP = 0.35  # a box that overlaps an object less is not taught to move onto it
_PRIMES = np.array([1, 67, 1009, 2539])
_OUTWARD = np.array([-1, -1, 1, 1], np.float32)
_NOISE = np.random.default_rng(0).standard_normal((4093, 4), np.float32)


def shifts_between(boxes: Floats, targets: Floats) -> Floats:
    """Return the shifts of the four sides that turn each box into its target."""
    sides = np.tile(np.maximum(boxes[:, 2:] - boxes[:, :2], 1), 2)
    shifts: Floats = (targets - boxes) / (sides * SHIFT_UNIT)
    return shifts


def shifted(boxes: Floats, shifts: Floats) -> Floats:
    """Move each box's sides, leaving it at least one pixel wide and high."""
    return _shifted(np.array(boxes, np.float32, order="C"), np.array(shifts, np.float32, order="C"))


def scattered(boxes: Floats, shifts: Floats, log_errors: Floats, scatter: float, seed: int) -> Floats:
    """Shift the sides, adding noise of `scatter` times their expected errors."""
    if scatter:
        shifts = shifts + np.float32(scatter) * _errors(log_errors) * _NOISE[lots(boxes, seed)]
    return shifted(boxes, shifts)


def loosened(boxes: Floats, shifts: Floats, log_errors: Floats, share: float, margin: float, seed: int) -> Floats:
    """Shift the sides. For a share of the boxes, also move them outward by `margin` and half their expected errors."""
    if not share:
        return shifted(boxes, shifts)
    outward = (lots(boxes, seed) < share * len(_NOISE))[:, None] * _OUTWARD
    return shifted(boxes, shifts + outward * _errors(log_errors) / 2) + outward * np.float32(margin)


def quality[Values: (np.ndarray, "Tensor")](overlaps: Values) -> Values:
    """Map overlaps to training targets in 0..1 that, like average recall, reward exact boxes most."""
    target: Values = ((overlaps - 0.3).clip(min=0) / 0.7) ** 2
    return target


def lots(boxes: Floats, seed: int) -> Indices:
    """Draw a number for each box from the pixels that it covers, so that a change in other rows leaves it alone."""
    drawn: Indices = (np.rint(boxes).astype(np.intp) @ _PRIMES + seed) % len(_NOISE)
    return drawn


def _errors(log_errors: Floats) -> Floats:
    return np.exp(np.minimum(log_errors, 1))


@kernel
def _shifted(boxes: Floats, shifts: Floats) -> Floats:
    for row in range(len(boxes)):
        for near in range(2):
            far = near + 2
            step = max(boxes[row, far] - boxes[row, near], 1) * SHIFT_UNIT
            boxes[row, near] += step * shifts[row, near]
            boxes[row, far] = max(boxes[row, far] + step * shifts[row, far], boxes[row, near] + 1)
    return boxes
