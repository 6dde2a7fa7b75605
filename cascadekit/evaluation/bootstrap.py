"""Confidence intervals by drawing images again. Objects of one image are alike, so they are drawn together."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cascadekit.arrays import Indices

RESAMPLES = 1000
BLOCK = 50  # resamples at a time, which bounds memory


class Estimate(NamedTuple):
    """A figure and the ends of its 95% interval."""

    value: float
    low: float
    high: float


def estimate(datasets: Sequence[tuple[Indices, np.ndarray]]) -> Estimate:
    """Return the plain mean over datasets of their objects' mean value. Each gives its objects' images and values.

    With each object's difference between two methods as its value, this is the paired difference.

    >>> estimate([(np.arange(3), np.full(3, 0.5)), (np.arange(9), np.zeros(9))])
    Estimate(value=0.25, low=0.25, high=0.25)
    """
    samples = [
        resampled_means(images, [np.arange(len(values))], [{"": values}], seed)[0][""]
        for seed, (images, values) in enumerate(datasets)
    ]
    return Estimate(float(np.mean([values.mean() for _, values in datasets])), *interval(np.mean(samples, axis=0)))


def resampled_means(
    images: Indices, members: Sequence[Indices], values: Sequence[Mapping[str, np.ndarray]], seed: int = 0
) -> list[dict[str, np.ndarray]]:
    """Return the means of each group's values in each resample; NaN where no member was drawn.

    Args:
        images: Each object's image.
        members: Each group's objects.
        values: Each group's columns, with a row for each member. All groups have the same names.
        seed: For the draws.
    """
    _, owners = np.unique(images, return_inverse=True)
    count = int(owners.max()) + 1
    places = np.repeat(np.arange(len(members)), [len(rows) for rows in members]), owners[np.concatenate(members)]
    columns = [np.ones(len(places[0])), *(np.concatenate([group[name] for group in values]) for name in values[0])]
    sums_by_image = sparse.vstack([sparse.csr_array((column, places), (len(members), count)) for column in columns])
    rng, blocks = np.random.default_rng(seed), []
    for _ in range(RESAMPLES // BLOCK):
        draws = rng.integers(count, size=(count, BLOCK)) * BLOCK + np.arange(BLOCK)
        blocks.append(sums_by_image @ np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape))
    sums = np.concatenate(blocks, axis=1).reshape(len(columns), len(members), RESAMPLES)
    with np.errstate(invalid="ignore"):
        means = sums[1:] / sums[0]
    return [dict(zip(values[0], means[:, group], strict=True)) for group in range(len(members))]


def interval(samples: np.ndarray) -> list[float]:
    """Return the ends of the central 95% of one figure's resamples."""
    return [float(end) for end in np.percentile(samples[~np.isnan(samples)], [2.5, 97.5])]
