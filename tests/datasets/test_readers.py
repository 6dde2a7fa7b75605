"""Each quirk gives the clean file's result, the box 10, 20, 30, 40 of a cat in an 80×50 image, or a message."""

import json
import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cascadekit import ConfigError, InputError
from cascadekit.datasets import read_dataset
from tests.damage import damaged, edits, seeded
from tests.label_files import BOX, CAT, SIZE, XML, YOLO, coco, labelme, lay_out, voc, yolo
from tests.pictures import noise, save_picture

MASK = {"size": [50, 80], "counts": [520, *[20, 30] * 19, 20, 2510]}
TURNED = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
CVAT = "<source><database>Unknown</database><annotation>Unknown</annotation><image>Unknown</image></source>"
FROM_ZERO = XML.replace("11", "10").replace("21", "20")


@pytest.mark.parametrize(
    ("files", "note"),
    [
        (voc(XML), ""),
        (voc(XML.replace(">11<", "> 11.0 <")), ""),
        (voc(XML.replace("<name>", f"<Difficult>False</Difficult><part><name>ear</name>{BOX}</part><name>")), ""),
        (voc(XML.replace("80", "0").replace("a.jpg", "C:\\old")), ""),
        (voc(XML.replace(BOX, "<polygon><x1>11</x1><y1>40</y1><x2>30</x2><y2>21</y2></polygon>")), ""),
        (voc(f'\n<?xml version="1.0" encoding="gb2312"?>{XML}'.encode("gb2312")), ""),
        (voc(f'<?xml version="1.0" encoding="utf8"?>{XML}'), ""),
        (voc(XML.encode("utf-16")), ""),
        ({"Annotations/other.XML": XML}, ""),
        (voc(FROM_ZERO.replace(SIZE, SIZE + CVAT)), ""),
        (voc(FROM_ZERO.replace(SIZE, SIZE + "<owner><name>Label Studio</name></owner>")), ""),
        (voc(XML.replace(BOX, BOX + TURNED)), ""),
        (
            voc(XML.replace(BOX, "<robndbox><cx>20.5</cx><cy>30.5</cy><w>19</w><h>19</h><angle>0</angle></robndbox>")),
            "",
        ),
        ({"xmls/a.xml": XML}, ""),
        ({"a.json": coco(bbox=None, segmentation=MASK)}, ""),
        ({"a.json": coco(bbox=[0, 0, 0, 0], segmentation=[[10, 20, 30, 40, 15, 25]])}, ""),
        ({"a.json": coco(bbox=[10, 20, 30, 40], bbox_mode=0)}, ""),
        ({"a.json": coco({"file_name": "/data/upload/%61.jpg"})}, ""),
        ({"a.json": coco(iscrowd=1, segmentation=MASK, attributes={"occluded": False, "rotation": 30})}, "CVAT"),
        ({"annotations/instances_default.json": coco(iscrowd=1, segmentation=MASK)}, "CVAT"),
        ({"images/a.json": labelme()}, ""),
        ({"labels/renamed.json": labelme(imagePath="..\\images\\a.jpg")}, ""),
        ({"images/a.json": labelme({"shape_type": "circle", "points": [[20, 30], [26, 38]]}, imagePath="b.png")}, ""),
        ({"images/a.json": labelme({"shape_type": "mask", "points": [[10, 20], [29, 39]]})}, ""),
        ({"images/a.json": labelme({"shape_type": None, "points": [[10, 20], [30, 25], [12, 40]]})}, ""),
        ({"images/a.json": labelme(*({"group_id": 0, "points": [[x, 20], [x + 5, 40]]} for x in (10, 25)))}, ""),
        ({"images/a.json": labelme({}, {"shape_type": "line"}, {"shape_type": "point"})}, "lines or background: 2"),
        ({"images/a.json": labelme({}, {"label": "__ignore__"})}, "ignored regions"),
        ({"labels/a.jpg.txt": YOLO, "classes.txt": "猫"}, ""),
        ({"images/a.txt": YOLO, "images/a.jpg.aux.xml": "<PAMDataset/>", "images/classes.txt": "猫"}, ""),
        (voc(XML.replace(BOX, BOX + BOX.replace("30", "11"))), "empty"),
        ({"a.json": coco(), "results.json": "[]"}, ""),
        ({"a.json": coco({"width": -1, "height": None, "id": "0"}).encode("utf-8-sig")}, ""),
        ({"a.json": coco({"file_name": "D:\\work\\..\\a.jpg"}, bbox=[], segmentation=[[10, 20, 30, 20, 15, 40]])}, ""),
        ({"annotations/instances_val.json": coco(iscrowd=0.0, bbox=["10", 20, 20.0, 20])}, ""),
        ({"a.json": coco({"height": 51})}, "labelled 80×51"),
        (yolo(YOLO), ""),
        ({"labels/a.txt": "\ufeff0.0\t0.25 0.6 0.25 0.4\r\n\r\n", "data.yaml": "names: {0: 猫}"}, ""),
        (yolo(YOLO * 2), "repeated"),
        (yolo(YOLO.strip() + " 0.9"), "confidence"),
        (yolo("0 0.125 0.4 0.375 0.4 0.2 0.8"), "polygons"),
        ({"labels/a.txt": YOLO.strip() + " 0.1 0.1 2", "data.yaml": "names: [猫]\nkpt_shape: [1, 3]"}, ""),
    ],
)
def test_quirks(tmp_path, files, note):
    dataset = read_dataset(lay_out(tmp_path, files))
    (example,) = dataset
    assert (example.boxes.tolist(), example.labels, example.size) == (CAT, ("猫",), (80, 50))
    assert example.path == tmp_path / "images/a.jpg"
    assert note in dataset.notes[0] if note else not dataset.notes


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (voc(XML.replace("猫", "a & b")), "a.xml is not valid XML"),
        (voc(XML.replace("猫", "狗").encode("gbk")), "a.xml is not valid XML"),
        (voc(XML.replace("11", "1,1")), "a.xml, line 1: xmin is '1,1'"),
        (voc('<!DOCTYPE a [<!ENTITY e SYSTEM "a.xml">]>' + XML.replace("猫", "&e;")), "entity"),
        ({"a.json": coco(iscrowd=1)}, "no usable objects"),
        ({"a.json": coco(bbox=[1, 2, 3, float("nan")])}, r"annotations\[0\].bbox"),
        (yolo("0 20 30 20 20"), "line 1: values must be fractions"),
        ({"labels/b.txt": YOLO}, r"no label file .*b\.txt"),
        ({**yolo(YOLO), "labels/b.txt": YOLO, "labels/x/c_1.txt": YOLO}, r"b\.txt, .*c_1\.txt.*--skip-missing"),
        ({**yolo(YOLO), "labels/b.txt": YOLO, "images/b.jpg": "damaged"}, r"b\.jpg.*--skip-missing"),
        (yolo("0 0.7 0.6 0.2 0.3 0.65 0.7 0.75 0.5"), "look like poses: pass --keypoints"),
        (yolo(YOLO.strip() + " 0.2 0.7 1 0 0 0"), "look like poses: pass --keypoints"),
        ({**yolo(YOLO), "data.yaml": "names: " + "[" * 300 + "]" * 300}, "not a usable dataset description"),
        ({**yolo(YOLO), "data.yaml": "train: " + "[" * 3000}, "nested too deeply"),
        ({"a.json": coco(bbox=[0.1, 0.2, 0.3, 0.4])}, "fractions"),
        ({"a.json": coco(bbox=[50, 30, 70, 45], more=[{}] * 9)}, "10 of 10 boxes reach far outside"),
        ({"a.json": coco(), "copy.json": coco().replace("a.jpg", "b.jpg"), "x_a.json": coco()}, "the same id"),
        ({"a.json": coco(), "copy.json": coco()}, r"several label files \(a, copy\)"),
        ({"annotations.xml": "<annotations><meta/><image/></annotations>"}, "CVAT's own format"),
        ({**voc(XML.replace("a.jpg", "")), "images/a.png": ""}, "may be for .*a.jpg or for .*a.png"),
        ({"images/a.json": labelme({"points": [[1]]})}, r"not a labelme file.*shapes\[0\]"),
        ({}, "not a dataset"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(lay_out(tmp_path, files))


@pytest.mark.parametrize(
    ("degrees", "box"), [(90, [35, 5, 45, 45]), (180, [20, 20, 60, 30]), (30, [20.18, 10.67, 59.82, 39.33])]
)
def test_cvats_turned_rectangles_give_their_bounds(tmp_path, degrees, box):
    files = {"a.json": coco(bbox=[20, 20, 40, 10], attributes={"rotation": degrees})}
    (example,) = read_dataset(lay_out(tmp_path, files))
    assert example.boxes[0] == pytest.approx(box, abs=0.01)
    assert example.coco.xywh[0, :2] == pytest.approx(box[:2], abs=0.01)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rows", [slice(20, 40), slice(0, 50)])
def test_a_compressed_mask_gives_the_box_that_pycocotools_finds(tmp_path, rows):
    tools = pytest.importorskip("pycocotools.mask")
    bitmap = np.zeros((50, 80), np.uint8, order="F")
    bitmap[rows, 10:60] = noise()[rows, 10:60, 0] > 40
    mask = tools.encode(bitmap)
    files = {"a.json": coco(bbox=None, segmentation={**mask, "counts": mask["counts"].decode()})}
    assert read_dataset(lay_out(tmp_path, files))[0].coco.xywh[0].tolist() == tools.toBbox(mask).tolist()


def test_crowds_are_ignored_regions_unless_they_are_kept(tmp_path):
    lay_out(tmp_path, {"a.json": coco(more=[{"iscrowd": 1, "bbox": [40, 0, 10, 10]}, {"ignore": 1}])})
    dataset = read_dataset(tmp_path)
    assert (dataset[0].boxes.tolist(), dataset[0].ignored.tolist()) == (CAT, [[40, 0, 50, 10], *CAT])
    assert "--crowds keep makes them objects): 1" in dataset.notes[0]
    (kept,) = read_dataset(tmp_path, crowds=True)
    assert (kept.boxes.tolist(), kept.coco.is_crowd.any()) == ([*CAT, [40, 0, 50, 10]], False)


def test_distinct_polygons_with_the_same_bounds_both_count(tmp_path):
    dataset = read_dataset(lay_out(tmp_path, yolo("0 0.1 0.1 0.2 0.1 0.2 0.2\n0 0.1 0.1 0.1 0.2 0.2 0.2")))
    assert dataset[0].boxes.tolist() == [[8, 5, 16, 10]] * 2


@pytest.mark.parametrize(
    "files",
    [
        {**yolo(YOLO), "labels/b.txt": YOLO},
        {**voc(XML), "Annotations/b.xml": XML},
        {"images/a.json": labelme(), "images/b.json": labelme()},
    ],
)
def test_labels_without_an_image_can_be_skipped_and_never_take_anothers(tmp_path, files):
    dataset = read_dataset(lay_out(tmp_path, files), skip_missing=True)
    assert [example.path.name for example in dataset] == ["a.jpg"]
    assert re.search(r"left out .*: 1, in .*b\.(txt|jpg)", dataset.notes[0])


@pytest.mark.parametrize(
    "files",
    [
        {"labels/caf\xe9.txt": YOLO, "classes.TXT": "cafe\u0301"},
        {"labels/caf\xe9.TXT": YOLO, "data.YAML": "names: [caf\xe9]"},
        {"a.JSON": coco({"file_name": "caf\xe9.jpg"}).replace("\\u732b", "cafe\\u0301")},
    ],
)
def test_accents_and_suffixes_match_in_any_form(tmp_path, files):
    (example,) = read_dataset(lay_out(tmp_path, files, "images/cafe\u0301.jpg"), classes=["caf\xe9"])
    assert (example.boxes.tolist(), example.image().shape) == (CAT, (50, 80, 3))


def test_two_names_are_not_taken_for_one_image(tmp_path):
    content = json.loads(coco({"file_name": "left/a.jpg"}))
    content["images"].append({"id": 1, "file_name": "right/a.jpg"})
    with pytest.raises(InputError, match=r"but only .* is found"):
        read_dataset(lay_out(tmp_path, {"a.json": json.dumps(content)}))


def test_origin_and_filters(tmp_path):
    hard = f"<object><name>dog</name><difficult>1</difficult>{BOX.replace('11', '0').replace('30', '99')}</object>"
    dataset = read_dataset(lay_out(tmp_path, voc(XML.replace("<object>", hard + "<object>"))))
    assert dataset[0].boxes[0].tolist() == [0, 20, 80, 40]
    assert "--origin" in dataset.notes[0]
    assert read_dataset(tmp_path, origin=0, difficult=False)[0].boxes.tolist() == [[11, 21, 30, 40]]
    assert dataset[:1].filtered(classes=["dog"]).classes == ["dog"]
    with pytest.raises(ConfigError, match="known: dog, 猫"):
        dataset.filtered(classes=["cow"])


def test_a_file_name_cannot_lead_out_of_the_dataset(tmp_path):
    outside = save_picture(tmp_path / "private.jpg")
    for name in (str(outside), "../private.jpg", "../../private.jpg"):
        (example,) = read_dataset(lay_out(tmp_path / "set", {"a.json": coco({"file_name": name})}))
        assert example.path.resolve().is_relative_to(tmp_path / "set")


@seeded(200)
@given(
    st.sampled_from(
        [
            voc(XML),
            {"a.json": coco()},
            {"labels/a.txt": YOLO, "a.yaml": "names: [a]\nval: images"},
            {"images/a.json": labelme()},
        ]
    ),
    edits,
)
def test_damaged_labels_give_valid_boxes_or_an_error(tmp_path_factory, files, changes):
    files = {name: damaged(text.encode(), changes) for name, text in files.items()}
    with suppress(InputError):
        for example in read_dataset(lay_out(tmp_path_factory.mktemp("damaged"), files)):
            assert (example.boxes[:, :2] <= example.boxes[:, 2:]).all()


def test_the_real_datasets_are_read_whole(data):
    for dataset, counts in [
        (read_dataset(data / "voc2007", "val"), (600, 2055, 0, 0)),
        (read_dataset(data / "coco"), (180, 1495, 17, 1)),
    ]:
        objects, crowds = (sum(len(getattr(example, name)) for example in dataset) for name in ("boxes", "ignored"))
        assert (len(dataset), objects, crowds, len(dataset.notes)) == counts
