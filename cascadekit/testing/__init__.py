"""Conformance checks for plugin authors. They need no test framework, and make one pytest case each like this:

@pytest.mark.parametrize("check", conformance_checks("feature", MyFeature()), ids=str)
def test_conforms(check):
    check()
"""

from cascadekit.testing.checks import Check, conformance_checks
from cascadekit.testing.samples import sample_examples, sample_images

__all__ = ["Check", "conformance_checks", "sample_examples", "sample_images"]
