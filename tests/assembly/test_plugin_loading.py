"""Plugins are found as installed distributions, through their entry points."""

import sys
import textwrap

import numpy as np
import pytest

import cascadekit
from cascadekit import ConfigError, PluginError, installed
from cascadekit.cli import main

HOOK = "@cascadekit.hookimpl\ndef cascadekit_register(registry):\n    "
ADD_WIDTH = HOOK + "registry.add('feature', 'width', width)\n"
PREAMBLE = """
    import pathlib
    import cascadekit

    HERE = pathlib.Path(__file__).parent

    def width(scene, windows):
        "How wide a window is."
        return windows.boxes[:, 2] - windows.boxes[:, 0]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay a distribution out as an installer would, or replace it. Returns its folder."""
    names = set()

    def install(name, code):
        folder = tmp_path / name
        (info := folder / f"{name}-1.dist-info").mkdir(parents=True, exist_ok=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[cascadekit]\nplugin = {name}\n")
        (folder / f"{name}.py").write_text(textwrap.dedent(PREAMBLE) + code)
        monkeypatch.syspath_prepend(folder)
        names.add(name)
        sys.modules.pop(name, None)
        installed.cache_clear()
        return folder

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield install
    installed.cache_clear()
    for name in names:
        sys.modules.pop(name, None)


PARTS = """
class Grid:
    def generate(self, scene):
        return cascadekit.Windows([[0, 0, 2, 2], [0, 0, 5, 5]])

class Sum:
    def score(self, columns):
        return columns.sum(axis=1)

@cascadekit.hookimpl
def cascadekit_register(registry):
    registry.add("source", "two", Grid)
    registry.add("ranker", "total", Sum)
    registry.add_model("widest", HERE / "widest.safetensors")
"""


@pytest.fixture
def model(install):
    """A named model from one plugin, which needs a feature from another."""
    path = install("parts", PARTS) / "widest.safetensors"
    install("widths", ADD_WIDTH)
    spec = {"sources": ["two"], "layers": [{"features": ["width"], "ranker": "total"}]}
    cascadekit.save(cascadekit.build_cascade(spec), path)
    return "widest"


def test_a_plugin_brings_components_and_models(model):
    assert cascadekit.load(model).propose(np.zeros((9, 9, 3), np.uint8)).scores.tolist() == [5, 2]


@pytest.mark.parametrize(
    ("code", "cause"),
    [(HOOK + "pass", "widths, which is not installed or no longer has it"), ("1 / 0", "widths, which failed to load")],
)
def test_a_model_names_the_plugin_that_it_misses(install, model, code, cause):
    install("widths", code)
    with pytest.raises(PluginError, match=f"needs the feature 'width' from the plugin {cause}"):
        cascadekit.load(model)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import absent_module", "ModuleNotFoundError"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("def cascadekit_register(registry): ...", "hookimpl"),
        (HOOK.replace("_register", "_regster") + "pass", "cascadekit_regster"),
        (HOOK + "registry.add('feature', 'half', width); raise OSError('first\\nsecond')", "first second"),
    ],
)
def test_a_broken_plugin_breaks_only_what_asks_for_it(install, capsys, code, cause):
    install("good", ADD_WIDTH)
    install("broken", code)
    assert installed().get("feature", "width").owner == "good"
    with pytest.raises(ConfigError, match=f"the plugin broken failed to load .*{cause}"):
        installed().get("feature", "half")
    assert main(["plugins"]) == 1
    listing, problems = capsys.readouterr()
    assert "width" in listing
    assert "the plugin broken failed to load" in problems


@pytest.mark.parametrize(("kind", "name"), [("feature", "width"), ("config", "cascade/mine")])
def test_a_clash_names_both_owners(install, capsys, kind, name):
    for owner in ("first", "second"):
        folder = install(
            owner, ADD_WIDTH + f"    registry.add_configs(HERE); registry.add('feature', '{owner}', width)"
        )
        (folder / "cascade").mkdir()
        (folder / "cascade/mine.yaml").touch()
    with pytest.raises(PluginError, match=r"both (first and second|second and first)"):
        installed().get(kind, name)
    assert installed().get("feature", "second").owner == "second"
    assert main(["plugins"]) == 1
    assert f"the {kind} name '{name}' is claimed by both" in capsys.readouterr().err


def test_the_listing_shows_origins_and_parameters(install, capsys):
    install("mine", "from tests.toys import Scatter\n" + ADD_WIDTH + "    registry.add('source', 'scatter', Scatter)")
    assert main(["plugins"]) == 0
    assert ["scatter", "mine", "Scatter(count=200)"] in [line.split() for line in capsys.readouterr().out.splitlines()]
    assert main(["plugins", "width"]) == 0
    assert capsys.readouterr().out == "feature width, from mine\nmine.width()\n\nHow wide a window is.\n"
    assert main(["plugins", "wdth"]) == 1
    assert "nothing is called 'wdth'; known: " in capsys.readouterr().err
