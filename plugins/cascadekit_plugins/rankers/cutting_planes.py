"""Minimises ½‖w‖² + C · risk(w) for a convex risk that is never negative, by cutting planes with one slack."""

import logging
from collections.abc import Callable

import numpy as np

from cascadekit import kernel

# The plane δ − ⟨w, ψ⟩ that touches the risk from below at some w, as ψ and δ.
Plane = tuple[np.ndarray, float]

MOST_PLANES = 1000
_MOST_STEPS = 1_000_000


def minimise(plane_at: Callable[[np.ndarray], Plane], size: int, c: float, tolerance: float) -> np.ndarray:
    """Return weights whose objective is within the share `tolerance` of the lowest possible."""
    slopes, offsets, duals = np.zeros((1, size)), np.zeros(1), np.array([c], float)  # the first plane says risk ≥ 0
    weights = best = np.zeros(size)
    lowest = np.inf
    for _ in range(MOST_PLANES):
        slope, offset = plane_at(weights)
        objective = float(weights @ weights / 2 + c * (offset - weights @ slope))
        if objective < lowest:
            lowest, best = objective, weights
        slopes, offsets, duals = np.vstack([slopes, slope]), np.append(offsets, offset), np.append(duals, 0)
        _maximise_dual(slopes @ slopes.T, offsets, duals, tolerance * lowest / c / 10)
        weights = duals @ slopes
        if lowest - (duals @ offsets - weights @ weights / 2) <= tolerance * lowest:
            break
    else:
        logging.getLogger("cascadekit").warning(
            "The ranker stopped short of its tolerance; a lower c converges sooner."
        )
    return best


@kernel
def _maximise_dual(gram: np.ndarray, offsets: np.ndarray, duals: np.ndarray, tolerance: float) -> None:
    """Move weight from the slackest plane in use to the most violated one, until they are level."""
    violations = offsets.copy()
    for plane in range(len(duals)):
        for other in range(len(duals)):
            violations[plane] -= gram[plane, other] * duals[other]
    for _ in range(_MOST_STEPS):
        gainer, loser = 0, -1
        for plane in range(len(duals)):
            if violations[plane] > violations[gainer]:
                gainer = plane
            if duals[plane] > 0 and (loser < 0 or violations[plane] < violations[loser]):
                loser = plane
        gap = violations[gainer] - violations[loser]
        if gap <= tolerance:
            return
        curvature = gram[gainer, gainer] + gram[loser, loser] - 2 * gram[gainer, loser]
        step = min(duals[loser], gap / max(curvature, 1e-300))
        duals[gainer] += step
        duals[loser] -= step
        for plane in range(len(duals)):
            violations[plane] -= step * (gram[gainer, plane] - gram[loser, plane])
