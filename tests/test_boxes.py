import numpy as np
import pytest

from cascadekit import boxes


def random_boxes(count, seed=0):
    return boxes.as_boxes(np.sort(np.random.default_rng(seed).uniform(0, 100, (count, 2, 2)), axis=1))


def shared_pixels_over_covered_pixels(first, second):
    masks = np.zeros((2, 100, 100), bool)
    for mask, (x1, y1, x2, y2) in zip(masks, np.array([first, second], int), strict=True):
        mask[y1:y2, x1:x2] = True
    return masks.all(axis=0).sum() / max(masks.any(axis=0).sum(), 1)


def test_overlaps_count_pixels():
    first, second = random_boxes(9).round(), random_boxes(14, 1).round()
    expected = [[shared_pixels_over_covered_pixels(a, b) for b in second] for a in first]
    np.testing.assert_allclose(boxes.overlaps(first, second), expected, atol=1e-6)
    np.testing.assert_array_equal(boxes.exact_overlaps(first, second), expected)


def test_empty_sets_and_empty_boxes_have_defined_overlaps():
    assert boxes.overlaps([], random_boxes(3)).shape == (0, 3)
    assert boxes.overlaps([5, 5, 5, 5], [5, 5, 5, 5]) == 0
    best, index = boxes.best_matches(random_boxes(2), boxes.as_boxes([]))
    assert (best.tolist(), index.tolist()) == ([0, 0], [-1, -1])


def test_best_matches_is_right_across_its_chunks():
    first, second = random_boxes(2100), random_boxes(2100, 1)
    table = boxes.overlaps(first, second)
    best, index = boxes.best_matches(first, second)
    np.testing.assert_array_equal(best, table.max(axis=1))
    np.testing.assert_array_equal(index, table.argmax(axis=1))


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ([2.5, 3, 8, 9], [2.5, 3, 8, 9]),
        ([-5, -5, 99, 99], [0, 0, 20, 10]),
        ([30, 30, 40, 40], [19, 9, 20, 10]),
        ([8, 6, 2, 3], [8, 6, 9, 7]),
    ],
)
def test_clipped_boxes_lie_inside_and_keep_a_pixel(box, expected):
    given = boxes.as_boxes(box)
    assert boxes.clipped(given, 20, 10).tolist() == [expected]
    assert given.tolist() == [box]


def test_rescaling_keeps_the_border_exactly():
    assert boxes.rescaled(boxes.as_boxes([0, 0, 500, 333]), (500, 333), (4001, 2667)).tolist() == [[0, 0, 4001, 2667]]


def test_mirroring_swaps_left_and_right():
    assert boxes.mirrored(boxes.as_boxes([1, 2, 4, 8]), 10).tolist() == [[6, 2, 9, 8]]
