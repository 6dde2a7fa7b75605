import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cascadekit import Cascade, Example, InputError, Layer, Proposals, evaluate, evaluate_proposals
from cascadekit.boxes import as_boxes, exact_overlaps
from cascadekit.core.curves import Calibration
from cascadekit.testing import sample_examples
from tests.toys import Scatter, Sum, Vividness

A, B, NOTHING = [0, 0, 10, 10], [20, 20, 40, 40], [50, 50, 60, 60]
DATASET = [Example(id, Path(id), (99, 99), as_boxes(boxes)) for id, boxes in {"a": [A, B], "b": [A], "c": [B]}.items()]
# By score: a hit, its repeat, a miss, a hit at an IoU of exactly 0.5, and a hit.
FOUND = {
    "a": Proposals([A, A, B], [0.95, 0.92, 0.25], (99, 99)),
    "b": Proposals([NOTHING, [0, 0, 10, 5]], [0.55, 0.5], (99, 99)),
}


def slow_ap50(found, dataset):
    rows = []
    for example in dataset:
        free, own = list(range(len(example.boxes))), found[example.id][:100]
        for ious, score in zip(exact_overlaps(own.boxes, example.boxes), own.scores, strict=True):
            best = max(free, key=ious.__getitem__, default=None)
            rows.append((score, best is not None and ious[best] >= 0.5))
            if rows[-1][1]:
                free.remove(best)
    hits = np.array([hit for _, hit in sorted(rows, key=lambda row: -row[0])])
    precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
    return sum(precisions[row:].max() for row in np.flatnonzero(hits)) / sum(len(e.boxes) for e in dataset)


def test_figures_worked_out_by_hand():
    metrics = json.loads(json.dumps(evaluate_proposals(FOUND, DATASET, confidence=0.5).metrics(), allow_nan=False))
    assert metrics["ap50"] == pytest.approx((1 + 3 / 5 + 3 / 5) / 4)
    expected = {"confidence": 0.5, "boxes_per_image": 4 / 3, "precision": 2 / 4, "recall": 2 / 4, "ap50": 1.5 / 4}
    assert metrics["at_cut"] == pytest.approx(expected)
    rows = [[0.2, 0.3, 1, 0.25, 1], [0.5, 0.6, 2, 0.525, 0.5], [0.9, 1, 2, 0.935, 0.5]]
    np.testing.assert_allclose([list(row.values()) for row in metrics["reliability"]], rows, 1e-6)
    assert evaluate_proposals(FOUND, DATASET).metrics()["at_cut"]["precision"] == 3 / 5
    assert evaluate_proposals(FOUND, DATASET, confidence=1).metrics()["at_cut"]["precision"] is None


def test_ap50_agrees_with_a_plain_loop_on_crowded_images_with_ties():
    rng = np.random.default_rng(0)

    def boxes(count):
        corners = rng.integers(0, 6, (count, 2))
        return as_boxes(np.hstack([corners, corners + rng.integers(2, 5, (count, 2))]))

    dataset = [Example(id, Path("x"), (10, 10), boxes(3 * id)) for id in range(15)]
    found = {e.id: Proposals(boxes(130), -np.sort(-rng.integers(0, 70, 130)), (10, 10)) for e in dataset}
    assert evaluate_proposals(found, dataset).metrics()["ap50"] == pytest.approx(slow_ap50(found, dataset))


def test_only_scores_give_ap50_and_only_confidences_a_cut():
    def keys(change, **options):
        metrics = evaluate_proposals({id: change(own) for id, own in FOUND.items()}, DATASET, **options).metrics()
        return metrics.keys() & {"ap50", "at_cut", "reliability"}

    assert keys(lambda own: own.boxes) == keys(lambda own: replace(own, scores=-np.arange(len(own)))) == set()
    assert keys(lambda own: replace(own, scores=70 * own.scores)) == {"ap50"}
    with pytest.raises(InputError, match="no scores from 0 to 1"):
        keys(lambda own: replace(own, scores=70 * own.scores), confidence=0.5)


@pytest.mark.parametrize(("top", "min_size"), [(1000, None), (3, None), (1000, 2)])
@pytest.mark.parametrize("calibration", [None, Calibration((0, 1), (0, 1), 0.3)])
def test_a_model_scores_as_what_its_find_returns(tmp_path, top, min_size, calibration):
    examples = sample_examples(tmp_path, 2)
    cascade = Cascade([Scatter(700)], [Layer([Vividness()], Sum())], calibration=calibration)
    metrics = evaluate(cascade, examples, top=top, min_size=min_size).metrics()
    found = {e.id: cascade.find(e.path, 0, min_size=min_size) for e in examples}
    expected = evaluate_proposals(found, examples, 10**6, confidence=cascade.cut).metrics()
    assert metrics["ap50"] == pytest.approx(slow_ap50(found, examples))
    assert metrics["ap50"] > 0
    assert (metrics["at_cut"], metrics["reliability"]) == (expected["at_cut"], expected["reliability"])
    assert metrics["calibrated"] == bool(calibration)
