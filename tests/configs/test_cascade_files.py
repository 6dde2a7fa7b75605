import hydra
import pytest
from hydra.core.global_hydra import GlobalHydra

import cascadekit
from cascadekit.configs.composition import compose
from cascadekit.configs.recipe import read_recipe

pytest_plugins = ["tests.tiny_voc"]


def test_a_name_gives_what_the_command_composes():
    composed = read_recipe(compose("train_command", ["cascade=paper"])).cascade()
    assert cascadekit.describe_cascade(cascadekit.from_config("paper")) == cascadekit.describe_cascade(composed)
    assert not GlobalHydra.instance().is_initialized()


def test_a_file_is_read_inside_another_hydra_application(own_configs):
    with hydra.initialize_config_dir(str(own_configs), version_base="1.3"):
        theirs = GlobalHydra.instance().hydra
        assert cascadekit.from_config(own_configs / "cascade/small.yaml").sources[1].count == 300
        assert GlobalHydra.instance().hydra is theirs


@pytest.mark.parametrize(
    "text",
    [
        "sources: " + "[" * 300 + "]" * 300,
        "".join(" " * depth + "a:\n" for depth in range(300)),
        "sources: &a [*a]",
        "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(20)),
        "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [[[[[[[[[[*a{n}]]]]]]]]]]\n" for n in range(30)),
        "seed: " + "${" * 300 + "a" + "}" * 300,
    ],
    ids=["lists", "mappings", "loop", "wide aliases", "deep aliases", "interpolations"],
)
def test_endless_yaml_is_refused_in_one_line(own_configs, text):
    (path := own_configs / "cascade/odd.yaml").write_text(text)
    for read in (lambda: cascadekit.from_config(path), lambda: compose("train_command", ["cascade=odd"], own_configs)):
        with pytest.raises(cascadekit.ConfigError) as caught:
            read()
        assert "\n" not in str(caught.value)
        assert len(str(caught.value)) < 2000


def test_an_unknown_name_lists_the_known():
    with pytest.raises(cascadekit.ConfigError, match=r"'nope' is neither .* known: .*paper"):
        cascadekit.from_config("nope")
