"""Seeded damage to files, for property-based tests."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 4), st.binary(max_size=4)), min_size=1, max_size=3)


def seeded(examples):
    checks = list(HealthCheck)
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=checks)


def damaged(content, changes):
    """Replace a few bytes by a few others, at each of some places."""
    for place, length, replacement in changes:
        start = int(place * len(content))
        content = content[:start] + replacement + content[start + length :]
    return content
