import json
import subprocess
import sys

import pytest
import yaml

import cascadekit
from cascadekit.cli import main

pytest_plugins = ["tests.tiny_voc"]

EXPERIMENTS = [name for name in cascadekit.installed().names("config") if name.startswith("experiment/")]
PLUGIN = """
import os
import cascadekit
from idea_helper import CHANNEL

cacheable = True

def brightness(scene, windows):
    os.write(2, b"computed\\n")
    x, y = windows.boxes[:, :2].astype(int).T
    return scene.image[y, x, CHANNEL] / 255

@cascadekit.hookimpl
def cascadekit_register(registry):
    registry.add("feature", "brightness", brightness)
"""


@pytest.fixture
def arguments(tiny_data, own_configs, tmp_path):
    return ["experiment", *map(str, ["--data", tiny_data, "--config-dir", own_configs, "--cache", tmp_path / "cache"])]


@pytest.fixture
def experiment(arguments):
    return lambda out, *more: main([*arguments, "--out", str(out), *map(str, more)])


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_a_run_leaves_all_that_repeats_it(experiment, tmp_path, capsys):
    out = tmp_path / "a=b, é#"
    assert experiment(out, "cascade=small", "seed=4", "ranker=rr", "ranker.ridge=2", "test.images=3") == 0
    assert f"{metrics(out)['ar@1000']:.3f}" in capsys.readouterr().out
    assert metrics(out)["images"] == 3
    assert metrics(out)["ar@1000"] > 0.5
    record, config = json.loads((out / "run.json").read_text()), yaml.safe_load((out / "config.yaml").read_text())
    assert record["seed"] == config["seed"] == 4
    assert {"python", "cascadekit", "numpy"} <= record["versions"].keys()
    assert config["cascade"]["layers"][0]["ranker"]["ridge"] == 2
    assert config["cascade"] == cascadekit.describe_cascade(cascadekit.load(out / "model.safetensors"))
    assert "<html" in (out / "report.html").read_text()

    assert experiment(tmp_path / "again", "--model", out / "model.safetensors", "test.images=3", "report=false") == 0
    assert metrics(tmp_path / "again")["curves"] == metrics(out)["curves"]
    assert " ms " in capsys.readouterr().out


def test_a_sweep_keeps_the_runs_that_worked(experiment, tmp_path, capsys):
    assert experiment(tmp_path / "out", "-m", "cascade=small", "report=false", "train.images=2,0,4") == 1
    printed = capsys.readouterr()
    assert printed.out == (tmp_path / "out/results.md").read_text()
    rows = printed.out.splitlines()[2:]
    assert [row.split("|")[2].strip() for row in rows] == [f"`train.images={count}`" for count in (2, 0, 4)]
    assert ["failed" in row for row in rows] == [False, True, False]
    assert "error in run 1: Training: bad value 0" in printed.err
    assert (tmp_path / "out/results.png").stat().st_size


def test_results_are_replaced_only_on_request(experiment, tmp_path, capsys):
    (tmp_path / "report.html").write_text("earlier")
    assert experiment(tmp_path, "cascade=small") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert experiment(tmp_path, "cascade=small", "dataset.train=nope", "--overwrite") == 1
    assert (tmp_path / "report.html").read_text() == "earlier"
    assert experiment(tmp_path, "cascade=small", "report=false", "--overwrite") == 0
    assert not (tmp_path / "report.html").exists()


def test_hydras_own_folder_option_and_the_data_variable_work(tiny_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CASCADEKIT_DATA", str(tiny_data))
    overrides = "source=sp1 feature=none ranker=none cache.enabled=false report=false hydra.run.dir=here"
    assert main(["experiment", *overrides.split()]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["here"]
    assert metrics(tmp_path / "here")["images"] == 4


def test_fitting_on_the_test_images_is_pointed_out(experiment, tmp_path, capsys):
    assert experiment(tmp_path / "out", "cascade=small", "report=false", "dataset.train=trainval") == 0
    assert "4 test images are in the training split" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("experiment=nope", "unknown experiment 'nope'; known: "),
        ("ranker=srk,rr", "--multirun"),
        ("model=paper ranker=rr", "ranker=rr has no effect"),
        ("dataset.test=nope", "nope"),
        ("top=0", "bad value 0 for 'top'"),
        ("top=${nothing}", "nothing"),
        ("+study.name=nope", "unknown study 'nope'"),
        ("--plugin nothing.py", "must be an existing file"),
    ],
)
def test_an_error_is_one_line(experiment, tmp_path, capsys, more, message):
    assert experiment(tmp_path / "out", *more.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.glob("out/*"))


def test_a_sweep_computes_a_feature_once_until_its_helper_is_edited(arguments, tmp_path):
    def sweep(out, *more):
        own = ["--plugin", tmp_path / "idea.py", "--out", tmp_path / out, "-m", "cascade=small", "feature=brightness"]
        command = [sys.executable, "-B", "-c", "from cascadekit.cli import main; raise SystemExit(main())"]
        done = subprocess.run([*command, *arguments, *own, "report=false", *more], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr.count("computed"), (tmp_path / out / "0/model.safetensors").read_bytes()

    (tmp_path / "idea.py").write_text(PLUGIN)
    (tmp_path / "idea_helper.py").write_text("CHANNEL = 0")
    calls, model = sweep("first", "ranker=rr,srb", "selector=greedy,voxel")
    assert calls == 8 + 8 + 4
    assert sweep("workers", "ranker=rr", "selector=greedy", "--jobs", "2") == (0, model)
    (tmp_path / "idea_helper.py").write_text("CHANNEL = 2")
    calls, edited = sweep("edited", "ranker=rr", "selector=greedy")
    assert calls == 8 + 8 + 4
    assert edited != model


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_shipped_experiment_runs(experiment, tmp_path, name):
    fewer = [] if name.endswith("figure7a") else ["++cascade.max_windows=1500"]
    assert experiment(tmp_path / "out", "+" + name.replace("/", "="), "report=false", "test.images=2", *fewer) == 0
    results = [metrics(path.parent) for path in (tmp_path / "out").rglob("run.json")]
    assert len(results) == len((tmp_path / "out/results.md").read_text().splitlines()) - 2
    assert all(results)
