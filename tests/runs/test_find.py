import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco

from cascadekit.formats import read_proposals, read_run
from tests.pictures import save_picture
from tests.runs.shapes import BOXES, CONFIDENCES, SIZE, bitmaps, picture


@pytest.mark.parametrize(("option", "count"), [("", 2), ("--confidence 0", 3), ("--confidence 0.9", 1)])
def test_objects_keep_their_confidences_columns_and_masks(shapes, option, count):
    assert shapes(f"find photos --out o.proposals {option}") == 0
    found = read_proposals("o.proposals")
    assert found["a"].boxes.tolist() == BOXES[:count]
    np.testing.assert_allclose(found["a"].scores, CONFIDENCES[:count])
    assert set(found["a"].columns) == {"corner", "masks", "probability"}
    assert found["a"].columns["corner"].tolist() == [box[:2] for box in BOXES[:count]]
    np.testing.assert_array_equal(found["a"].columns["probability"], found["a"].scores)
    np.testing.assert_array_equal(found["a"].masks, bitmaps()[:count])
    assert (len(found["b"]), found["b"].size, found.failures) == (0, SIZE, {})


def test_masks_pass_through_shards_into_coco(shapes):
    for part in (1, 2):
        assert shapes(f"propose photos --shard {part}/2 --out {part}.proposals") == 0
    assert shapes("merge 1.proposals 2.proposals --out o.proposals") == shapes("convert o.proposals --out o.json") == 0
    results = json.loads(Path("o.json").read_text())
    np.testing.assert_array_equal([coco.decode(result["segmentation"]) for result in results], bitmaps())
    np.testing.assert_array_equal(read_proposals("o.json")["a"].masks, bitmaps())


def test_masks_turn_with_their_boxes(shapes):
    save_picture(Path("side.png"), np.rot90(picture()), orientation=6)
    assert shapes("find side.png --out o.proposals") == shapes("convert o.proposals --exif ignore --out o.json") == 0
    np.testing.assert_array_equal(read_proposals("o.json")["side"].masks, np.rot90(bitmaps()[:2], axes=(1, 2)))


def test_a_drawing_tints_the_masks_of_all_objects(shapes):
    pixels = np.kron(np.tile(picture(), (3, 2, 1)), np.ones((2, 2, 1), np.uint8))  # twelve objects
    save_picture(Path("many.png"), pixels)
    assert shapes("find many.png --draw drawn --out o.csv") == 0
    drawn = np.asarray(Image.open("drawn/many.boxes.jpg")).astype(int)
    assert (np.ptp(drawn[80::160, 48::240], axis=2) > 30).all()  # in each L
    assert (np.ptp(drawn[100::160, 160::240], axis=2) > 30).all()  # in each block
    assert drawn[56::160, 64::240].max() < 30  # in the L's box, but outside its mask


def test_min_size_finds_what_shrinking_loses(shapes):
    pixels = np.zeros((2400, 3000), np.uint8)
    pixels[1001:1003, 2001:2003] = 255
    Image.fromarray(pixels).save("large.png")
    assert shapes("find large.png --out a.proposals") == shapes("find large.png --min-size 12 --out b.proposals") == 0
    assert len(read_proposals("a.proposals")["large"]) == 0
    assert read_proposals("b.proposals")["large"].boxes.tolist() == [[2001, 1001, 2003, 1003]]
    assert read_run("b.proposals").settings.min_size == 12


def test_failed_images_are_known_to_readers(shapes):
    Path("photos/c.png").write_bytes(b"")
    assert shapes("find photos --out o.proposals") == 1
    found = read_proposals("o.proposals")
    assert (list(found.failures), len(found["c"])) == (["c"], 0)
    assert "photos/c.png" in found.failures["c"]


def test_shrinking_is_mentioned_once_and_only_when_it_matters(shapes, capsys):
    assert shapes("find photos --out a.csv") == 0
    assert not capsys.readouterr().err.count("--min-size")
    for name in "cd":
        Image.new("L", (1600, 1200)).save(f"photos/{name}.png")
    assert shapes("find photos --out b.csv") == 0
    assert capsys.readouterr().err.count("under about 48 pixels may be missed: --min-size") == 1
    assert shapes("find photos --out c.csv --min-size 40") == 0
    assert not capsys.readouterr().err.count("--min-size")


def test_crops_are_the_boxes_with_masks_as_alpha_and_come_back_on_resuming(shapes):
    Path("photos/c.png").touch()
    for _ in range(2):
        assert shapes("find photos --out o.csv --crops crops") == 1
        for row, (x1, y1, x2, y2) in enumerate(BOXES[:2]):
            expected = np.dstack([picture(), 255 * bitmaps()[row]])[y1:y2, x1:x2]
            np.testing.assert_array_equal(Image.open(f"crops/a.crop00{row}.png"), expected)
        Path("crops/a.crop001.png").unlink()
