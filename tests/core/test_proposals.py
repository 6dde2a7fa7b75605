import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco

from cascadekit import Cascade, InputError, Layer, Masks, PluginError, Proposals, Windows
from tests.toys import Shift


@settings(derandomize=True, deadline=None)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=7)))
def test_runs_are_those_of_coco(bitmap):
    height, width = bitmap.shape
    masks = Masks.from_arrays([bitmap], (width, height))
    theirs = coco.frPyObjects({"size": [height, width], "counts": masks.runs[0].tolist()}, height, width)
    assert theirs["counts"] == coco.encode(np.asfortranarray(bitmap, np.uint8))["counts"]
    np.testing.assert_array_equal(masks[0], bitmap)
    np.testing.assert_array_equal(masks.crop(0, (1, 1, width, height)), bitmap[1:, 1:])
    assert masks.areas().tolist() == [bitmap.sum()]


def lower_left(scene):
    return Windows(scene.from_original(np.float32([[400, 200, 800, 1000]])), {"masks": np.float32([[-9, -9, 1, -1]])})


def test_a_mask_comes_in_the_inputs_pixels():
    (mask,) = Cascade([lower_left], [Layer()]).propose(np.zeros((1000, 2000), np.uint8)).masks
    assert mask.shape == (1000, 2000)
    rows, columns = np.nonzero(mask)
    assert (columns.min(), columns.max(), rows.max()) == (400, 599, 999)


def test_masks_do_not_outlive_a_move_and_must_be_square():
    image = np.zeros((1000, 2000), np.uint8)
    assert Cascade([lower_left], [Layer(refiner=Shift())]).propose(image).masks is None
    oblong = Cascade([lambda scene: Windows(np.ones((1, 4)), {"masks": np.ones((1, 6))})], [Layer()])
    with pytest.raises(PluginError, match="square grid"):
        oblong.propose(image)


@pytest.mark.parametrize("index", [slice(1, None), [1, 2], np.array([False, True, True])])
def test_an_index_selects_from_every_column(index):
    masks = Masks.from_arrays(np.eye(3)[:, None], (3, 1))
    chosen = Proposals(np.arange(12).reshape(3, 4), [3, 2, 1], (3, 1), {"votes": np.arange(3), "masks": masks})[index]
    assert chosen.boxes[:, 0].tolist() == [4, 8]
    assert (chosen.scores.tolist(), chosen.columns["votes"].tolist()) == ([2, 1], [1, 2])
    assert np.asarray(chosen.masks).tolist() == [[[False, True, False]], [[False, False, True]]]
    assert [one.boxes.shape for one in chosen] == [(1, 4), (1, 4)]


def test_columns_of_other_lengths_are_refused():
    with pytest.raises(InputError, match="as many scores"):
        Proposals(np.zeros((2, 4)), [1], (3, 3))
    with pytest.raises(InputError, match="do not add up"):
        Masks([[1, 2]], (2, 2))
