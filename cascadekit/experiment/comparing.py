"""Means over datasets, and paired differences between runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cascadekit.arrays import Indices
from cascadekit.assembly.identity import identify
from cascadekit.evaluation import Evaluation
from cascadekit.evaluation.bootstrap import Estimate, estimate
from cascadekit.evaluation.metrics import headline_counts

AVERAGED = ("boxes_per_image", "abo", "mabo", "ap50", "ms_per_image")


@dataclass(frozen=True, eq=False)
class Credits:
    """Each object's share of average recall on one dataset.

    Attributes:
        objects: A hash of the objects. Two runs can be paired if it is the same.
        images: Each object's image.
        by_count: The shares, by the number of boxes.
    """

    objects: str
    images: Indices
    by_count: Mapping[int, np.ndarray]

    @staticmethod
    def of(evaluation: Evaluation) -> Credits:
        """Keep what a comparison needs of an evaluation."""
        objects, paths = evaluation.objects, [str(example.path) for example in evaluation.examples]
        by_count = {count: evaluation.credits(count) for count in headline_counts(evaluation)}
        return Credits(identify(paths, objects.images, objects.boxes).digest, objects.images, by_count)


def difference(own: Sequence[Credits], first: Sequence[Credits], count: int) -> Estimate | None:
    """Return the paired difference in AR, as a mean over datasets. None unless both have the same objects."""
    if [part.objects for part in own] != [part.objects for part in first] or count not in first[0].by_count:
        return None
    return estimate([(a.images, a.by_count[count] - b.by_count[count]) for a, b in zip(own, first, strict=True)])


def mean_metrics(metrics: Mapping[str, Mapping[str, Any]], credits: Sequence[Credits]) -> dict[str, Any]:
    """Return the plain means over datasets of the main figures and curves, and each one's own under "datasets"."""
    parts = list(metrics.values())
    recalls = {
        f"ar@{count}": estimate([(part.images, part.by_count[count]) for part in credits])
        for count in credits[0].by_count
    }
    return {
        **{key: parts[0][key] for key in ("protocol", "top")},
        **{key: sum(part[key] for part in parts) for key in ("images", "objects")},
        **{key: recall.value for key, recall in recalls.items()},
        **{key: _mean([part[key] for part in parts]) for key in AVERAGED},
        "intervals": {key: [recall.low, recall.high] for key, recall in recalls.items()},
        "curves": _mean([part["curves"] for part in parts]),
        **{
            key: [f"{name}: {text}" for name, part in metrics.items() for text in part[key]]
            for key in ("warnings", "notes")
        },
        "datasets": dict(metrics),
    }


def _mean(values: Sequence[Any]) -> Any:
    if all(value == values[0] for value in values):  # such as the counts along an axis
        return values[0]
    if isinstance(values[0], Mapping):
        return {key: _mean([value[key] for value in values]) for key in values[0]}
    return np.mean(values, axis=0).tolist()
