from contextlib import suppress

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco

from cascadekit import InputError
from cascadekit.formats import rle
from tests.damage import seeded


@seeded(150)
@given(st.lists(st.integers(0, 40) | st.integers(0, 2**27), min_size=1, max_size=12))
def test_the_text_is_that_of_pycocotools(runs):
    theirs = coco.frPyObjects({"size": [1, sum(runs)], "counts": runs}, 1, sum(runs))["counts"]
    assert rle.compressed(np.uint32(runs)).encode() == theirs
    assert rle.expanded(theirs).tolist() == runs


@seeded(150)
@given(st.binary(max_size=9) | st.text("0123NOPo", max_size=12).map(str.encode))
def test_other_text_gives_lengths_or_an_error(text):
    with suppress(InputError):
        assert rle.expanded(text).min() >= 0
