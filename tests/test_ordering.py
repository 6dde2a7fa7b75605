import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from cascadekit.ordering import best_first

SCORES = st.lists(st.floats(allow_nan=False, width=32) | st.sampled_from([0.0, -0.0, 1.0, -1.0]), max_size=60)


@settings(derandomize=True, deadline=None, database=None)
@given(SCORES, st.none() | st.integers(0, 70))
def test_it_is_a_stable_sort_from_the_top(scores, count):
    expected = sorted(range(len(scores)), key=lambda row: -scores[row])[:count]
    assert best_first(np.array(scores, np.float32), count).tolist() == expected
