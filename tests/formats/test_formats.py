"""Each file is loaded as its consumer's documentation says, for the box 10, 20, 30, 60 in a 40×70 image."""

import csv
import json
import os
import pickle
import subprocess
from contextlib import suppress

import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from cascadekit import Cascade, InputError, Layer
from cascadekit.datasets import read_dataset
from cascadekit.formats import conventions, read_proposals, spreadsheet
from cascadekit.formats.catalog import WRITABLE
from cascadekit.formats.pickles import strictly_falling
from cascadekit.formats.records import Entry, Name, Record, Results
from cascadekit.runs import propose_files
from tests.damage import damaged, edits, seeded
from tests.pictures import noise, save_picture
from tests.toys import Fixed, toys_registered

BOXES = [[10, 20, 30, 60], [0, 0, 40, 70]]


@pytest.fixture
def voc(tmp_path):
    """Two images, listed against the order of their names. The second is stored on its side."""
    save_picture(tmp_path / "voc/JPEGImages/000009.jpg", noise(size=(40, 70)))
    save_picture(tmp_path / "voc/JPEGImages/000005.jpg", noise(size=(70, 40)), orientation=6)
    (tmp_path / "voc/ImageSets/Main").mkdir(parents=True)
    (tmp_path / "voc/ImageSets/Main/test.txt").write_text("000009\n000005\n")
    return tmp_path / "voc"


@pytest.fixture
def export(tmp_path, voc):
    def write(format, source=voc, split="test"):
        with toys_registered():
            cascade = Cascade([Fixed(tuple(map(tuple, BOXES)))], [Layer()])
            propose_files(cascade, source, tmp_path / format, format=format, split=split, overwrite=True)
        return tmp_path / format

    return write


def test_pickles(export):
    found = {
        name: pickle.loads(export(name).read_bytes()) for name in ("detectron2", "mmdetection", "pcl", "wetectron")
    }
    assert found["detectron2"]["ids"] == ["000009", "000005"]
    assert [boxes.tolist() for boxes in found["detectron2"]["boxes"]] == [BOXES, BOXES]
    assert found["detectron2"]["objectness_logits"][0].dtype == np.float32
    assert found["mmdetection"]["JPEGImages/000005.jpg"]["bboxes"].tolist() == BOXES
    assert found["pcl"]["indexes"] == found["wetectron"]["ids"] == [9, 5]
    assert found["pcl"]["boxes"][1][0].tolist() == [10, 20, 29, 59]
    assert [boxes[0].tolist() for boxes in found["wetectron"]["boxes"]] == [[10, 20, 29, 59], [20, 10, 59, 29]]


def test_pickles_load_under_numpy_1(export):
    if not (python := os.environ.get("CASCADEKIT_NUMPY1_PYTHON")):
        pytest.skip("needs CASCADEKIT_NUMPY1_PYTHON to name a Python with NumPy 1.x")
    script = (
        "import numpy, pickle, sys; print(numpy.__version__[0], [pickle.load(open(p, 'rb')) for p in sys.argv[1:]])"
    )
    printed = subprocess.check_output(
        [python, "-c", script, *map(export, ["detectron2", "mmdetection", "pcl"])], text=True
    )
    assert printed.startswith("1 ")
    assert printed.count("dtype=float32") == 12


def test_matlab_and_numpy_files(export):
    cells = scipy.io.loadmat(export("fast-rcnn"))["boxes"].ravel()
    assert [(cell.dtype, cell[0].tolist()) for cell in cells] == [(np.float64, [21, 11, 60, 30])] * 2
    assert scipy.io.loadmat(export("fast-rcnn-demo") / "000009_boxes.mat")["boxes"][0].tolist() == [10, 20, 29, 59]
    assert scipy.io.loadmat(export("fast-rcnn-ijcv") / "000009.mat")["boxes"][0].tolist() == [11, 21, 30, 60]
    assert np.load(export("detreg") / "000005.npy").tolist() == [[20, 10, 60, 30], [0, 0, 70, 40]]
    assert np.load(export("opencv") / "000009.npy")[0].tolist() == [10, 20, 20, 40]


@pytest.mark.parametrize("id", [0, "12"])
def test_pycocotools_finds_the_object(export, voc, id):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    annotation = {"id": 1, "image_id": id, "category_id": 7, "bbox": [10, 20, 20, 40], "area": 800, "iscrowd": 0}
    images = [{"id": id, "file_name": "JPEGImages/000009.jpg"}]
    (path := voc / "a.json").write_text(
        json.dumps({"images": images, "annotations": [annotation], "categories": [{"id": 7}]})
    )
    truth = COCO(path)
    evaluator = COCOeval(truth, truth.loadRes(str(export("coco", path, None))), "bbox")
    evaluator.params.useCats = 0
    for step in (evaluator.evaluate, evaluator.accumulate, evaluator.summarize):
        step()
    assert evaluator.stats[6] == 1


@pytest.mark.parametrize("format", WRITABLE)
def test_every_format_is_read_back(export, voc, format):
    dataset = read_dataset(voc, "test", needs_objects=False)
    found = read_proposals(export(format), format if format in ("csv", "opencv") else None, dataset)
    assert {id: (one.boxes.tolist(), one.size) for id, one in found.items()} == dict.fromkeys(
        ["000009", "000005"], (BOXES, (40, 70))
    )


@pytest.mark.parametrize("protocol", [2, 5])
def test_other_tools_files_are_sorted_and_converted(tmp_path, voc, protocol):
    boxes = np.array([[0, 0, 39, 69], [10, 20, 29, 59]], np.uint16, order="F")
    content = {"indexes": [np.int64(9)], "boxes": [boxes], "scores": [np.float32([[1], [2]])]}
    (path := tmp_path / "old.pkl").write_bytes(pickle.dumps(content, protocol))
    dataset = read_dataset(voc, "test", needs_objects=False)
    assert read_proposals(path, dataset=dataset)["000009"].boxes.tolist() == BOXES
    (soco := tmp_path / "soco/cat").mkdir(parents=True)
    (soco / "000009.pkl").write_bytes(pickle.dumps({"label": boxes, "regions": [{"rect": (10, 20, 19, 39)}]}, protocol))
    assert read_proposals(soco.parent, dataset=dataset)["000009"].boxes.tolist() == BOXES[:1]


def test_a_pickle_runs_no_code(tmp_path):
    class Intruder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (path := tmp_path / "a.pkl").write_bytes(pickle.dumps({"boxes": Intruder()}))
    with pytest.raises(InputError, match="mkdir; only plain containers"):
        read_proposals(path)
    assert not (tmp_path / "ran").exists()


def test_names_stay_text_in_csv(export, tmp_path):
    names = ["'quoted", '=SUM(1,"2")', "@100%"]
    for name in names:
        save_picture(tmp_path / f"-odd/{name}.png")
    path = export("csv", tmp_path / "-odd", None)
    assert all(row[0][0] == row[1][0] == "'" for row in list(csv.reader(path.read_text().splitlines()))[1:])
    assert list(read_proposals(path, "csv")) == names


@pytest.mark.parametrize(
    ("format", "examples"), [("native", 150), ("coco", 150), ("csv", 150), ("pcl", 8), ("fast-rcnn", 8)]
)
def test_a_damaged_file_gives_boxes_or_an_error(export, format, examples):
    whole = (path := export(format)).read_bytes()

    @seeded(examples)
    @given(edits)
    def check(changes):
        path.write_bytes(damaged(whole, changes))
        with suppress(InputError):
            assert all(np.isfinite(one.boxes).all() for one in read_proposals(path, format).values())
            assert format != "native" or path.read_bytes() == whole

    check()


@seeded(100)
@given(
    st.lists(st.integers(0, 10**6), min_size=4, max_size=4),
    st.builds(conventions.Convention, st.integers(0, 1), *[st.booleans()] * 3),
)
def test_conventions_give_a_box_back(sixteenths, convention):
    x, y, width, height = np.array(sixteenths) / 16
    boxes = np.float32([[x, y, x + width + 1, y + height + 1]])
    assert np.array_equal(convention.to_xyxy(convention.from_xyxy(boxes)), boxes)


@seeded(100)
@given(st.lists(st.sampled_from([-2, -0.0, 0, 0.5, 3]) | st.floats(-9, 9, width=32)))
def test_ties_are_broken_by_the_smallest_steps(values):
    scores = np.float32(sorted(values, reverse=True))
    assert (np.diff(strictly_falling(scores)) < 0).all()
    assert np.allclose(strictly_falling(scores), scores, atol=1e-4)


@seeded(100)
@given(st.floats(0, 2**20, width=32), st.floats(allow_nan=False, allow_infinity=False, width=32))
def test_csv_gives_each_number_back_exactly(tmp_path, side, score):
    record = Record(Entry(Name("a.0,],[", "p/a.png")), np.float32([[0, side, side, side]] * 2), np.float32([score] * 2))
    with (path := tmp_path / "a.csv").open("wb") as file:
        spreadsheet.write(Results(None, [record.entry], lambda: iter([record])), [record.entry.name.id], file)
    found = read_proposals(path)["a.0,],["]
    assert (found.boxes.tolist(), found.scores.tolist()) == (record.boxes.tolist(), record.scores.tolist())
