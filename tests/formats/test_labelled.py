"""Datasets that a run writes, as other tools and our own readers open them."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import supervision as sv
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from lxml import etree
from PIL import Image
from pycocotools import mask as coco

from cascadekit import Masks
from cascadekit.datasets import read_dataset
from cascadekit.formats.labelled.outlines import outlines
from cascadekit.formats.records import Entry, Name, Record
from tests.damage import seeded
from tests.pictures import save_picture
from tests.runs.shapes import BOXES, SIZE, bitmaps, model, picture

SUPERVISION = {
    "yolo": lambda masks: sv.DetectionDataset.from_yolo("o/images", "o/labels", "o/data.yaml", masks),
    "coco-dataset": lambda masks: sv.DetectionDataset.from_coco("o/images", "o/instances.json", masks),
    "voc": lambda masks: sv.DetectionDataset.from_pascal_voc("o/JPEGImages", "o/Annotations", masks),
}
LABELS = {"yolo": "labels/a.txt", "coco-dataset": "instances.json", "voc": "Annotations/a.xml"}


@pytest.mark.parametrize("masks", [False, True])
@pytest.mark.parametrize("format", SUPERVISION)
def test_supervision_and_our_reader_see_the_same_objects(shapes, format, masks):
    save_picture(Path("photos/side/a.png"), np.rot90(picture()), orientation=6)
    Image.fromarray(picture()[..., 0].astype(np.uint16) * 16).save("photos/deep.tif")
    Path("photos/failed.png").touch()
    assert (
        shapes(f"find photos --format {format} --out o --range 0 4080", "masks.model" if masks else "boxes.model") == 1
    )
    ours, theirs = read_dataset("o"), SUPERVISION[format](masks)
    assert [example.path.name for example in ours] == ["a.png", "b.png", "deep.png", "side_a.png"]
    assert ours[0].path.read_bytes() == Path("photos/a.png").read_bytes()
    assert (len(ours[1].boxes), ours.classes, theirs.classes) == (0, ["object"], ["object"])
    for example in (ours[0], *ours[2:]):
        np.testing.assert_allclose(example.boxes, BOXES[:2], atol=1e-3)
    assert [len(found) for _, _, found in theirs] == [2, 0, 2, 2]
    for _, pixels, found in (one for one in theirs if len(one[2])):
        np.testing.assert_allclose(pixels, picture(), atol=3)
        np.testing.assert_allclose(found.xyxy, BOXES[:2], atol=1 if format == "voc" else 1e-3)  # its far sides differ
        for own, truth in zip(found.mask, bitmaps(), strict=False) if masks else ():
            assert (own & truth).sum() / (own | truth).sum() > (0.999 if format == "coco-dataset" else 0.9)
    assert "model-labelled" in Path("o", "data.yaml" if format == "yolo" else LABELS[format]).read_text()


@pytest.mark.parametrize("format", LABELS)
def test_corrected_labels_are_never_replaced(shapes, capsys, format):
    line, labels = f"find photos --format {format} --out o --overwrite", Path("o", LABELS[format])
    assert shapes(line) == shapes(line) == 0
    labels.write_text(corrected := labels.read_text().replace("8", "9"))
    assert (shapes(line), labels.read_text()) == (1, corrected)
    assert f"{LABELS[format]}, which was changed" in capsys.readouterr().err
    labels.unlink()
    assert (shapes(line), labels.exists()) == (1, False)


def test_convert_writes_the_same_dataset_from_the_same_images_only(shapes, capsys):
    assert shapes("propose photos --out o.proposals") == shapes("propose photos --format voc --out direct") == 0
    assert shapes("convert o.proposals --format voc --out o") == 1
    assert "--images" in capsys.readouterr().err
    assert shapes("convert o.proposals --format voc --out o --images photos") == 0
    assert Path("o.run").read_bytes() == Path("direct.run").read_bytes()  # it has the files' checksums
    save_picture(Path("photos/b.png"))
    assert shapes("convert o.proposals --format voc --out other --images photos") == 1
    assert not list(Path().glob("other*"))


def test_names_that_a_file_system_confuses_stay_apart(shapes):
    for name in ("x/a.png", "x_a.png", "y/x_a.png", "X/A.png"):
        save_picture(Path("photos", name))
    assert shapes("find photos --format yolo --out o") == 0
    assert len({path.name.casefold() for path in Path("o/labels").iterdir()}) == len(
        list(Path("photos").rglob("*.png"))
    )


@pytest.mark.parametrize("masks", [False, True])
def test_label_studio_gets_percentages_that_fit_its_interface(shapes, masks):
    shutil.move("photos/a.png", "photos/a&b #1.png")
    assert shapes("find photos --format label-studio --out o", "masks.model" if masks else "boxes.model") == 0
    task, empty = json.loads(Path("o/tasks.json").read_text())
    assert task["data"] == {"image": "/data/local-files/?d=images/a%26b%20%231.png"}
    assert (Path("o/images/a&b #1.png").exists(), empty["predictions"][0]["result"]) == (True, [])
    assert "model-labelled" in task["predictions"][0]["model_version"]
    for region, box in zip(task["predictions"][0]["result"], BOXES[:2], strict=True):
        (tool,) = etree.parse("o/config.xml").xpath(f"//*[@name='{region['from_name']}']")
        value = region["value"]
        assert (tool.tag.lower(), [tool[0].get("value")]) == (region["type"], value[region["type"]])
        points = (
            value["points"] if masks else np.cumsum([[value["x"], value["y"]], [value["width"], value["height"]]], 0)
        )
        np.testing.assert_allclose(np.ravel([np.min(points, 0), np.max(points, 0)]) * (SIZE * 2) / 100, box)


@seeded(60)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=3)))
def test_an_outline_covers_all_parts_of_a_mask_and_spans_its_box(cells):
    from scipy.ndimage import binary_fill_holes

    bitmap = np.pad(np.kron(cells, np.ones((12, 12), bool)), 3)
    height, width = bitmap.shape
    box, masks = np.float32([[3, 3, width - 3, height - 3]]), Masks.from_arrays([bitmap], (width, height))
    (points,) = outlines(Record(Entry(Name(0, ""), masks.size), box, np.ones(1), {"masks": masks}))
    np.testing.assert_allclose([*points.min(0), *points.max(0)], box[0])
    drawn, truth = coco.frPyObjects([points.ravel().tolist()], height, width), binary_fill_holes(bitmap)
    assert not cells.any() or coco.iou(drawn, [coco.encode(np.asfortranarray(truth, np.uint8))], [0]) > 0.9


def test_the_documented_line_gives_supervisions_detections(pytestconfig):
    (line,) = re.findall(r"detections = [^`]*", (pytestconfig.rootpath / "docs/find.md").read_text())
    for objects in (model().find(picture()), model(masks=False).find(picture()), model().find(0 * picture())):
        exec(line, names := {"sv": sv, "np": np, "objects": objects})
        found = names["detections"]
        assert (found.xyxy.tolist(), found.confidence.tolist()) == (objects.boxes.tolist(), objects.scores.tolist())
        assert np.array_equal(found.mask, bitmaps()[:2]) if objects.masks else not np.any(found.mask)
        assert (sv.BoxAnnotator().annotate(picture(), found) != picture()).any() == bool(len(objects))
