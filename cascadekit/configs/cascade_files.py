"""Reads one cascade config. Hydra is not involved, so this works inside another Hydra application."""

import os
from pathlib import Path

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cascadekit.assembly.plugin_loading import installed
from cascadekit.configs.recipe import read_recipe
from cascadekit.configs.yaml_data import check_size, joined_message, plain
from cascadekit.core.cascade import Cascade
from cascadekit.errors import ConfigError

GROUP = "cascade/"


def from_config(config: str | os.PathLike[str] = "default") -> Cascade:
    """Return the unfitted cascade of a named config, such as "paper", or of a YAML file of the same form.

    The config's `train` options are for the commands: pass them to `cascadekit.train` yourself.
    """
    check_size(path := _path(config))
    try:
        values = plain(OmegaConf.create({"cascade": OmegaConf.load(path)}))
    except (yaml.YAMLError, OmegaConfBaseException, UnicodeError, OSError, RecursionError) as error:
        raise ConfigError(f"cannot read the config {path}: {joined_message(error)}") from error
    if "defaults" in values["cascade"]:
        raise ConfigError(f"{path} has a defaults list, which only `cascadekit train` and `experiment` compose")
    return read_recipe(values).cascade()


def _path(config: str | os.PathLike[str]) -> Path:
    registry = installed()
    names = [name.removeprefix(GROUP) for name in registry.names("config") if name.startswith(GROUP)]
    if config in names:
        return Path(registry.get("config", f"{GROUP}{config}").value)
    if not Path(config).is_file():
        known = ", ".join(names) + registry.failure_note()
        raise ConfigError(f"{str(config)!r} is neither a file nor the name of a cascade config; known: {known}")
    return Path(config)
