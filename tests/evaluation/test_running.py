import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cascadekit import Cascade, ConfigError, Example, InputError, Layer, evaluate, evaluate_proposals
from cascadekit.boxes import as_boxes, overlaps
from cascadekit.evaluation import average_recall, protocols
from cascadekit.testing import sample_examples
from tests.toys import Fixed, Scatter, Shift, Sum, Vividness


def example(id, *objects):
    boxes, labels = as_boxes([box for box, _ in objects]), tuple(label for _, label in objects)
    return Example(id, Path(f"{id}.png"), (200, 200), boxes, labels)


DATASET = [
    example("a", ([0, 0, 10, 10], "cat"), ([0, 0, 100, 100], "dog")),
    example("b", ([0, 0, 40, 40], "dog")),
    example(7),
]
# The best overlaps are 0.7, 1 and 0.75.
PROPOSALS = {"a": [[0, 0, 100, 60], [0, 0, 10, 7], [0, 0, 100, 100]], "b": [[0, 0, 40, 30]], 7: []}


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return sample_examples(tmp_path_factory.mktemp("images"), 5)


def test_average_recall_is_the_area_under_the_curve():
    best = np.random.default_rng(0).random(500)
    area = np.mean([(best >= threshold).mean() for threshold in np.linspace(0.5, 1, 5001)])
    assert average_recall(best) == pytest.approx(area, abs=1e-3)
    with pytest.raises(InputError):
        average_recall([])


def test_figures_worked_out_by_hand():
    evaluation = evaluate_proposals(PROPOSALS, DATASET)
    metrics = json.loads(json.dumps(evaluation.metrics(), allow_nan=False))
    assert evaluation.overlaps(1) == pytest.approx([1 / 60, 0.6, 0.75])
    assert evaluation.best_rows.tolist() == [1, 2, 0]
    assert evaluation.recall_by_count(0.7)[:3] == pytest.approx([1 / 3, 2 / 3, 1])
    assert evaluation.average_recall(where=evaluation.objects.labels == "dog") == 0.75
    assert (metrics["protocol"], metrics["objects"], metrics["warnings"]) == ("best-overlap", 3, [])
    assert metrics["ar@100"] == metrics["ar@1000"] == pytest.approx((0.4 + 1 + 0.5) / 3)
    assert metrics["mabo"] == pytest.approx((0.7 + 0.875) / 2)
    for table, expected in [
        ("by_size", {"small": 0.4, "medium": 0.5, "large": 1}),
        ("by_class", {"cat": 0.4, "dog": 0.75}),
    ]:
        assert {name: group["ar@100"] for name, group in metrics[table].items()} == pytest.approx(expected)


def test_top_cuts_the_boxes():
    assert evaluate_proposals(PROPOSALS, DATASET, top=2).overlaps(1000).tolist() == [0.7, 0.6, 0.75]


def test_images_without_proposals_count_as_missed_and_stray_ids_are_named():
    evaluation = evaluate_proposals({"b": PROPOSALS["b"], "stray": []}, DATASET)
    assert evaluation.average_recall() == pytest.approx(0.5 / 3)
    missed, stray = evaluation.warnings
    assert "2 of 3 images" in missed
    assert "'stray'" in stray


@pytest.mark.parametrize(
    ("proposals", "cause"),
    [
        ({"x": PROPOSALS["a"]}, r"no id of the proposals \('x'\) is an id of the dataset \('a', 'b', '7'\)"),
        ({}, "there are none"),
        ({"a": np.zeros((4, 5))}, r"not \(N, 4\)"),
        ({"a": [[0, 0, np.nan, 1]]}, "NaN"),
    ],
)
def test_unusable_proposals_never_score_zero(proposals, cause):
    with pytest.raises(InputError, match=cause):
        evaluate_proposals(proposals, DATASET)


def test_senseless_requests_are_refused():
    with pytest.raises(InputError, match="no image has an object"):
        evaluate_proposals(PROPOSALS, DATASET[2:])
    with pytest.raises(ConfigError, match="known: best-overlap, coco"):
        evaluate_proposals(PROPOSALS, DATASET, protocol="voc")
    with pytest.raises(ConfigError, match="not for 77"):
        evaluate_proposals(PROPOSALS, DATASET).overlaps(77)


def test_intervals_follow_images_and_not_objects():
    rng = np.random.default_rng(0)
    heights = rng.uniform(50, 100, 400)
    proposals = {number: [[0, 0, 100, height]] for number, height in enumerate(heights)}
    error = 1.96 * np.std(heights / 50 - 1) / np.sqrt(400)
    for copies in (1, 5):
        dataset = [example(number, *[([0, 0, 100, 100], "cat")] * copies) for number in proposals]
        metrics = evaluate_proposals(proposals, dataset).metrics()
        assert np.subtract(metrics["intervals"]["ar@100"], metrics["ar@100"]) == pytest.approx(
            [-error, error], rel=0.15
        )


@pytest.mark.parametrize("protocol", protocols.PROTOCOLS)
def test_the_size_of_the_tables_changes_nothing(examples, monkeypatch, protocol):
    proposals = {e.id: Cascade([Scatter(900)], [Layer()]).propose(e.path) for e in examples}
    whole = evaluate_proposals(proposals, examples, protocol=protocol).metrics()
    monkeypatch.setattr(protocols, "LARGEST_TABLE", 100)
    assert evaluate_proposals(proposals, examples, protocol=protocol).metrics() == whole


def test_a_cascade_scores_as_its_proposals_and_accounts_for_each_layer(examples):
    cascade = Cascade([Scatter(300)], [Layer([Vividness()], Sum(), budget=40), Layer(refiner=Shift())])
    evaluation = evaluate(cascade, examples, top=10)
    best = [overlaps(e.boxes, cascade.propose(e.path, 10).boxes).max(axis=1) for e in examples]
    np.testing.assert_allclose(evaluation.overlaps(), np.concatenate(best), atol=1e-6)
    metrics = evaluation.metrics()
    assert [(layer["windows_in"], layer["windows_out"]) for layer in metrics["layers"]] == [(300, 40), (40, 10)]
    lost = sum(layer["ar_lost"] for layer in metrics["layers"])
    assert 0 < lost == pytest.approx(metrics["sources"]["ar"] - metrics["ar@10"])
    assert {"source/Scatter", "analysis/Saturation", "layer 2/Shift"} <= metrics["ms_by_stage"].keys()


def test_an_initial_set_can_be_judged_whole(examples):
    metrics = evaluate(Cascade([Scatter(100_000)], [Layer()]), examples[:1], top=100_000).metrics()
    assert metrics["ar@100000"] == metrics["sources"]["ar"] > metrics["ar@1000"]


def test_a_cascade_that_finds_nothing_scores_zero(examples):
    assert evaluate(Cascade([Fixed()], [Layer()]), examples).metrics()["ar@1000"] == 0


def test_an_image_of_another_size_than_its_labels_is_refused(examples):
    with pytest.raises(InputError, match=r"0\.png"):
        evaluate(Cascade([Scatter()], [Layer()]), [replace(examples[0], size=(90, 120))])


@pytest.mark.parametrize("protocol", protocols.PROTOCOLS)
def test_the_largest_top_changes_nothing(protocol):
    usual, largest = (evaluate_proposals(PROPOSALS, DATASET, top, protocol=protocol) for top in (1000, 2**31))
    assert largest.metrics()[f"ar@{2**31}"] == usual.average_recall() < 1


def test_objects_that_shrinking_loses_are_counted_once(examples):
    def warnings(max_side, min_share, **options):
        cascade = Cascade([Scatter(9)], [Layer()], max_side=max_side, min_share=min_share)
        return evaluate(cascade, small, **options).warnings

    small = [replace(e, boxes=as_boxes([[0, 0, 10, 10], [0, 0, 60, 60]])) for e in examples]
    (warning,) = warnings(60, 0.1)
    assert "5 of 10 objects" in warning
    assert "--min-size 10" in warning
    assert warnings(120, 0.1) == warnings(60, 0.03) == warnings(60, 0.1, min_size=10) == []
