import json
import shutil
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
import yaml

import cascadekit
from cascadekit.cli import main
from tests.toys import Scatter, toys_registered

pytest_plugins = ["tests.tiny_voc"]

EXPERIMENTS = [name for name in cascadekit.installed().names("config") if name.startswith("experiment/")]
QUICK = ["cascade=small", "report=false"]
FITS = []
FEWER_RUNS = {
    "ranker_stability": ["train.layer_images=4", "train.draw=1"],
    "feature_pairs": ["ranker=rr"],
    "slack_and_penalty": ["ranker=srb", "ranker.c=10"],
}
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


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_results_are_replaced_only_on_request(experiment, tmp_path, capsys):
    (out := tmp_path / "out").mkdir()
    (out / "metrics.json").write_text("earlier")
    assert experiment(out, *QUICK) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert experiment(out, *QUICK, "dataset.train=nope", "--overwrite") == 1
    assert files(out) == {"metrics.json": b"earlier"}
    assert experiment(out, *QUICK, "--overwrite") == 0
    assert metrics(out)["images"] == 4
    before = files(out)
    assert experiment(out, "--from", out / "model.safetensors", "--overwrite") == 1
    assert "is an input" in capsys.readouterr().err
    assert files(out) == before


def test_a_sweep_replaces_all_of_the_earlier_one_and_nothing_else(experiment, tmp_path, capsys):
    out, sweep = tmp_path / "out", ["-m", "--overwrite", *QUICK]
    assert experiment(out, *sweep, "top=1,2,3,4") == 0
    own = {"2/notes.txt": b"mine", "1/config.yaml": b"edited", "7/report.html": b"mine", "report.html": b"mine"}
    for name, content in own.items():
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_bytes(content)
    before = files(out)
    assert experiment(out, *sweep, "top=5,0") == 1
    assert "the earlier results stay" in capsys.readouterr().err
    (unfinished,) = out.glob("unfinished-*")
    assert metrics(unfinished / "0")["top"] == 5
    assert files(out).items() > before.items()
    assert experiment(out, *sweep, "top=6") == 0
    assert metrics(out / "0")["top"] == 6
    assert {name: content for name, content in files(out).items() if name[0] in "1237" or name in own} == own
    assert not (out / "3").exists()


def test_a_sweep_has_paired_differences_on_each_dataset_and_their_mean(experiment, tiny_data, tmp_path, capsys):
    tests = "+dataset.test_path=[voc2007,{path:voc2007,split:test}]"
    assert experiment(tmp_path / "out", "-m", *QUICK, tests, "+cascade.max_windows=3,300,300", "top=100") == 0
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in capsys.readouterr().out.splitlines()]
    rows = [dict(zip(rows[0], row, strict=True)) for row in rows[2:11]]
    assert [row["test"] for row in rows] == ["`val`", "`test`", "mean"] * 3
    first, second = (metrics(tmp_path / "out" / run) for run in "01")
    parts = [[part["ar@100"] for part in run["datasets"].values()] for run in (first, second)]
    assert [first["ar@100"], second["ar@100"]] == pytest.approx(np.mean(parts, axis=1))
    gains = [*np.diff(parts, axis=0)[0], second["ar@100"] - first["ar@100"]]
    assert [row["Δ AR@100"][:6] for row in rows] == [""] * 3 + [f"{gain:+.3f}" for gain in gains] * 2
    paired = json.loads((tmp_path / "out/experiment.json").read_text())["runs"][1]["differences"]["ar@100"]
    assert 0 != paired["value"] == pytest.approx(gains[-1])
    assert paired["low"] < paired["value"] < paired["high"]


def test_runs_on_other_objects_are_not_paired(experiment, tmp_path, capsys):
    assert experiment(tmp_path / "out", "-m", *QUICK, "test.images=2,3", "top=5,100") == 0
    assert ["from run 2" in row for row in capsys.readouterr().out.splitlines()[2:6]] == [False, False, False, True]
    runs = json.loads((tmp_path / "out/experiment.json").read_text())["runs"]
    assert [run.get("against") for run in runs] == [None, "0", None, "2"]


@dataclass
class Costly(cascadekit.Learner):
    """A source that counts its fits, and makes no promise about what it reads."""

    def fit(self, data):
        FITS.append(len(data.images))
        self.state = {"fits": self.state.get("fits", np.zeros(1)) + 1}

    generate = Scatter().generate


@pytest.fixture
def costly():
    FITS.clear()
    with toys_registered() as registry:
        registry.add("source", "costly", Costly)
        yield


@pytest.mark.parametrize("cache", ["true", "false"])
def test_a_sweep_over_rankers_fits_a_source_once(experiment, costly, tmp_path, cache):
    sweep = ["-m", *QUICK, "source=costly", f"cache.enabled={cache}", "ranker=rr,toy-squares", "train.images=3,4"]
    assert experiment(tmp_path / "out", *sweep) == 0
    assert FITS == [3, 4]


def test_runs_from_a_model_train_the_same_parts(experiment, costly, tmp_path):
    def learned(folder):
        model = cascadekit.load(tmp_path / folder / "model.safetensors")
        return int(model.sources[0].state["fits"][0]), model.layers[0].ranker.state["weights"].tolist()

    assert experiment(tmp_path / "base", *QUICK, "source=costly", "feature=constant", "train.images=2") == 0
    start = ["--from", tmp_path / "base/model.safetensors", "report=false"]
    assert experiment(tmp_path / "out", "-m", *start, "add_feature=none,toy-area") == 0
    (fits, base), control, extended = map(learned, ["base", "out/0", "out/1"])
    assert (fits, control[0], extended[0]) == (1, 1, 1)
    assert (len(control[1]), len(extended[1])) == (1, 2)
    assert control[1] != base
    assert experiment(tmp_path / "tuned", *start) == 0
    assert len(FITS) == 2


def test_hydras_own_folder_option_and_the_data_variable_work(tiny_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CASCADEKIT_DATA", str(tiny_data))
    overrides = "source=sp1 feature=none ranker=none cache.enabled=false report=false hydra.run.dir=here"
    assert main(["experiment", *overrides.split()]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["here"]
    assert metrics(tmp_path / "here")["images"] == 4


def test_test_images_and_their_copies_are_left_out_of_the_training(experiment, costly, tiny_data, tmp_path, capsys):
    shutil.copytree(tiny_data / "voc2007", copy := tmp_path / "copy")
    options = [*QUICK, "source=costly", "dataset.train=trainval", "--test", copy]
    assert experiment(tmp_path / "out", *options, "test.images=5") == 0
    (note,) = metrics(tmp_path / "out")["notes"]
    assert note.startswith(f"{12 - FITS[0]} training images are test images too")
    assert 7 <= FITS[0] <= 9
    assert note in capsys.readouterr().out
    assert experiment(tmp_path / "all", *options) == 1
    assert "all training images are test images" in capsys.readouterr().err
    assert experiment(tmp_path / "taught", *QUICK, f"train.unlabelled=[{copy}]") == 1
    assert "holds 4 of the test images" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("experiment=nope", "unknown experiment 'nope'; known: "),
        ("ranker=srk,rr", "--multirun"),
        ("model=paper ranker=rr", "ranker=rr has no effect"),
        ("dataset.test=nope", "nope"),
        ("top=0", "bad value 0 for 'top'"),
        (f"top={2**64}", "for 'top'"),
        ("--from paper model=paper", "give one of them"),
        ("+dataset.test_path=[voc2007,voc2007]", "named twice"),
        pytest.param("+vars=" + "[" * 300 + "]" * 300, "bad config or override", id="deep"),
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
    fewer += FEWER_RUNS.get(name.removeprefix("experiment/"), [])
    assert experiment(tmp_path / "out", "+" + name.replace("/", "="), "report=false", "test.images=2", *fewer) == 0
    results = [metrics(path.parent) for path in (tmp_path / "out").rglob("run.json")]
    assert len(results) == len(json.loads((tmp_path / "out/experiment.json").read_text())["runs"])
    assert all(results)
