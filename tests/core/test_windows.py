import numpy as np

from cascadekit import Windows

BOXES = np.arange(12, dtype=np.float32).reshape(3, 4)


def test_columns_follow_their_rows():
    windows = Windows(BOXES, {"left": BOXES[:, 0], "corner": BOXES[:, :2]})
    for part in (windows.take(np.array([2, 0])), windows.head(2)):
        assert len(part) == 2
        np.testing.assert_array_equal(part.columns["left"], part.boxes[:, 0])
        np.testing.assert_array_equal(part.columns["corner"], part.boxes[:, :2])


def test_joining_fills_missing_columns_with_zeros():
    joined = Windows.join([Windows(BOXES[:1], {"pair": BOXES[:1, 2:]}), Windows(BOXES[1:], {"truth": np.ones(2)})])
    np.testing.assert_array_equal(joined.boxes, BOXES)
    assert joined.columns["pair"].tolist() == [[2, 3], [0, 0], [0, 0]]
    assert joined.is_truth.tolist() == [False, True, True]


def test_adding_a_column_leaves_the_original():
    windows = Windows(BOXES)
    assert list(windows.with_columns(score=BOXES[:, 0]).columns) == ["score"]
    assert not windows.columns
    assert not windows.is_truth.any()
