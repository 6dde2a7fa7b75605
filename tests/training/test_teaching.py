import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
from PIL import Image

import cascadekit
from cascadekit import Cascade, ConfigError, InputError, Layer, Windows
from cascadekit.cli import main
from cascadekit.core.curves import Calibration
from cascadekit.runs import propose_files
from cascadekit.testing import sample_examples
from cascadekit.training.teaching import Teacher, taught, unlabelled_examples
from tests.toys import toys_registered

CALLS = []


@dataclass(frozen=True)
class Corners:
    """Two squares with masks, one sure and one doubtful."""

    def generate(self, scene):
        CALLS.append(scene.id)
        boxes = np.float32([[0, 0, 20, 20], [60, 60, 80, 80]])
        return Windows(boxes, {"score": np.float32([0.8, 0.2]), "masks": np.ones((2, 1), np.float32)})


@pytest.fixture
def teacher(tmp_path):
    with toys_registered() as registry:
        registry.add("source", "corners", Corners)
        cascade = Cascade([Corners()], [Layer()], calibration=Calibration((0, 1), (0, 1), 0.5))
        cascadekit.save(cascade, tmp_path / "teacher")
        CALLS.clear()
        yield str(tmp_path / "teacher")


def test_a_model_labels_images_once_and_leaves_peoples_labels(teacher, tmp_path):
    first, second = sample_examples(tmp_path / "labelled", 2)
    first = replace(first, boxes=np.float32([[0, 0, 20, 21], [50, 50, 70, 70]]))
    sample_examples(tmp_path / "plain" / "day1", 1)
    for _ in range(2):
        known, extended, new = taught(
            [first, second], unlabelled_examples(tmp_path / "plain"), [Teacher(teacher, weight=0.5)], 1, tmp_path
        )
    assert [id for id in CALLS if id != "0"] == ["1", "day1/0"]  # the first image shows whether a plugin has changed
    np.testing.assert_array_equal(known.boxes, first.boxes)
    assert (known.trust.tolist(), known.masks.areas().tolist()) == ([1, 1], [400, 0])
    assert extended.labels[-1] == "model-labelled"
    assert extended.trust.tolist() == pytest.approx([1, 1, 0.4])
    assert new.boxes.tolist() == [[0, 0, 20, 20]]


@pytest.mark.parametrize("scores", [[0.9, 0.1], np.log([0.9, 0.1]).tolist()])
def test_a_file_serves_as_a_teacher(tmp_path, scores):
    sample_examples(tmp_path / "plain", 2)
    rows = [
        {"image_id": 1, "bbox": [0, 0, side, side], "score": score} for side, score in zip((9, 50), scores, strict=True)
    ]
    (tmp_path / "boxes.json").write_text(json.dumps(rows))
    teacher = Teacher(proposals=(str(tmp_path / "boxes.json"),))
    (example,) = taught([], unlabelled_examples(tmp_path / "plain"), [teacher], 1, tmp_path)
    assert (example.id, example.boxes.tolist(), example.trust.tolist()) == ("1", [[0, 0, 9, 9]], pytest.approx([0.9]))


def test_a_file_made_on_resized_copies_is_refused(teacher, tmp_path):
    (example,) = sample_examples(tmp_path / "plain", 1)
    images, path = unlabelled_examples(tmp_path / "plain"), tmp_path / "boxes.proposals"
    propose_files(cascadekit.load(teacher), tmp_path / "plain", path)
    assert len(taught([], images, [Teacher(proposals=(str(path),))], 1, tmp_path)[0].boxes) == 1
    Image.open(example.path).resize((300, 200)).save(example.path)
    with pytest.raises(InputError, match="the teacher saw"):
        taught([], unlabelled_examples(tmp_path / "plain"), [Teacher(proposals=(str(path),))], 1, tmp_path)


def test_what_cannot_teach_is_refused(tmp_path):
    sample_examples(tmp_path / "plain", 1)
    images, path = unlabelled_examples(tmp_path / "plain"), tmp_path / "boxes.json"
    with pytest.raises(ConfigError, match="need a teacher"):
        taught([], images, [], 1, tmp_path)
    for row, cause in [
        ({"image_id": 0, "score": 70}, "not confidences"),
        ({"image_id": 5, "score": 1}, "no training image"),
    ]:
        path.write_text(json.dumps([{**row, "bbox": [0, 0, 9, 9]}]))
        with pytest.raises(InputError, match=cause):
            taught([], images, [Teacher(proposals=(str(path),))], 1, tmp_path)


def test_the_command_trains_on_a_teachers_labels_alone(teacher, tmp_path):
    sample_examples(tmp_path / "plain", 4)
    arguments = ["--unlabelled", tmp_path / "plain", "--teacher", teacher, "--out", tmp_path / "pupil", "--jobs", 1]
    assert main(["train", *map(str, arguments), "cascade=paper", "source=prior", "source.prior.count=200"]) == 0
    boxes = cascadekit.load(tmp_path / "pupil").propose(tmp_path / "plain/0.png", top=5).boxes
    assert np.median(boxes[:, 2:]) < 35
