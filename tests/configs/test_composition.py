import pytest

import cascadekit
from cascadekit import ConfigError, PluginError
from cascadekit.assembly.spec import build
from cascadekit.configs.composition import compose
from cascadekit.configs.recipe import read_recipe
from cascadekit.core.components import signature
from cascadekit.experiment.settings import Settings

pytest_plugins = ["tests.tiny_voc"]

CONFIGS = [name.split("/") for name in cascadekit.installed().names("config") if "/" in name]


def recipe(*overrides, folder=None):
    return read_recipe(compose("train_command", ["cascade=paper", *overrides], folder))


def described(*overrides, folder=None):
    return cascadekit.describe_cascade(recipe(*overrides, folder=folder).cascade())


def names(components):
    return [component["name"] for component in components]


@pytest.mark.parametrize(("group", "name"), CONFIGS)
def test_every_shipped_config_composes_and_builds(group, name):
    required = [f"source.{name}.path=a.file"] if group == "source" and name in ("file", "detector") else []
    config = compose("experiment_command", [f"{group}={name}", *required])
    read_recipe(config, signature(Settings)).cascade()
    if study := Settings.of(config).study:
        build("study", study)


def test_groups_replace_parts():
    spec = described("source=uniform", "feature=[ws,be,bi]", "ranker=rr", "ranker.ridge=3", "selector=[greedy,voxel]")
    (layer,) = spec["layers"]
    assert names(spec["sources"]) == ["uniform"]
    assert names(layer["features"]) == ["ws", "be", "bi"]
    assert names(layer["selectors"]) == ["greedy", "voxel"]
    assert (layer["ranker"]["name"], layer["ranker"]["ridge"]) == ("rr", 3)


def test_a_feature_without_a_config_can_be_added():
    before, after = (described(f"add_feature={name}")["layers"][0]["features"] for name in ("none", "constant"))
    assert len(before) == 4
    assert after == [*before, {"name": "constant"}]


@pytest.mark.parametrize("override", ["cascade.layers.main.ranker.c=7", "+ranker.c=7"])
def test_a_parameter_of_the_cascade_can_be_set(override):
    ranker = described(override)["layers"][0]["ranker"]
    assert (ranker["name"], ranker["c"]) == ("srk", 7)


def test_groups_change_only_the_last_layer(own_configs):
    (own_configs / "cascade/two.yaml").write_text(
        "sources: [grid]\nlayers:\n- {features: [be], ranker: srk}\n- {features: [ss], ranker: srk}"
    )
    layers = described("cascade=two", "ranker=rr", "add_feature=ws", folder=own_configs)["layers"]
    assert [(layer["ranker"]["name"], names(layer["features"])) for layer in layers] == [
        ("srk", ["be"]),
        ("rr", ["ss", "ws"]),
    ]


def test_options_win_over_the_cascades_own_defaults(own_configs):
    (own_configs / "cascade/own.yaml").write_text("defaults: [small, _self_]\ntrain: {mirror: true}\nseed: 5")
    own, changed = (recipe("cascade=own", *more, folder=own_configs) for more in ([], ["train.mirror=false", "seed=0"]))
    assert (own.training.mirror, own.cascade().seed) == (True, 5)
    assert (changed.training.mirror, changed.cascade().seed) == (False, 0)


def test_a_clash_names_both_owners_and_breaks_nothing_else(own_configs):
    (own_configs / "cascade/paper.yaml").write_text("seed: 1")
    with pytest.raises(PluginError, match=r"'cascade/paper' is claimed by both cascadekit and the folder .*conf"):
        recipe(folder=own_configs)
    assert recipe("cascade=small", folder=own_configs).cascade()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("ranker=nope", "unknown ranker 'nope'; known: .*srk"),
        ("add_feature=nope", "unknown feature 'nope'; known: .*ss"),
        ("add_feature=ss", "has the feature 'ss' already"),
        ("ranker=null", "must be a string"),
        ("ranker=srk,rr", "--multirun"),
        ("selector=[]", "selector=none"),
        ("ranker=srk cascade.layers.main.ranker.c=3", "has no effect"),
        ("ranker=srk ranker.c=-1", "bad value -1 for 'c'"),
        ("cascade.layers.mian.budget=5", "mian"),
        ("train.images=0", "bad value 0 for 'images'"),
        ("+train.image=3", "no parameter 'image'"),
        ("+sede=3", "unknown option 'sede'"),
        ("seed=${nothing}", "nothing"),
        ("seed=(", "Error parsing"),
    ],
)
def test_a_bad_override_gets_one_line(overrides, message):
    with pytest.raises(ConfigError, match=message) as caught:
        described(*overrides.split())
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("content", [b"a: [", b"\xff\xfe", b"- 1", b"layers: 3"])
def test_a_bad_file_gets_one_line(own_configs, content):
    (own_configs / "cascade/bad.yaml").write_bytes(content)
    for read in (
        lambda: described("cascade=bad", "ranker=rr", folder=own_configs),
        lambda: cascadekit.from_config(own_configs / "cascade/bad.yaml"),
    ):
        with pytest.raises(ConfigError, match=r"\A.*\Z"):
            read()
