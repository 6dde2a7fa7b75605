import importlib
import os
import sys
import threading
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import cascadekit
from cascadekit import Cascade, Layer
from cascadekit.assembly import file_hashes, identity
from cascadekit.assembly.code_files import Code
from cascadekit.assembly.identity import analyses_for, identify
from cascadekit.core.curves import Blend, Calibration
from cascadekit_plugins.rankers.ridge import Ridge
from cascadekit_plugins.sources.file import ProposalsFile
from cascadekit_plugins.sources.grid import Grid
from tests.toys import Vividness

PACKAGE = {
    "specimen/__init__.py": "cacheable = True\ndef feature(scene, windows):\n    from .inner import deep\n",
    "specimen/inner/__init__.py": "",
    "specimen/inner/deep.py": "try: import os, specimen_helper as helper\nexcept ImportError: pass\n",
    "specimen/data/weight.txt": "1",
    "specimen_helper.py": "from specimen_space import (  # a folder without __init__.py\n    far,\n)\n",
    "specimen_space/far.py": "GAIN = 1",
    "specimen_space/results.csv": "",
}


def digest(*things):
    return identify(*things, sample=lambda: None).digest


def write(path, text):
    """Keep the time of modification, as a careless check would miss such an edit."""
    before = path.stat() if path.exists() else None
    path.parent.mkdir(parents=True, exist_ok=True)
    time.sleep(0.01 * bool(before))  # file times tick coarsely
    path.write_text(text)
    if before:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def feature(tmp_path, monkeypatch):
    for name, text in PACKAGE.items():
        write(tmp_path / name, text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(identity, "_STARTED", time.time_ns() + 10**12)
    yield importlib.import_module("specimen").feature
    del sys.modules["specimen"]


@pytest.mark.parametrize("name", [name for name in PACKAGE if not name.endswith(".csv")])
def test_a_plugins_code_imports_and_data_count(feature, tmp_path, name):
    before = identify(feature)
    assert not before.unvouched
    write(tmp_path / name, PACKAGE[name] + "\n2")
    assert identify(feature).digest != before.digest
    assert not before.is_current()


def test_caches_times_and_neighbours_do_not_count(feature, tmp_path):
    before = identify(feature).digest
    for name in (
        "specimen/__pycache__/a.nbi",
        "specimen/.DS_Store",
        "specimen/a.py~",
        "specimen_space/results.csv",
        "out.csv",
    ):
        write(tmp_path / name, "new")
    os.utime(tmp_path / "specimen/data/weight.txt", (5, 5))
    assert identify(feature).digest == before


def test_code_that_was_edited_after_the_start_is_not_vouched_for(feature, monkeypatch):
    monkeypatch.setattr(identity, "_STARTED", 0)
    assert identify(feature).unvouched


def test_a_plugin_that_is_not_vouched_for_counts_with_its_sample():
    assert identify(Vividness()).unvouched == ("Vividness",)
    assert identify(Vividness()).digest != identify(Vividness()).digest
    first, again, other = (identify(Vividness(), sample=partial(np.arange, count)).digest for count in (3, 3, 4))
    assert first == again != other


def test_libraries_count_by_version_and_cascadekit_by_the_modules_reached():
    hashes = Code(["cascadekit_plugins.sources.prior"]).hashes
    assert hashes["numpy"].decode() == f"numpy-{np.__version__}.dist-info"
    assert b"opencv" in hashes["cv2"]
    assert "cascadekit_plugins.sources.prior" in hashes
    assert "cascadekit_plugins.sources.grid" not in hashes


def test_a_setting_counts_by_its_files_content_also_in_a_nested_model(tmp_path):
    def nested(name):
        return Cascade([Cascade([ProposalsFile(str(tmp_path / name))], [Layer()])], [Layer()])

    for name in ("a.csv", "moved/b.csv"):
        write(tmp_path / name, "1")
    before = identify(nested("a.csv"), sample=pytest.fail).digest
    assert identify(nested("moved/b.csv")).digest == before
    write(tmp_path / "a.csv", "2")
    assert identify(nested("a.csv")).digest != before


def test_a_large_file_counts_by_size_and_time(tmp_path, monkeypatch):
    monkeypatch.setattr(file_hashes, "LARGEST_HASHED", 3)
    write(tmp_path / "large", "1234")
    before = digest(tmp_path)
    os.utime(tmp_path / "large", (5, 5))
    assert digest(tmp_path) != before


def test_all_of_a_model_counts_but_its_device():
    def changed(change):
        model = Cascade([Grid(9)], [Layer([Vividness()], Ridge())])
        model.layers[0].ranker.state = {"weights": np.ones(1, np.float32)}
        change(model, model.layers[0])
        return digest(Cascade([model], [Layer()]))

    changes = [
        lambda model, layer: None,
        lambda model, layer: setattr(model, "max_side", 99),
        lambda model, layer: setattr(model, "calibration", Calibration((0,), (1,))),
        lambda model, layer: setattr(layer, "blend", Blend((0,), (1,))),
        lambda model, layer: setattr(layer, "features", [Vividness(2)]),
        lambda model, layer: layer.ranker.state["weights"].fill(2),
    ]
    assert len(set(map(changed, changes))) == len(changes)
    assert changed(lambda model, layer: setattr(layer, "features", [Vividness(device="cuda")])) == changed(changes[0])


def test_a_model_is_the_same_before_and_after_use(photo):
    model = cascadekit.load("paper")
    before = digest(model)
    model.find(photo)
    assert digest(model) == digest(replace(model)) == before


@pytest.mark.parametrize(
    "cell",
    [
        "GAIN = {}\ndef thing(scene): return GAIN",
        "def helper(): return {}\ndef thing(scene): return [helper() for _ in scene]",
        "def make(gain): return lambda scene: gain\nthing = make({})",
        "class Base:\n  @property\n  def gain(self): return {}\nclass Mine(Base): compute = None\nthing = Mine()",
        "class Mine:\n  compute = None\n  def __init__(self, gain): self._gain = gain\nthing = Mine({})",
        "import functools\nthing = functools.partial(max, {})",
        "LOCK = lock()\ndef thing(scene):\n  with LOCK: return thing, {}",
    ],
)
def test_a_notebooks_code_counts_by_value(cell):
    def run(gain):
        exec(cell.format(gain), names := {"__name__": "__main__", "lock": threading.Lock})
        return digest(names["thing"])

    assert run(1) == run(1) != run(2)


def test_only_a_component_that_is_vouched_for_can_rule_out_analyses():
    class Reader:
        uses, maps = ("maps",), "first"

    analyses = {"first": Reader(), "second": Grid()}
    assert list(analyses_for(Reader(), analyses)) == ["first", "second"]
    Reader.cacheable = True
    assert list(analyses_for(Reader(), analyses)) == ["first"]
