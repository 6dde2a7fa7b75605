"""An evaluation's figures and curves as plain data."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from cascadekit.evaluation.bootstrap import interval, resampled_means
from cascadekit.evaluation.measurements import Measurements
from cascadekit.evaluation.objects import SIZES
from cascadekit.evaluation.protocols import average_recall

HEADLINE_COUNTS = (10, 100, 1000, 10_000, 100_000)
HEADLINE_OVERLAPS = (0.5, 0.7, 0.9)


def headline_counts(evaluation: Measurements) -> list[int]:
    """Return the numbers of boxes for which AR is given."""
    return [count for count in evaluation.counts if count in (*HEADLINE_COUNTS, evaluation.top)]


def metrics_of(evaluation: Measurements) -> dict[str, Any]:
    """Return the figures, their 95% intervals and the curves."""
    counts = headline_counts(evaluation)
    curves = {
        "thresholds": evaluation.thresholds.tolist(),
        "recall_by_overlap": {str(count): evaluation.recall_by_overlap(count).tolist() for count in counts},
        "counts": list(evaluation.counts),
        "ar_by_count": [evaluation.average_recall(count) for count in evaluation.counts],
        "recall_by_count": {str(level): evaluation.recall_by_count(level).tolist() for level in HEADLINE_OVERLAPS},
    }
    return {
        "protocol": evaluation.protocol,
        "images": len(evaluation.examples),
        "failed_images": evaluation.failed_images,
        "missing_images": evaluation.missing_images,
        "top": evaluation.top,
        "boxes_per_image": float(evaluation.box_counts.mean()),
        **_recall_figures(evaluation, counts),
        **_detection_figures(evaluation),
        **_costs(evaluation),
        "curves": curves,
        "warnings": list(evaluation.warnings),
        "notes": list(evaluation.notes),
    }


def _recall_figures(evaluation: Measurements, counts: Sequence[int]) -> dict[str, Any]:
    objects, overlaps = evaluation.objects, evaluation.overlaps()
    sizes = {name: size for size, name in enumerate(SIZES) if objects.sizes[:, size].any()}
    classes, numbers = np.unique(objects.labels, return_inverse=True)
    members = [
        np.arange(len(objects)),
        *(np.flatnonzero(objects.sizes[:, size]) for size in sizes.values()),
        *np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1]),
    ]
    values = {
        size: {**{f"ar@{count}": evaluation.credits(count, size) for count in counts}, "abo": overlaps}
        for size in (None, *sizes.values())
    }
    matched_within = [None, *sizes.values(), *[None] * len(classes)]
    columns = [
        {name: column[rows] for name, column in values[size].items()}
        for rows, size in zip(members, matched_within, strict=True)
    ]
    samples = resampled_means(objects.images, members, columns)
    overall, *groups = (
        {
            "objects": len(rows),
            **{name: float(column.mean()) for name, column in group.items()},
            "intervals": {name: interval(means) for name, means in resampled.items()},
        }
        for rows, group, resampled in zip(members, columns, samples, strict=True)
    )
    by_class: dict[str, Any] = dict(zip(classes.tolist(), groups[len(sizes) :], strict=True))
    mabo_samples = np.nanmean([resampled["abo"] for resampled in samples[1 + len(sizes) :]], axis=0)
    figures: dict[str, Any] = {**overall, "mabo": float(np.mean([group["abo"] for group in by_class.values()]))}
    figures["intervals"]["mabo"] = interval(mabo_samples)
    return {**figures, "by_size": dict(zip(sizes, groups, strict=False)), "by_class": by_class}


def _detection_figures(evaluation: Measurements) -> dict[str, Any]:
    if evaluation.detections is None:
        return {}
    figures = evaluation.detections.figures(len(evaluation.objects), len(evaluation.examples))
    return figures if evaluation.cascade is None else {**figures, "calibrated": bool(evaluation.cascade.calibration)}


def _costs(evaluation: Measurements) -> dict[str, Any]:
    if not evaluation.pools:
        return {}
    sources = evaluation.pools[0]
    return {
        "ms_per_image": 1000 * sum(evaluation.seconds.values()),
        "ms_by_stage": {stage: 1000 * seconds for stage, seconds in evaluation.seconds.items()},
        "sources": {"windows": sources.windows, "ar": average_recall(sources.overlaps), "ms": 1000 * sources.seconds},
        "layers": [
            {
                "windows_in": before.windows,
                "windows_out": after.windows,
                "ar": average_recall(after.overlaps),
                "ar_lost": average_recall(before.overlaps) - average_recall(after.overlaps),
                "ms": 1000 * after.seconds,
            }
            for before, after in pairwise(evaluation.pools)
        ],
    }
