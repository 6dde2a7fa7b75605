import importlib
import os
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

import cascadekit
from cascadekit.assembly import identity
from cascadekit.experiment.array_store import ArrayStore
from cascadekit.experiment.caching import with_cache
from cascadekit_plugins.rankers.linear import Linear
from cascadekit_plugins.sources.grid import Grid

MODULE = """
from dataclasses import dataclass
from pathlib import Path
import numpy as np

calls = []
cacheable = True

@dataclass
class Level:
    def compute(self, scene):
        return self.state["level"]

@dataclass
class Probe:
    offset: float = 0
    table: str = ""

    def compute(self, scene, windows):
        from probe_helper import GAIN

        calls.append(1)
        numbers = [Path(self.table).read_text(), scene.image.mean(), scene.seed, *scene.shared("level")]
        return GAIN * windows.boxes[:, 2] + self.offset + sum(map(float, numbers))
"""


class Bench:
    """A feature that depends on all it can, and the means to run it as a new process would."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch = folder, monkeypatch
        self.offset, self.level, self.seed, self.count, self.grey = 0, 0, 0, 50, 0
        files = {"probe.py": MODULE, "probe_helper.py": "GAIN = 1", "table": "1"}
        for name, content in files.items():
            (folder / name).write_text(content)

    def edit(self, name, old, new):
        """Keep the file's size and time of modification, as a careless cache would miss such an edit."""
        path = self.folder / name
        before = path.stat()
        time.sleep(0.02)  # file times tick coarsely
        path.write_text(path.read_text().replace(old, new))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def start(self):
        self.monkeypatch.setattr(identity, "_STARTED", time.time_ns())
        self.command = str(time.time_ns())
        for name in ("probe", "probe_helper"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        self.module = importlib.import_module("probe")

    def run(self, feature=None):
        """Return whether the feature was computed, after checking the scores against those without a cache."""
        level = self.module.Level()
        level.state = {"level": np.array([self.level])}
        layer = cascadekit.Layer([feature or self.module.Probe(self.offset, str(self.folder / "table"))], Linear())
        cascade = cascadekit.Cascade([Grid(self.count)], [layer], {"level": level}, seed=self.seed)
        image = np.full((20, 30, 3), self.grey, np.uint8)
        self.module.calls.clear()
        scores = with_cache(cascade, ArrayStore(self.folder / "cache", 10**6), self.command).propose(image).scores
        was_computed = bool(self.module.calls)
        np.testing.assert_array_equal(scores, cascade.propose(image).scores)
        return was_computed


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    bench = Bench(tmp_path, monkeypatch)
    bench.start()
    assert bench.run()
    return bench


def test_what_did_not_change_is_not_computed_again(bench):
    bench.start()
    assert not bench.run()


@pytest.mark.parametrize("name", ["offset", "level", "seed", "count", "grey"])
def test_other_parameters_state_windows_or_pixels_miss(bench, name):
    setattr(bench, name, 100)
    assert bench.run()
    assert not bench.run()


@pytest.mark.parametrize(
    "edit",
    [("probe.py", "+ self", "- self"), ("probe_helper.py", "1", "2"), ("table", "1", "2")],
)
def test_edited_code_or_files_miss(bench, edit):
    bench.edit(*edit)
    bench.start()
    assert bench.run()


def test_a_plugin_that_is_not_vouched_for_is_reused_within_one_command_only(bench):
    for _ in range(2):
        bench.start()
        del bench.module.cacheable
        assert [bench.run(), bench.run()] == [True, False]


def test_code_edited_during_a_run_stores_nothing(bench):
    bench.edit("probe_helper.py", "1", "2")
    del sys.modules["probe_helper"]  # imported only now, after the code was hashed
    bench.grey = 9
    assert bench.run()
    bench.edit("probe_helper.py", "2", "1")
    bench.start()
    assert bench.run()


def test_closures_are_told_apart_and_a_plugin_can_forbid_caching(bench):
    probe = bench.module.Probe(0, str(bench.folder / "table"))
    for offset in (0, 1):
        assert bench.run(lambda scene, windows, offset=offset: replace(probe, offset=offset).compute(scene, windows))
    bench.module.Probe.cacheable = False
    assert [bench.run(), bench.run()] == [True, True]
