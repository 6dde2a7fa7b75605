import numpy as np
import pytest
import skimage.segmentation
from skimage.measure import label

from cascadekit_plugins.kernels.segmentation import felzenszwalb, pixel_graph, segment


@pytest.mark.parametrize(("k", "min_size"), [(450, 300), (50, 20)])
def test_agrees_with_scikit_image(photo, k, min_size):
    labels, count = felzenszwalb(photo, k, min_size, 0.8)
    expected = skimage.segmentation.felzenszwalb(photo, k, 0.8, min_size)
    assert count == pytest.approx(expected.max() + 1, rel=0.1)
    # Rounded weights break a few ties differently, which can join two large segments: compare boundaries, not areas.
    ours, theirs = (skimage.segmentation.find_boundaries(found) for found in (labels, expected))
    assert (ours & theirs).sum() / (ours | theirs).sum() > 0.75


@pytest.mark.parametrize("diagonal", [False, True])
def test_segments_are_connected_and_large_enough(photo, diagonal):
    labels, count = felzenszwalb(photo, 100, 40, 0.8, diagonal)
    assert np.array_equal(label(labels + 1, connectivity=1 + diagonal) - 1, labels)
    assert labels.max() + 1 == count
    assert np.bincount(labels.ravel()).min() >= 40


def test_a_graph_serves_several_scales(photo):
    graph = pixel_graph(photo, 0.8)
    for k in (50, 400):
        assert np.array_equal(segment(graph, k, 20)[0], felzenszwalb(photo, k, 20, 0.8)[0])


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (30, 40)])
def test_a_flat_image_is_one_segment(shape):
    assert felzenszwalb(np.full((*shape, 2), 0.5, np.float32), 1, 1, 0.5)[1] == 1
