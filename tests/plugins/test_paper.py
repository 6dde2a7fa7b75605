"""The paper's cascade on real images."""

import numpy as np
import pytest

import cascadekit
from cascadekit.datasets import read_dataset
from cascadekit_plugins.sources.prior import BINS


def test_the_shipped_model_is_its_config():
    assert cascadekit.describe_cascade(cascadekit.load("paper")) == cascadekit.describe_cascade(
        cascadekit.from_config("paper")
    )


def test_the_shipped_prior_has_the_statistics_of_the_authors():
    sizes, centres = cascadekit.load("paper").sources[1].state["sizes"], (np.arange(BINS) + 0.5) / BINS
    assert sizes.sum(axis=0) @ centres == pytest.approx(0.293, abs=0.002)
    assert sizes.sum(axis=1) @ centres == pytest.approx(0.383, abs=0.002)
    assert sizes[:10, :10].sum() == pytest.approx(0.141, abs=0.002)


def test_recall(data):
    evaluation = cascadekit.evaluate(cascadekit.load("paper"), list(read_dataset(data / "voc2007", "val"))[::6])
    # Floors against regression. This subset is harder than the whole split: the authors' weights give 0.173 and 0.327.
    assert evaluation.average_recall(100) >= 0.16
    assert evaluation.average_recall(1000) >= 0.325
