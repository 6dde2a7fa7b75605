"""Labels and images that differ in orientation or size. The images are stored as 80×50."""

import json

import pytest

from cascadekit import InputError
from cascadekit.datasets import read_dataset
from tests.label_files import CAT, XML, YOLO, coco, labelme, lay_out, voc, yolo

LOW, RIGHT, EITHER = [10, 50, 20, 25], [50, 10, 25, 20], [10, 20, 20, 20]
STUDIO = {"contributor": "Label Studio"}


def sized(width, height):
    return {"width": width, "height": height}


def pair(size, first, second):
    """A COCO file for a.jpg and b.jpg, with a box each."""
    content = json.loads(coco(size, bbox=first, more=[{"image_id": 1, "bbox": second}]))
    content["images"].append(content["images"][0] | {"id": 1, "file_name": "b.jpg"})
    return {"a.json": json.dumps(content)}


@pytest.mark.parametrize(
    ("files", "exif", "is_turned"),
    [
        ({"a.json": coco(sized(50, 80))}, None, True),
        ({"a.json": coco(sized(50, 80))}, False, True),
        ({"a.json": coco(sized(100, 160))}, None, True),
        ({"a.json": coco(bbox=LOW)}, None, True),
        ({"a.json": coco(bbox=RIGHT)}, None, False),
        ({"a.json": coco(sized(0, 0), bbox=RIGHT)}, None, False),
        ({"a.json": coco(sized(0, 0))}, None, True),
        ({"a.json": coco(info=STUDIO)}, None, True),
        ({"a.json": coco()}, True, True),
        ({"a.json": coco()}, False, False),
        ({"images/a.json": labelme(imageWidth=50, imageHeight=80)}, None, True),
        (yolo(YOLO), None, True),
        (yolo(YOLO), False, False),
    ],
)
def test_which_way_up_an_image_was_labelled(tmp_path, files, exif, is_turned):
    (example,) = read_dataset(lay_out(tmp_path, files, orientation=6), exif=exif)
    assert (example.exif, example.image().shape[:2]) == (is_turned, (80, 50) if is_turned else (50, 80))


@pytest.mark.parametrize("files", [{"a.json": coco()}, voc(XML)])
def test_the_stored_size_alone_does_not_tell(tmp_path, files):
    with pytest.raises(InputError, match=r"a\.jpg .*--exif apply .*--exif ignore"):
        read_dataset(lay_out(tmp_path, files, orientation=8))


@pytest.mark.parametrize("orientation", [6, 3])
@pytest.mark.parametrize(("box", "is_turned"), [(LOW, True), (RIGHT, False)])
def test_one_images_boxes_settle_it_for_the_rest(tmp_path, orientation, box, is_turned):
    lay_out(tmp_path, pair(sized(80, 50), EITHER, box), "images/b.jpg", 6)
    first, second = read_dataset(lay_out(tmp_path, {}, "images/a.jpg", orientation))
    assert (first.exif, second.exif, first.boxes.tolist()) == (is_turned, is_turned, CAT)


def test_label_studio_scales_polygons_by_the_stored_size(tmp_path):
    polygon = {"bbox": [16, 12.5, 32, 12.5], "segmentation": [[16, 12.5, 48, 12.5, 48, 25]]}
    (example,) = read_dataset(lay_out(tmp_path, {"a.json": coco(info=STUDIO, more=[polygon])}, orientation=6))
    assert example.boxes.tolist() == CAT * 2


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": coco(sized(800, 500), bbox=[100, 200, 200, 200], area=30_000)},
        {"a.json": coco(sized(40, 25), bbox=[5, 10, 10, 10], area=75)},
        {"images/a.json": labelme({"points": [[20, 40], [60, 80]]}, imageWidth=160, imageHeight=100)},
    ],
)
def test_boxes_follow_an_image_that_was_resized(tmp_path, files):
    dataset = read_dataset(lay_out(tmp_path, files))
    assert dataset[0].boxes.tolist() == CAT
    assert "boxes were scaled" in dataset.notes[0]
    if stated := dataset[0].coco:
        assert (*stated.xywh[0], *stated.areas) == pytest.approx((10, 20, 20, 20, 300))


def test_boxes_beyond_the_stated_size_show_that_it_is_wrong(tmp_path):
    dataset = read_dataset(lay_out(tmp_path, pair(sized(40, 25), [1, 1, 5, 5], EITHER), ["a.jpg", "b.jpg"]))
    assert [example.boxes.tolist() for example in dataset] == [[[1, 1, 6, 6]], CAT]


@pytest.mark.parametrize(("size", "scaled"), [((160, 50), [5, 20, 15, 40]), ((50, 80), [16, 12.5, 48, 25])])
def test_another_aspect_needs_the_users_word(tmp_path, size, scaled):
    lay_out(tmp_path, {"a.json": coco(sized(*size))})
    with pytest.raises(InputError, match=f"labelled {size[0]}×{size[1]}, is 80×50.*--labelled-size"):
        read_dataset(tmp_path)
    assert read_dataset(tmp_path, scale=True)[0].boxes.tolist() == [scaled]
    assert read_dataset(tmp_path, scale=False)[0].boxes.tolist() == CAT
    assert read_dataset(tmp_path, needs_objects=False)[0].size == (80, 50)
