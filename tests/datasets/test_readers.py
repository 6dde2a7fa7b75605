"""Each quirk gives the clean file's result, the box 10, 20, 30, 40 of a cat in an 80×50 image, or a message."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cascadekit import ConfigError, InputError
from cascadekit.datasets import read_dataset
from tests.damage import damaged, edits, seeded
from tests.pictures import save_picture

BOX = "<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>30</xmax><ymax>40</ymax></bndbox>"
SIZE = "<size><width>80</width><height>50</height></size>"
XML = f"<annotation><filename>a.jpg</filename>{SIZE}<object><name>猫</name>{BOX}</object></annotation>"
YOLO = "0 0.25 0.6 0.25 0.4\n"


def coco(image=None, **annotation):
    images = [{"id": 0, "file_name": "a.jpg", "width": 80, "height": 50, **(image or {})}]
    annotations = [{"image_id": 0, "category_id": 3, "bbox": [10, 20, 20, 20], **annotation}]
    return json.dumps({"images": images, "annotations": annotations, "categories": [{"id": 3, "name": "猫"}]})


def lay_out(root, files, image="images/a.jpg", orientation=1):
    save_picture(root / image, orientation=orientation)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def voc(content):
    return {"Annotations/a.xml": content}


def yolo(content):
    return {"labels/a.txt": content, "labels/classes.txt": "猫\r\n"}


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
        (voc(XML.replace("80", "800")), "labelled 800×50, is 80×50"),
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
    assert (example.boxes.tolist(), example.labels, example.size) == ([[10, 20, 30, 40]], ("猫",), (80, 50))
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
        ({"labels/b.txt": YOLO}, "no label file"),
        ({}, "not a dataset"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(lay_out(tmp_path, files))


@pytest.mark.parametrize(
    ("files", "image", "id"),
    [
        ({**voc(XML), "ImageSets/Main/val.txt": "a  1\r\nb -1\r\n"}, "JPEGImages/a.jpg", "a"),
        ({"valid/a_jpg.rf.1f.xml": XML}, "valid/a_jpg.rf.1f.jpg", "valid/a_jpg.rf.1f"),
        ({"valid/_annotations.coco.json": coco(), "train/_annotations.coco.json": coco()}, "valid/a.jpg", 0),
        ({"annotations/instances_val2017.json": coco()}, "val2017/a.jpg", 0),
        ({"valid/labels/a.txt": YOLO}, "valid/images/a.jpg", "a"),
        ({"labels/val/a.txt": YOLO}, "images/val/a.jpg", "a"),
        ({"obj_data/a.txt": YOLO, "val.txt": "data/obj_data/a.jpg"}, "obj_data/a.jpg", "a"),
    ],
)
def test_layouts_and_splits(tmp_path, files, image, id):
    (example,) = read_dataset(lay_out(tmp_path, files, image), "val")
    assert (example.id, example.path, example.boxes.tolist()) == (id, tmp_path / image, [[10, 20, 30, 40]])
    with pytest.raises(InputError, match=r"no split 'test'; known: .*val"):
        read_dataset(tmp_path, "test")


@pytest.mark.parametrize(("size", "exif"), [((80, 50), False), ((50, 80), True)])
def test_the_labelled_size_tells_whether_the_labeller_turned_the_image(tmp_path, size, exif):
    (example,) = read_dataset(lay_out(tmp_path, {"a.json": coco({"width": size[0], "height": size[1]})}, orientation=6))
    assert (example.exif, example.size, example.image().shape[1::-1]) == (exif, size, size)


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


@seeded(300)
@given(st.sampled_from([voc(XML), {"a.json": coco()}, {"labels/a.txt": YOLO, "a.yaml": "names: [a]"}]), edits)
def test_damaged_labels_give_valid_boxes_or_an_error(tmp_path_factory, files, changes):
    files = {name: damaged(text.encode(), changes) for name, text in files.items()}
    with suppress(InputError):
        for example in read_dataset(lay_out(tmp_path_factory.mktemp("damaged"), files)):
            assert (example.boxes[:, :2] <= example.boxes[:, 2:]).all()


def test_the_real_datasets_are_read_whole(data):
    for dataset, counts in [
        (read_dataset(data / "voc2007", "val"), (600, 2055)),
        (read_dataset(data / "coco"), (180, 1495)),
    ]:
        assert (len(dataset), sum(len(example.boxes) for example in dataset), dataset.notes) == (*counts, ())
