import io

import matplotlib
import numpy as np
import pytest

from cascadekit import ConfigError, evaluate_proposals
from cascadekit.report import comparison_figure, plot_recall_by_count, plot_recall_by_overlap
from cascadekit.testing import sample_examples


@pytest.fixture
def shifted_by(tmp_path):
    examples = sample_examples(tmp_path, 3)
    return lambda pixels, **options: evaluate_proposals({e.id: e.boxes + pixels for e in examples}, examples, **options)


def test_each_result_gets_its_curve(shifted_by):
    near, far = shifted_by(1), shifted_by(3, top=100)
    by_overlap = plot_recall_by_overlap({"near": near, "far": far.metrics()}, 100)
    for line, evaluation in zip(by_overlap.lines, (near, far), strict=True):
        np.testing.assert_array_equal(line.get_ydata(), evaluation.recall_by_overlap(100))
    (line,) = plot_recall_by_count({"far": far}).lines
    assert line.get_xydata()[-1].tolist() == [100, far.average_recall()]


def test_names_stay_text_and_no_global_state_changes(shifted_by):
    names, before = ["_hidden", r"$\nonsense{$"], dict(dict.items(matplotlib.rcParams))
    figure = comparison_figure(dict.fromkeys(names, shifted_by(1)))
    figure.savefig(io.BytesIO())
    assert [text.get_text() for text in figure.axes[1].get_legend().get_texts()] == names
    assert figure.canvas.manager is None
    assert dict(dict.items(matplotlib.rcParams)) == before


def test_protocols_are_not_mixed(shifted_by):
    with pytest.raises(ConfigError, match="different protocols"):
        comparison_figure({"a": shifted_by(1), "b": shifted_by(1, protocol="coco")})
