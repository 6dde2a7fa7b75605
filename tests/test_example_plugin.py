"""Installs the plugin in docs/examples into a folder of its own, and uses it as its author would."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.tiny_voc import tiny_data  # noqa: F401


@pytest.fixture(scope="module")
def python(tmp_path_factory, pytestconfig):
    """Run a module of Python, in a scratch folder and with the plugin installed."""
    folder = tmp_path_factory.mktemp("plugin")
    shutil.copytree(pytestconfig.rootpath / "docs/examples/colour-contrast", folder / "source")
    paths = os.pathsep.join(filter(None, [str(folder / "installed"), os.environ.get("PYTHONPATH")]))

    def python(*arguments, status=0, installed=True):
        environment = {**os.environ, "PYTHONPATH": paths} if installed else None
        command = [sys.executable, "-m", *arguments]
        result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    python("pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--target", "installed", "./source")
    shutil.rmtree(folder / "source/colour_contrast")  # only the installed copy is left to be found
    return python


def test_it_is_listed(python):
    rows = [line.split() for line in python("cascadekit", "plugins").stdout.splitlines()]
    assert ["colour-contrast", "cascadekit-colour-contrast", "ColourContrast(margin=0.25)"] in rows
    assert ["cascade/colour-contrast", "cascadekit-colour-contrast"] in rows


def test_it_passes_its_own_tests(python):
    python("pytest", "source")


def test_it_is_trained_with_and_evaluated(python, tiny_data):  # noqa: F811
    dataset, choices = tiny_data / "voc2007", ["cascade=colour-contrast", "add_feature=two-rings"]
    python("cascadekit", "train", dataset, "--split", "train", "--out", "mine.safetensors", *choices)
    evaluate = ["cascadekit", "evaluate", dataset, "--split", "val", "--model", "mine.safetensors", "--json"]
    metrics = json.loads(python(*evaluate).stdout)
    assert "layer 1/ColourContrast" in metrics["ms_by_stage"]
    assert metrics["ar@10"] > 0.5
    assert "from the plugin cascadekit-colour-contrast" in python(*evaluate, status=1, installed=False).stderr
