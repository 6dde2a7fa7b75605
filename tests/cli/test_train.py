import shutil

import numpy as np
import pytest
from filelock import FileLock

import cascadekit
from cascadekit.boxes import overlaps
from cascadekit.cli import main
from cascadekit.configs.composition import compose
from cascadekit.configs.recipe import Training
from cascadekit.datasets import read_dataset
from cascadekit.datasets.example import Example
from cascadekit_plugins.features.attached import Attached
from cascadekit_plugins.rankers.linear import Linear
from cascadekit_plugins.sources.grid import Grid

pytest_plugins = ["tests.tiny_voc"]


@pytest.fixture
def train(tiny_data, own_configs):
    def run(out, *more, dataset=tiny_data / "voc2007"):
        arguments = [dataset, "cascade=small", "--split", "train", "--out", out, "--config-dir", own_configs, *more]
        return main(["train", "--jobs=1", *map(str, arguments)])

    return run


def test_it_writes_a_model_that_finds_the_object(train, tiny_data, tmp_path):
    out = tmp_path / "a=b, é#.safetensors"
    assert train(out, "ranker=srk", "seed=3") == 0
    assert {path.name for path in tmp_path.iterdir()} == {"conf", out.name}
    cascade = cascadekit.load(out)
    assert cascade.seed == 3
    dataset = read_dataset(tiny_data / "voc2007", "val")
    boxes = cascade.propose(dataset[0].path, top=20).boxes
    assert overlaps(dataset[0].boxes, boxes).max() > 0.7


def test_a_file_is_replaced_only_on_request(train, tmp_path, capsys):
    out = tmp_path / "model"
    out.write_text("precious")
    assert train(out) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert out.read_text() == "precious"
    assert train(out, "--overwrite") == 0
    assert cascadekit.load(out)


def test_the_dataset_is_never_replaced(train, tiny_data, tmp_path, capsys):
    dataset = shutil.copytree(tiny_data / "voc2007", tmp_path / "voc")
    assert train(dataset / "Annotations/0.xml", "--overwrite", dataset=dataset) == 1
    assert "belongs to the dataset" in capsys.readouterr().err


@pytest.mark.parametrize(("out", "message"), [("missing/model", "does not exist"), ("conf", "is a folder")])
def test_the_output_is_checked_before_the_dataset_is_read(train, tmp_path, capsys, out, message):
    assert train(tmp_path / out, dataset=tmp_path / "nothing") == 1
    assert f"{out.partition('/')[0]} {message}" in capsys.readouterr().err


def test_a_failure_before_any_work_leaves_nothing(train, tmp_path):
    assert train(tmp_path / "model", "train.classes=[unicorn]") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["conf"]


def test_two_trainings_do_not_share_an_output(train, tmp_path, capsys):
    with FileLock(tmp_path / "model.cascadekit-training/lock"):
        assert train(tmp_path / "model") == 1
    assert "another training" in capsys.readouterr().err


def test_it_goes_on_after_an_interruption(train, tmp_path, monkeypatch, capsys):
    assert train(tmp_path / "whole") == 0
    read, image = [], Example.image

    def interrupted_at_the_sixth(example):
        read.append(example.id)
        if len(read) == 6:
            raise KeyboardInterrupt
        return image(example)

    monkeypatch.setattr(Example, "image", interrupted_at_the_sixth)
    assert train(tmp_path / "resumed") == 130
    assert "resumes" in capsys.readouterr().err
    assert not (tmp_path / "resumed").exists()
    assert train(tmp_path / "resumed") == 0
    assert len(read) == 8 + 1 + 8 + 2  # the rest to calibrate, and to see whether the sources rank
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()
    assert not list(tmp_path.glob("*-training"))


def test_it_builds_on_a_model(train, tiny_data, tmp_path, capsys):
    def train_from(out, *more):
        arguments = [tiny_data / "voc2007", "--from", tmp_path / "base", "--out", tmp_path / out, "--jobs=1", *more]
        assert main(["train", *map(str, arguments)]) == 0
        return cascadekit.load(tmp_path / out)

    assert train(tmp_path / "base", "source=prior", "source.prior.count=300") == 0
    base = cascadekit.load(tmp_path / "base")
    train_from("tuned")
    assert "before" in capsys.readouterr().err
    wider = train_from("wider", "add_feature=geometry", "train.images=6")
    np.testing.assert_array_equal(wider.sources[0].state["sizes"], base.sources[0].state["sizes"])
    assert len(wider.layers[0].ranker.state["weights"]) == len(base.layers[0].ranker.state["weights"]) + 8


def test_a_models_text_is_not_interpolated(monkeypatch):
    monkeypatch.setenv("SECRET", "leaked")
    names = ("${oc.env:SECRET}", "\\${oc.env:SECRET}")
    model = cascadekit.Cascade([Grid()], [cascadekit.Layer([Attached(names)], Linear())])
    config = compose("train_command", [], model=model)
    assert config["cascade"]["layers"]["main"]["features"]["attached"]["names"] == list(names)


def test_datasets_are_mixed_by_their_shares(tiny_data):
    seen = []

    class Shares:
        def fit(self, data):
            seen.extend(image.example.share for image in data.images)

        generate = Grid(10).generate

    datasets = [read_dataset(tiny_data / "voc2007", split) for split in ("train", "val")]
    Training(shares=(1, 3)).fit(cascadekit.Cascade([Shares()], [cascadekit.Layer()]), datasets)
    assert [sum(seen[:8]), sum(seen[8:])] == pytest.approx([1, 3])
