import html
import json

import numpy as np
import pytest

import cascadekit
from cascadekit.cli import main
from cascadekit.datasets import read_dataset
from cascadekit.testing import sample_examples
from tests.evaluation import coco_peer
from tests.toys import Scatter, toys_registered


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    coco_peer.write_dataset(tmp_path / "instances.json", 40)
    coco_peer.write_results(tmp_path / "instances.json", tmp_path / "results.json", 150)
    return tmp_path


def compare_with_pycocotools(annotations, results, capsys):
    assert main(["evaluate", str(annotations), "--proposals", str(results), "--protocol", "coco", "--json"]) == 0
    metrics = json.loads(capsys.readouterr().out)
    expected = coco_peer.average_recalls(coco_peer.load(annotations, results))
    assert metrics["protocol"] == "coco"
    assert 0.1 < expected[0, -1] < 0.9
    np.testing.assert_allclose(coco_peer.same_table(metrics), expected, atol=1e-4)


def test_cocos_protocol_agrees_with_pycocotools(files, capsys):
    compare_with_pycocotools(files / "instances.json", files / "results.json", capsys)


def test_it_agrees_on_real_annotations(data, tmp_path, capsys):
    annotations = data / "coco/instances.json"
    if not annotations.exists():
        pytest.skip(f"needs {annotations}")
    coco_peer.write_results(annotations, tmp_path / "results.json", 120)
    compare_with_pycocotools(annotations, tmp_path / "results.json", capsys)


def test_a_model_gets_a_summary_and_a_report(files, capsys):
    with toys_registered():
        cascadekit.save(cascadekit.Cascade([Scatter()], [cascadekit.Layer()]), "mine.safetensors")
        assert main(["evaluate", ".", "--model", "mine.safetensors", "--top", "100", "--report", "report.html"]) == 0
    text = capsys.readouterr().out
    assert "Protocol best-overlap" in text
    assert "AR@100 " in text
    assert "AR@1000" not in text
    assert all(part in text for part in ("AP50", "precision at confidence 0.50", "share correct", "no calibration"))
    assert ["layer", "1", "200", "100"] in [line.split()[:4] for line in text.splitlines()]
    assert "<h1>mine.safetensors on " in (files / "report.html").read_text("utf-8")


def test_missing_images_are_a_warning_and_no_match_is_an_error(files, capsys):
    for id, status, message in [(1, 0, "39 of 40 images have no proposals"), (999, 1, "999")]:
        (files / "few.json").write_text(json.dumps([{"image_id": id, "bbox": [0, 0, 9, 9], "score": 1}]))
        assert main(["evaluate", "instances.json", "--proposals", "few.json"]) == status
        assert message in capsys.readouterr().err


def test_failed_images_and_the_datasets_notes_stand_with_the_figures(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    examples = sample_examples(tmp_path, 3)
    images = [{"id": int(e.id), "file_name": e.path.name, "width": 120, "height": 90} for e in examples]
    boxes = [{"id": 1, "image_id": 0, "category_id": 1, "bbox": [5, 5, side, side]} for side in (40, 0)]
    content = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "shape"}]}
    (tmp_path / "instances.json").write_text(json.dumps(content))
    examples[1].path.write_bytes(examples[1].path.read_bytes()[:200])
    assert main(["propose", "instances.json", "--model", "label-free", "--out", "some.proposals"]) == 1
    command = ["evaluate", "instances.json", "--proposals", "some.proposals"]
    assert main([*command, "--json", "--report", "report.html"]) == 0
    metrics = json.loads(capsys.readouterr().out)
    assert (metrics["failed_images"], metrics["missing_images"]) == (1, 0)
    assert metrics["warnings"][0].startswith("1 of 3 images failed")
    assert metrics["notes"] == list(read_dataset("instances.json").notes) != []
    assert main(command) == 0
    for text in (capsys.readouterr().out, html.unescape((tmp_path / "report.html").read_text("utf-8"))):
        assert all(remark in text for remark in metrics["warnings"] + metrics["notes"])


def test_match_settles_what_a_number_names(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sample_examples(tmp_path, 2)
    images = [{"id": 1 - number, "file_name": f"{number}.png"} for number in (0, 1)]
    boxes = [{"id": 1 + id, "image_id": id, "category_id": 1, "bbox": [50 * id, 0, 30, 30]} for id in (0, 1)]
    content = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "shape"}]}
    (tmp_path / "instances.json").write_text(json.dumps(content))
    (tmp_path / "p.csv").write_text("image,x1,y1,x2,y2,score\n0,0,0,30,30,1\n1,50,0,80,30,1\n")
    command = ["evaluate", "instances.json", "--proposals", "p.csv", "--json"]
    assert main(command) == 1
    assert "--match" in capsys.readouterr().err
    for match, recall in (("id", 1), ("file", 0)):
        assert main([*command, "--match", match]) == 0
        assert json.loads(capsys.readouterr().out)["ar@100"] == recall


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "paper"], "cannot go with --model"),
        (["--min-size", "8"], "cannot go with"),
        (["--top", str(2**64)], "at most 2147483648"),
        (["--confidence", "nan"], "from 0 to 1"),
        (["--report", "results.json", "--overwrite"], "name it results.html"),
        (["--report", "old.html"], "--overwrite"),
        (["--report", "absent/new.html"], "does not exist"),
    ],
)
def test_a_bad_request_fails_in_one_line_before_any_work(files, capsys, arguments, cause):
    (files / "old.html").write_text("old")
    assert main(["evaluate", "instances.json", "--proposals", "results.json", *arguments]) == 1
    output, error = capsys.readouterr()
    assert (output, error.count("\n"), (files / "old.html").read_text()) == ("", 1, "old")
    assert cause in error
