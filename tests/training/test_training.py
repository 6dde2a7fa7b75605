import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from cascadekit import Cascade, InputError, Layer, Learner, PluginError, Sampling, evaluate, train
from cascadekit.boxes import best_matches, mirrored
from cascadekit.testing import sample_examples
from tests.toys import Fixed, LeastSquares, Scatter, Shift, Sum, Vividness, area, serial, toy_cascade


class Recorder:
    """Keeps the batches that it is fitted on."""

    score = Sum().score

    def fit(self, batches):
        self.batches = list(batches)


class TruthRecorder(Recorder):
    needs_truth = True


@dataclass
class Interrupted(LeastSquares):
    """Stops the training once, when it is its turn."""

    flag: str = ""

    def fit(self, batches):
        if not Path(self.flag).exists():
            Path(self.flag).touch()
            raise KeyboardInterrupt
        super().fit(batches)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return sample_examples(tmp_path_factory.mktemp("images"), 4)


def weights(cascade):
    return [layer.ranker.state["weights"].tolist() for layer in cascade.layers]


def test_training_raises_recall_and_leaves_its_argument(examples, tmp_path):
    untrained = Cascade([Scatter(500)], [Layer([area, Vividness()], LeastSquares())])
    unseen = sample_examples(tmp_path, 6, seed=1)
    unranked = evaluate(replace(untrained, layers=[Layer()]), unseen).average_recall(50)
    assert evaluate(train(untrained, examples), unseen).average_recall(50) > unranked + 0.05
    assert not untrained.layers[0].ranker.state


def test_each_layer_is_trained_on_the_survivors_of_the_last(examples):
    layers = [Layer([serial], TruthRecorder(), budget=3), Layer([serial], Recorder())]
    first, second = (layer.ranker.batches for layer in train(Cascade([Scatter(10)], layers), examples).layers)
    for before, after in zip(first, second, strict=True):
        assert sorted(before.columns[~before.is_truth, 0]) == list(range(1, 11))
        assert sorted(after.columns[:, 0]) == [8, 9, 10]


def test_truth_rows_are_flagged_and_never_reach_the_next_layer(examples):
    def prefers_truth(scene, windows):
        return windows.is_truth

    layers = [Layer([prefers_truth], TruthRecorder(), budget=3), Layer([serial], Recorder())]
    first, second = (layer.ranker.batches for layer in train(Cascade([Scatter(10)], layers), examples).layers)
    for example, before, after in zip(examples, first, second, strict=True):
        np.testing.assert_array_equal(before.boxes[before.is_truth], example.boxes)
        np.testing.assert_array_equal(before.columns[:, 0], before.is_truth)
        assert len(after.boxes) == 3
        assert after.overlaps.max() < 1


def test_sampling_keeps_the_best_and_weights_the_rest(examples):
    cascade = train(Cascade([Scatter(100)], [Layer([area], Recorder(), sampling=Sampling(10, 30))]), examples[:1])
    (batch,) = cascade.layers[0].ranker.batches
    everything, _ = best_matches(cascade.trace(examples[0].path).pools[0], examples[0].boxes)
    np.testing.assert_array_equal(batch.overlaps[:10], np.sort(everything)[:-11:-1])
    assert batch.weights.tolist() == [1] * 10 + [3] * 30


def test_the_ranker_learns_the_overlaps_after_the_refiner(examples):
    source = Fixed([(examples[0].boxes[0] + 2).tolist()])
    cascade = train(Cascade([source], [Layer([area], Recorder(), refiner=Shift(-2))]), examples[:1])
    (batch,) = cascade.layers[0].ranker.batches
    assert batch.overlaps.tolist() == [1]
    np.testing.assert_array_equal(batch.targets, batch.boxes - 2)


def test_mirroring_turns_pixels_objects_and_looked_up_boxes_alike(examples):
    cascade = Cascade([Fixed(examples[0].boxes.tolist())], [Layer([Vividness()], Recorder())])
    plain, flipped = train(cascade, examples[:1], mirror=True).layers[0].ranker.batches
    np.testing.assert_array_equal(flipped.boxes, mirrored(plain.boxes, examples[0].size[0]))
    np.testing.assert_allclose(flipped.columns, plain.columns, 1e-5)
    assert flipped.overlaps.tolist() == [1, 1]


def test_a_source_is_fitted_on_objects_at_working_size(examples):
    class Memory(Learner):
        def fit(self, data):
            self.state = {"boxes": data.images[0].boxes}

        generate = Scatter().generate

    cascade = train(Cascade([Memory()], [Layer()], max_side=60), examples)
    np.testing.assert_allclose(cascade.sources[0].state["boxes"], examples[0].boxes / 2)


def test_images_without_objects_or_windows_do_no_harm(examples):
    empty = replace(examples[0], boxes=np.empty((0, 4), np.float32))
    assert np.isfinite(weights(train(toy_cascade(), [empty, *examples]))[0]).all()
    assert train(Cascade([Fixed()], [Layer([area], Recorder())]), [empty, *examples]).layers[0].ranker.batches == []
    with pytest.raises(InputError, match="no image has an object"):
        train(toy_cascade(), [empty])


def test_refit_false_keeps_what_is_fitted(examples):
    fitted = train(toy_cascade(), examples[:2])
    assert weights(train(fitted, examples[2:], refit=False)) == weights(fitted)


def test_an_interrupted_training_goes_on_without_redoing_work(examples, tmp_path):
    def counted(scene, windows):
        counted.calls.append(scene.id)
        return area(scene, windows)

    calls = counted.calls = []  # in the closure, it would be part of what the work depends on
    layers = [Layer([counted], LeastSquares(), budget=20), Layer([Vividness()], Interrupted(flag=str(tmp_path / "x")))]
    cascade = Cascade([Scatter()], layers)
    with pytest.raises(KeyboardInterrupt):
        train(cascade, examples, workspace=tmp_path / "work")
    calls.clear()
    resumed = train(cascade, examples, workspace=tmp_path / "work")
    assert len(calls) == len(examples) + 2 + 4  # to calibrate, to blend, and to sample both layers' plugins
    assert weights(resumed) == weights(train(cascade, examples))


@pytest.mark.parametrize("change", ["seed", "boxes", "images", "feature", "budget", "mirror"])
def test_a_workspace_never_serves_another_training(examples, tmp_path, change):
    cascade, mirror = toy_cascade(seed=int(change == "seed")), change == "mirror"
    train(toy_cascade(), examples, workspace=tmp_path)
    if change == "boxes":
        examples = [replace(example, boxes=example.boxes + 3) for example in examples]
    elif change == "images":
        examples = examples[:3]
    elif change == "feature":
        cascade.layers[0].features[1] = Vividness(3)
    elif change == "budget":
        cascade.layers[0].budget = 9
    again = train(cascade, examples, mirror=mirror, workspace=tmp_path)
    assert weights(again) == weights(train(cascade, examples, mirror=mirror))


def test_a_ranker_without_state_is_fitted_again_in_a_workspace(examples, tmp_path):
    cascade = Cascade([Scatter()], [Layer([area], Recorder())])
    for _ in range(2):
        assert len(train(cascade, examples, workspace=tmp_path).layers[0].ranker.batches) == 4


def test_a_diverged_fit_is_named(examples):
    class Diverging(Recorder):
        def fit(self, batches):
            self.state = {"weights": np.array([np.nan])}

    with pytest.raises(PluginError, match=r"ranker Diverging .* 'weights'"):
        train(Cascade([Scatter()], [Layer([area], Diverging())]), examples)


NOTEBOOK = """
import os, sys
from dataclasses import dataclass
from typing import Annotated
import cascadekit
from cascadekit.testing import sample_examples
from tests.toys import LeastSquares, Scatter

SCALE = 0.01

def width(scene, windows):
    open(f"{sys.argv[1]}/{os.getpid()}.pid", "w").close()
    return SCALE * (windows.boxes[:, 2] - windows.boxes[:, 0])

class Height:
    def compute(self, scene, windows):
        return SCALE * (windows.boxes[:, 3] - windows.boxes[:, 1])

@dataclass
class Side(cascadekit.Component):
    number: Annotated[int, cascadekit.Limits(ge=0, le=3)]

    def __call__(self, scene, windows):
        return SCALE * windows.boxes[:, self.number]

examples = sample_examples(sys.argv[1])
cascade = cascadekit.Cascade([Scatter()], [cascadekit.Layer([width, Height(), Side(1)], LeastSquares())])
one, two = (cascadekit.evaluate(cascadekit.train(cascade, examples, jobs=n), examples, jobs=n) for n in (1, 2))
assert (one.overlaps_by_count == two.overlaps_by_count).all()
"""


def test_functions_and_classes_of_a_notebook_work_with_several_workers(tmp_path, pytestconfig):
    subprocess.run([sys.executable, "-c", NOTEBOOK, tmp_path], check=True, cwd=pytestconfig.rootpath)
    assert len(list(tmp_path.glob("*.pid"))) > 1
