"""Results go with the right images, in the orientation that their consumer sees."""

import json
import pickle
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from cascadekit import Example, InputError
from cascadekit.formats import read_proposals
from cascadekit.images.files import read_header
from tests.pictures import ORIENTATION, save_picture
from tests.runs.shapes import SIZE, picture


def dataset(names):
    return [Example(id, Path(f"numbered/{name}.png"), SIZE) for id, name in enumerate(names, 1)]


def lefts(*arguments, **options):
    return {id: found.boxes[:1, 0].tolist() for id, found in read_proposals(*arguments, **options).items()}


@pytest.fixture
def numbered(shapes):
    """The first object of N.png starts at 8 + N."""
    for number in (1, 2, 3):
        save_picture(Path(f"numbered/{number}.png"), np.roll(picture(), number, axis=1))


@pytest.mark.parametrize("format", ["csv", "coco", "native", "detectron2", "fast-rcnn", "detreg"])
def test_a_stated_file_outranks_a_number(shapes, numbered, format):
    assert shapes(f"propose numbered --format {format} --out p") == 0
    assert lefts("p", dataset=dataset([3, 1, 2])) == {"1": [11], "2": [9], "3": [10]}
    with pytest.raises(InputError, match="none of its images"):
        read_proposals("p", dataset=dataset("xyz"))


def test_bare_numbers_that_fit_both_ways_need_a_choice(shapes, numbered):
    assert shapes("propose numbered --out p.json") == shapes("propose numbered --out p.csv") == 0
    bare, shuffled = shutil.copy("p.json", "bare.json"), dataset([3, 1, 2])
    with pytest.raises(InputError, match="--match id or --match file"):
        read_proposals(bare, dataset=shuffled)
    assert lefts(bare, dataset=shuffled, match="id") == {"1": [9], "2": [10], "3": [11]}
    assert lefts(bare, dataset=shuffled, match="file") == lefts(shutil.copy("p.csv", "bare.csv"), dataset=shuffled)
    assert lefts(bare, dataset=dataset([0, 1, 2])) == {"1": [9], "2": [10], "3": [11]}  # no file is called 3


@pytest.mark.parametrize("out", ["p.json", "p.csv", "p --format mmdetection", "p --format opencv"])
def test_failed_and_empty_images_are_told_apart_until_the_file_is_edited(shapes, out):
    Path("photos/c.png").touch()
    assert shapes(f"find photos --out {out}") == 1
    found = read_proposals(out.split()[0])
    assert ({id: len(one) for id, one in found.items()}, list(found.failures)) == ({"a": 2, "b": 0, "c": 0}, ["c"])
    if out == "p.json":
        Path(out).write_text(json.dumps([{"image_id": "c", "bbox": [0, 0, 1, 1]}]))
        assert read_proposals(out).failures == {}


@pytest.mark.parametrize(
    ("header", "rows", "ids"),
    [
        ("image_id", ["1", "1 "], ["1", "1 "]),
        ("image_id", ["1 ", "2 "], ["1", "2"]),
        ("image_id", ["1.0", "2"], ["1", "2"]),
        ("image_id", ["1.0", "1.5"], ["1.0", "1.5"]),
        ("image_id,file", ["1.0,1.0.png", "2.0,2.0.png"], ["1.0", "2.0"]),
        ("image_id,file", ["7,07.png", "7,7.png"], ["07.png", "7.png"]),
        ("image_id,file", [",a.png"], ["a.png"]),
        ("id,filename", ["1,a.png", "2,a.png"], ["a.png"]),
    ],
)
def test_csv_ids(tmp_path, header, rows, ids):
    (path := tmp_path / "p.csv").write_text(f"{header},x1,y1,x2,y2\n" + "".join(f"{row},0,0,5,5\n" for row in rows))
    assert list(read_proposals(path)) == ids


def test_a_row_of_totals_is_no_image(tmp_path):
    (path := tmp_path / "p.csv").write_text("image_id,file,x1,y1,x2,y2\n1,a.png,0,0,5,5\nTotal,,0,0,5,5\n")
    with pytest.raises(InputError, match="line 3 is not a box"):
        read_proposals(path)


def test_stray_spaces_do_not_lose_boxes_in_silence(tmp_path):
    (path := tmp_path / "p.csv").write_text("image_id,x1,y1,x2,y2\n1,0,0,5,5\n1 ,0,0,6,6\n")
    with pytest.raises(InputError, match="stray spaces"):
        read_proposals(path, dataset=dataset("ab"))


LOADERS = {
    "mmdetection": lambda path: cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR),
    "detectron2": lambda path: np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB")),
    "wetectron": lambda path: np.asarray(Image.open(path).convert("RGB")),
}


@pytest.mark.parametrize("format", LOADERS)
def test_boxes_fit_the_pixels_that_the_consumer_loads(shapes, format):
    stored, exif, paths = Image.fromarray(np.rot90(picture())), Image.Exif(), []
    exif[ORIENTATION] = 6
    xmp = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    Path("turned").mkdir()
    for suffix in ("jpg", "png", "webp", "tif"):
        for tags in ({"exif": exif.tobytes()}, {"tiffinfo": {700: xmp}} if suffix == "tif" else {"xmp": xmp}):
            paths.append(Path(f"turned/{len(paths)}.{suffix}"))
            stored.save(paths[-1], **tags, **{"compression": "tiff_lzw"} if suffix == "tif" else {"quality": 100})
    assert shapes(f"propose turned --top 1 --format {format} --out p") == 0
    content = pickle.loads(Path("p").read_bytes())
    boxes = [row["bboxes"] for row in content.values()] if format == "mmdetection" else content["boxes"]
    for path, (box,) in zip(paths, boxes, strict=True):
        x, y, _, _ = cv2.boundingRect((LOADERS[format](path)[..., 0] > 235).view(np.uint8))
        assert box[:2].tolist() == [x, y], path
    examples = [Example(path.stem, path, read_header(path).size(True)) for path in paths]
    back = lefts(shutil.copy("p", "bare.pkl"), dataset=examples)
    assert [back[path.stem] for path in paths if path.name != "3.png"] == [[8]] * 7  # Pillow writes no XMP to PNG
