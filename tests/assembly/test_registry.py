from dataclasses import make_dataclass

import pytest

from cascadekit import ConfigError, PluginError, Registry
from tests.toys import LeastSquares, Sum, area


def test_each_kind_has_its_own_names():
    registry = Registry()
    registry.add("ranker", "x", Sum)
    registry.add("feature", "x", area)
    assert (registry.get("ranker", "x").value, registry.get("feature", "x").value) == (Sum, area)
    with pytest.raises(ConfigError, match="unknown ranker 'y'; known: x"):
        registry.get("ranker", "y")


def test_a_program_replaces_its_own_names_but_not_a_plugins():
    registry, plugin = Registry(), Registry("plugin")
    registry.add("ranker", "x", Sum)
    registry.add("ranker", "x", LeastSquares)
    assert registry.get("ranker", "x").value is LeastSquares
    plugin.add("ranker", "x", Sum)
    registry.merge(plugin)
    registry.add("ranker", "x", Sum)
    with pytest.raises(PluginError, match="both plugin and this program"):
        registry.get("ranker", "x")


@pytest.mark.parametrize(
    ("kind", "value", "cause"),
    [
        ("rankers", Sum, "unknown kind"),
        ("ranker", Sum(), "as a class"),
        ("selector", area, "as a class"),
        ("ranker", make_dataclass("Named", ["name"]), "parameter 'name'"),
    ],
)
def test_what_could_not_be_built_is_refused(kind, value, cause):
    with pytest.raises(ConfigError, match=cause):
        Registry().add(kind, "x", value)


def test_configs_are_named_by_their_paths(tmp_path):
    (tmp_path / "cascade").mkdir()
    (tmp_path / "cascade/mine.yaml").touch()
    registry = Registry()
    registry.add_configs(tmp_path)
    assert registry.names("config") == ["cascade/mine"]
    with pytest.raises(ConfigError, match="does not exist"):
        registry.add_configs(tmp_path / "absent")
