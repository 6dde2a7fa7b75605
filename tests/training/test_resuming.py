import os
from dataclasses import dataclass, replace

import numpy as np
import pytest

from cascadekit import Cascade, Layer, Learner, train
from cascadekit.testing import sample_examples
from cascadekit_plugins.sources.file import ProposalsFile
from tests.toys import LeastSquares, Scatter, Shift, Vividness, area

EVENTS = []


@dataclass
class Stopping(LeastSquares):
    cacheable = True

    def fit(self, batches):
        if "stop" in EVENTS:
            raise KeyboardInterrupt
        super().fit(batches)


@dataclass
class Slow(Learner):
    """An analysis that takes hours."""

    cacheable, settings = True, ("device",)
    device: str = "cpu"

    def fit(self, data):
        EVENTS.append("hours")
        self.state = {"level": np.array([image.scene().image.mean() for image in data.images])}

    def compute(self, scene):
        return self.state["level"].sum()


class Secretive(Slow):
    cacheable = None

    def fit(self, data):
        self.state = {"level": np.array([float(os.environ["GAIN"])])}


def scaled(scene, windows):
    return area(scene, windows) * scene.shared("slow")


def secretive(scene, windows):
    return area(scene, windows) * float(os.environ["GAIN"])


@pytest.fixture
def examples(tmp_path):
    EVENTS.clear()
    return sample_examples(tmp_path, 3)


@pytest.fixture
def resume(examples, tmp_path):
    """Interrupt a training at its ranker, make a change, and check that the resumed one equals a clean one."""

    def resume(cascade, change):
        EVENTS.append("stop")
        with pytest.raises(KeyboardInterrupt):
            train(cascade, examples, workspace=tmp_path / "work")
        EVENTS.clear()
        change()
        resumed, events = train(cascade, examples, workspace=tmp_path / "work"), list(EVENTS)
        np.testing.assert_array_equal(
            *(c.layers[0].ranker.state["weights"] for c in (resumed, train(cascade, examples)))
        )
        return events

    return resume


def cascade_of(feature=scaled, source=None, analysis=None):
    layer = Layer([feature, Vividness()], Stopping(), refiner=Shift(1))
    return Cascade([source or Scatter(30)], [layer], {"slow": analysis or Slow()})


def test_another_device_feature_or_time_of_a_file_keeps_the_hours(resume, examples):
    def change():
        cascade.analyses["slow"].device, cascade.layers[0].features[1] = "cuda", Vividness(2)
        os.utime(examples[0].path, (5, 5))

    cascade = cascade_of()
    assert resume(cascade, change) == []


def test_other_pixels_start_anew(resume, examples):
    assert resume(cascade_of(), lambda: examples[0].path.write_bytes(examples[2].path.read_bytes())) == ["hours"]


@pytest.mark.parametrize("parts", [{"feature": secretive}, {"analysis": Secretive()}])
def test_what_a_plugin_reads_by_itself_is_noticed(resume, monkeypatch, parts):
    monkeypatch.setenv("GAIN", "1")
    assert resume(cascade_of(**parts), lambda: monkeypatch.setenv("GAIN", "2")) == []


def test_the_file_behind_a_source_counts_for_every_image(resume, examples, tmp_path, caplog):
    def write(last):
        rows = (f'{{"image_id": {e.id}, "bbox": [1, 1, {side}, 60], "score": 1}}' for e, side in zip(examples, last))  # noqa: B905
        (tmp_path / "boxes.json").write_text(f"[{','.join(rows)}]")

    examples[:] = [replace(example, boxes=np.float32([[0, 0, 50, 50]] * 2)) for example in examples]
    write([50, 50, 50])
    resume(cascade_of(source=ProposalsFile(str(tmp_path / "boxes.json"))), lambda: write([50, 50, 90]))
    assert "Layer-1 starts anew" in caplog.text


@pytest.mark.parametrize("damage", [lambda content: content[:-200].ljust(len(content), b"\0"), lambda content: b""])
@pytest.mark.parametrize(("pattern", "events"), [("*/2.batch", []), ("*/2.moved*", []), ("*.state", ["hours"])])
def test_damaged_work_is_done_again(resume, tmp_path, damage, pattern, events):
    def change():
        (path,) = (tmp_path / "work").glob(pattern)
        path.write_bytes(damage(path.read_bytes()))

    assert resume(cascade_of(), change) == events
