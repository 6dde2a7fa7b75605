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


def test_an_unknown_name_lists_the_known():
    with pytest.raises(cascadekit.ConfigError, match=r"'nope' is neither .* known: .*paper"):
        cascadekit.from_config("nope")
