import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cascadekit import Cascade, ConfigError, Layer, NotFittedError
from tests.toys import EveryOther, Fixed, LeastSquares, Saturation, Scatter, Sum, Vividness, area, toy_cascade


def cascade_of(*sources, **options):
    layers = [Layer([area], Sum(), budget=50), Layer([Vividness()], Sum(), [EveryOther()])]
    return Cascade(sources or [Scatter()], layers, **options)


def test_proposals_are_ranked_boxes_inside_the_input(photo):
    proposals = cascade_of(max_side=100).propose(photo)
    assert proposals.size == (451, 300)
    assert (proposals.boxes.shape, proposals.boxes.dtype, proposals.scores.dtype) == ((25, 4), "float32", "float32")
    assert (np.diff(proposals.scores) <= 0).all()
    assert ((proposals.boxes >= 0) & (proposals.boxes <= [451, 300] * 2)).all()


def test_boxes_come_back_in_the_pixels_of_a_large_input(photo):
    proposals = cascade_of(Fixed([[100, 50, 451, 200]]), max_side=64).propose(photo)
    np.testing.assert_allclose(proposals.boxes, [[100, 50, 451, 200]], atol=1e-3)


def test_a_smaller_top_is_a_prefix(photo):
    cascade = cascade_of()
    np.testing.assert_array_equal(cascade.propose(photo, 7).boxes, cascade.propose(photo, 20).boxes[:7])


def test_sources_are_joined_in_order_and_cut(photo):
    pool = cascade_of(Fixed([[1, 2, 3, 4]]), Scatter(), max_windows=60).trace(photo).pools[0]
    assert (len(pool), pool[0].tolist()) == (60, [1, 2, 3, 4])


def test_no_windows_give_no_proposals(photo):
    proposals = cascade_of(Fixed()).propose(photo)
    assert (proposals.boxes.shape, proposals.scores.shape) == ((0, 4), (0,))


def test_a_trace_has_each_pool_and_charges_an_analysis_to_its_layer(photo):
    trace = cascade_of().trace(photo, 10)
    assert [len(pool) for pool in trace.pools] == [200, 50, 10]
    np.testing.assert_array_equal(trace.proposals.boxes, cascade_of().propose(photo, 10).boxes)
    last = [time for stage, time in trace.seconds.items() if stage.startswith(("layer 2", "analysis/Saturation"))]
    assert trace.pool_seconds[2] == pytest.approx(sum(last))


def test_only_the_seed_changes_the_result(photo):
    cascade = cascade_of()
    expected = cascade.propose(photo).boxes
    with ThreadPoolExecutor(3) as pool:
        for proposals in pool.map(pickle.loads(pickle.dumps(cascade)).propose, [photo] * 3):
            np.testing.assert_array_equal(proposals.boxes, expected)
    assert not np.array_equal(cascade_of(seed=1).propose(photo).boxes, expected)


@pytest.mark.parametrize("top", [0, -1, 2.5, True, "10"])
def test_a_bad_top_is_refused(photo, top):
    with pytest.raises(ConfigError, match="top must be"):
        cascade_of().propose(photo, top)


def test_an_unfitted_cascade_says_so(photo):
    with pytest.raises(NotFittedError, match="LeastSquares"):
        toy_cascade().propose(photo)


def test_one_learner_cannot_serve_two_layers():
    ranker = LeastSquares()
    with pytest.raises(ConfigError, match="both layers/0/ranker and layers/1/ranker"):
        Cascade([Scatter()], [Layer([area], ranker), Layer([Vividness()], ranker)])


@pytest.mark.parametrize("options", [{"max_side": 1}, {"seed": -1}, {"analyses": {"a:b": Saturation()}}])
def test_bad_options_are_refused(options):
    with pytest.raises(ConfigError):
        cascade_of(**options)
