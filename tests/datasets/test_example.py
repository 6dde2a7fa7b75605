from pathlib import Path

import numpy as np
import pytest

from cascadekit import Example, InputError
from cascadekit.core.masks import Masks
from cascadekit.datasets import Dataset
from tests.pictures import save_picture

BOXES = [[0, 0, 2, 2], [1, 1, 3, 3], [2, 0, 4, 1]]
MASKS = Masks([[0, 12], [12], [3, 9]], (4, 3))


def example(**fields):
    return Example(**{"id": "a", "path": "a.jpg", "size": (4, 3), "boxes": BOXES, **fields})


def dataset(**fields):
    return Dataset((example(**fields),), "voc", Path())


def test_plain_values_become_the_declared_types():
    made = example(size=np.array([4.0, 3.0]), labels=list("xyz"), weights=[1, 0.5, 0], ignored=[0, 0, 1, 1])
    assert (made.path, made.size, made.labels, made.ignored.shape) == (Path("a.jpg"), (4, 3), ("x", "y", "z"), (1, 4))
    assert made.boxes.dtype == made.trust.dtype == np.float32


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"boxes": np.ones((4, 5))}, r"shape \(4, 5\)"),
        ({"boxes": np.ones((2, 2))}, r"shape \(2, 2\)"),
        ({"boxes": [[0, 0, 1, np.nan]]}, "NaN"),
        ({"boxes": [[2, 2, 1, 1]]}, "not x, y, width, height"),
        ({"ignored": [[0, 0, 1]]}, "ignored must be rows"),
        ({"size": (3, 4, 3)}, "a width and a height"),
        ({"size": (0, 3)}, "a width and a height"),
        ({"size": 4}, "a width and a height"),
        ({"labels": "cat"}, "3 boxes, but 1 values in labels"),
        ({"difficult": [True, False]}, "2 values in difficult"),
        ({"weights": [1, 1]}, "weights"),
        ({"weights": [1, 1, np.nan]}, "weights"),
        ({"masks": MASKS[:2]}, "masks"),
        ({"masks": MASKS, "size": (3, 4)}, "masks"),
        ({"share": -1}, "share"),
        ({"value_range": (1, 0)}, "value range"),
    ],
)
def test_nonsense_is_refused(fields, cause):
    with pytest.raises(InputError, match=f"the example 'a' is unusable: .*{cause}"):
        example(**fields)


def test_the_size_is_checked_when_the_pixels_are_read(tmp_path):
    path = save_picture(tmp_path / "a.jpg")
    assert example(path=path, size=(80, 50)).image().shape == (50, 80, 3)
    with pytest.raises(InputError, match=r"is \(80, 50\) pixels.*a size is \(width, height\)"):
        example(path=path, size=(50, 80)).image()


def test_filtering_keeps_the_columns_in_step():
    columns = {"labels": tuple("xxy"), "difficult": (True, False, True), "weights": [0.25, 0.5, 1], "masks": MASKS}
    filtered = dataset(ignored=[[0, 0, 1, 1]], **columns).filtered(difficult=False, classes=["x"])
    (kept,) = filtered
    assert (kept.boxes.tolist(), kept.trust.tolist(), kept.masks.areas().tolist()) == ([BOXES[1]], [0.5], [0])
    assert kept.ignored.tolist() == [[0, 0, 1, 1], BOXES[0]]
    assert [note.partition("they are ")[2] for note in filtered.notes] == ["of other classes: 1", "difficult: 1"]


def test_filtering_needs_neither_labels_nor_flags():
    assert dataset().filtered(difficult=False, truncated=False)[0].boxes.tolist() == BOXES
    assert dataset(truncated=(0, 1, 1)).filtered(truncated=False)[0].boxes.tolist() == BOXES[:1]
