import msgspec
import numpy as np
import pytest
import safetensors.numpy

from cascadekit import (
    Cascade,
    CascadekitError,
    ConfigError,
    InputError,
    Layer,
    NotFittedError,
    PluginError,
    installed,
    load,
    save,
    train,
)
from cascadekit.assembly import model_file
from cascadekit.assembly.models import fingerprint
from cascadekit.testing import sample_examples, sample_images
from cascadekit_plugins.sources.file import ProposalsFile
from tests.toys import toy_cascade, toys_registered

WEIGHTS = "layers/0/ranker:weights"
IMAGE = sample_images()["wide"]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    return train(toy_cascade(), sample_examples(tmp_path_factory.mktemp("images"), 3))


@pytest.fixture
def path(fitted, tmp_path):
    with toys_registered():
        save(fitted, tmp_path / "model.safetensors")
        yield tmp_path / "model.safetensors"


def edit(path, change):
    """Change a file as a stranger could, checksum and all."""
    manifest, arrays = model_file.read(path)
    plain = msgspec.to_builtins(manifest)
    change(plain, arrays)
    path.write_bytes(model_file.encode(model_file.Manifest(**plain), arrays))


def vividness(manifest):
    return manifest["cascade"]["layers"][0]["features"][1]


def test_a_loaded_model_is_the_saved_one(fitted, path):
    loaded = load(path)
    np.testing.assert_array_equal(loaded.propose(IMAGE).scores, fitted.propose(IMAGE).scores)
    assert fingerprint(loaded) == fingerprint(fitted)
    edit(path, lambda manifest, arrays: arrays.update({WEIGHTS: arrays[WEIGHTS] + 1}))
    assert fingerprint(load(path)) != fingerprint(fitted)


def test_an_unfitted_cascade_does_not_replace_a_model(path):
    before = path.read_bytes()
    with pytest.raises(NotFittedError):
        save(toy_cascade(), path)
    assert path.read_bytes() == before


def test_settings_come_from_the_caller_and_are_never_saved(path):
    cascade = load(path, device="cuda")
    assert cascade.layers[1].features[0].device == "cuda"
    save(cascade, path)
    assert load(path).layers[1].features[0].device == "cpu"
    with pytest.raises(ConfigError, match="no setting 'devise'; known: device"):
        load(path, devise="cuda")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest, arrays: manifest.update(format=99), "version 99"),
        (lambda manifest, arrays: manifest.update(cascade=[]), "damaged"),
        (lambda manifest, arrays: vividness(manifest).update(power="${oc.env:HOME}"), "bad value"),
        (lambda manifest, arrays: vividness(manifest).update(name="os.getcwd"), "unknown feature"),
        (lambda manifest, arrays: vividness(manifest).update(device="cuda"), "only the caller"),
        (lambda manifest, arrays: manifest["cascade"].update(sources=[{"name": "model", "model": "fast"}]), "another"),
        (lambda manifest, arrays: manifest.update(curves={"calibration": {"knots": [0], "values": [7]}}), "0 to 1"),
        (lambda manifest, arrays: arrays.pop(WEIGHTS), "no arrays for LeastSquares"),
        (lambda manifest, arrays: arrays.update({WEIGHTS: np.float32([np.nan, 1])}), "finite"),
        (lambda manifest, arrays: arrays.update({WEIGHTS: np.float32([1])}), "needs its array"),
        (lambda manifest, arrays: arrays.update({"sources/0:x": np.ones(1)}), "learns nothing"),
    ],
)
def test_a_wrong_model_is_refused(path, change, cause):
    edit(path, change)
    with pytest.raises(InputError, match=cause):
        load(path).propose(IMAGE)


def test_damaged_bytes_give_errors_and_nothing_worse(path):
    content, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for trial in range(300):
        damaged = bytearray(content[: rng.integers(1, len(content))] if trial % 10 == 0 else content)
        damaged[rng.integers(len(damaged))] = rng.integers(32, 127)
        path.write_bytes(damaged)
        try:
            load(path)
        except CascadekitError:
            refused += 1
    assert refused > 280


def test_other_files_and_names_are_refused(tmp_path):
    safetensors.numpy.save_file({"x": np.ones(1)}, tmp_path / "other")
    with pytest.raises(InputError, match="no manifest"):
        load(tmp_path / "other")
    with pytest.raises(InputError, match="neither a model file nor the name of a model; known"):
        load("papr")


def test_a_model_from_a_notebook_says_what_to_register(path):
    installed.cache_clear()
    with pytest.raises(PluginError, match=r"needs the analysis 'toy-saturation' from the program that saved it"):
        load(path)


def test_a_zeroed_block_is_noticed(path):
    path.write_bytes(path.read_bytes()[:-4] + bytes(4))
    with pytest.raises(InputError, match="checksum"):
        load(path)


def test_a_model_among_the_sources_is_saved_inside(fitted, path):
    outer = Cascade([fitted], [Layer(budget=5)])
    save(outer, path)
    loaded = load(path, device="cuda")
    np.testing.assert_array_equal(loaded.propose(IMAGE).boxes, fitted.propose(IMAGE, 5).boxes)
    assert loaded.sources[0].cascade.calibration == fitted.calibration
    assert loaded.sources[0].cascade.layers[1].features[0].device == "cuda"


def test_two_files_each_need_their_own_path(tmp_path):
    save(Cascade([ProposalsFile("a.json"), ProposalsFile("b.json")], [Layer()]), tmp_path / "model")
    with pytest.raises(ConfigError, match="set sources/0/path and sources/1/path"):
        load(tmp_path / "model", path="a.json")
    loaded = load(tmp_path / "model", **{"sources/0/path": "a.json", "sources/1/path": "b.json"})
    assert [source.path for source in loaded.sources] == ["a.json", "b.json"]
