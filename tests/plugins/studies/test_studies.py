import json

import pytest
from PIL import Image

from cascadekit.cli import main

pytest_plugins = ["tests.tiny_voc"]


@pytest.fixture
def study(tmp_path):
    def run(data, *overrides):
        status = main(["experiment", "--data", str(data), "--out", str(tmp_path), "cache.enabled=false", *overrides])
        return None if status else json.loads((tmp_path / "metrics.json").read_text())

    return run


def test_the_priors_tables_follow_the_objects(study, tiny_data, tmp_path):
    figures = study(tiny_data, "experiment=figure2")
    assert figures == pytest.approx({"mean_width": 29.5 / 96, "mean_height": 29.5 / 64}, abs=0.05)
    assert Image.open(tmp_path / "prior.png").width > 500


def test_straddling_tells_good_windows_from_bad_and_a_constant_does_not(study, tiny_data):
    figures = study(tiny_data, "experiment=figure6", "feature=[ss,constant]")
    assert figures["ss"] > 0.9
    assert figures["constant"] == pytest.approx(0.5)


def test_a_feature_beyond_the_histograms_range_is_refused(study, tiny_data, capsys):
    assert study(tiny_data, "experiment=figure6", "feature=bi", "++feature.bi.normalise=false") is None
    assert "from 0 to 1" in capsys.readouterr().err


def test_blind_recall_scores_each_object_at_its_images_size(study, tmp_path):
    (tmp_path / "boxes.csv").write_text("width,height,x1,y1,x2,y2\n40,20,0,0,40,15\n900,30,0,0,900,30\n40,20,0,0,2,2")
    whole_image = ["source=grid", "source.grid.count=1"]
    figures = study(tmp_path, "experiment=prior_on_test_boxes", "study.boxes=boxes.csv", *whole_image)
    assert figures == pytest.approx({"objects": 3, "ar": (0.5 + 1 + 0) / 3})


def test_a_bad_row_is_named(study, tmp_path, capsys):
    (tmp_path / "boxes.csv").write_text("width,height,x1,y1,x2,y2\n40,20,0,0,4,4\n40,20,0,0,nan,4")
    assert study(tmp_path, "experiment=prior_on_test_boxes", "study.boxes=boxes.csv") is None
    assert "boxes.csv, line 3" in capsys.readouterr().err


def test_the_prior_alone_reaches_the_papers_figure(study, data):
    assert study(data, "experiment=prior_on_test_boxes") == pytest.approx({"objects": 14_976, "ar": 0.69}, abs=0.01)
