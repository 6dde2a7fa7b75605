"""Starts Hydra for the commands, on the configs of all plugins and of the user."""

import os
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import hydra
import yaml
from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import OmegaConfBaseException

from cascadekit.assembly.plugin_loading import installed
from cascadekit.assembly.registry import Registry
from cascadekit.configs.folder import fill_folder
from cascadekit.configs.shortcuts import refuse_lost_overrides
from cascadekit.configs.starting_model import CONFIG_NAME, as_config
from cascadekit.configs.yaml_data import check_size, joined_message, plain
from cascadekit.core.cascade import Cascade
from cascadekit.errors import ConfigError


@contextmanager
def hydra_started(user_folder: Path | None = None, model: Cascade | None = None) -> Iterator[None]:
    """Initialise Hydra for the enclosed block, and turn its errors into one line each.

    A `model` becomes the cascade config that the overrides of `starting_overrides` choose.
    """
    registry = Registry()
    registry.merge(installed())
    registry.failures = installed().failures
    if user_folder is not None:
        own = Registry(f"the folder {user_folder}")
        own.add_configs(user_folder)
        for entry in own.entries():
            check_size(entry.value)
        registry.merge(own)
    with TemporaryDirectory(prefix="cascadekit-configs-") as folder:
        fill_folder(Path(folder), registry)
        if model is not None:
            Path(folder, "cascade", f"{CONFIG_NAME}.yaml").write_text(yaml.safe_dump(as_config(model), sort_keys=False))
        try:
            with hydra.initialize_config_dir(os.path.realpath(folder), "cascadekit", version_base="1.3"):
                yield
        except MissingConfigException as error:
            raise _unknown_config(error, registry) from error
        except Exception as error:
            if not _is_about_config(error):
                raise
            raise ConfigError(
                f"bad config or override: {joined_message(error)}".replace(folder + os.sep, "")
            ) from error


def starting_overrides(overrides: Sequence[str], model: Cascade | None) -> list[str]:
    """Return the overrides that apply these to a model's cascade, unless they choose another for its weights."""
    is_chosen = model is None or any(override.startswith("cascade=") for override in overrides)
    return [*([] if is_chosen else [f"cascade={CONFIG_NAME}"]), *overrides]


def compose(
    name: str, overrides: Sequence[str], user_folder: Path | None = None, model: Cascade | None = None
) -> dict[str, Any]:
    """Return a command's config as plain data. With a `model`, the overrides change that model's cascade."""
    with hydra_started(user_folder, model):
        config = plain(hydra.compose(name, starting_overrides(overrides, model)))
    refuse_lost_overrides(config, overrides)
    return config


def _is_about_config(error: Exception) -> bool:
    """Hydra also reports a user's slip, such as `ranker=null`, with Python's own exceptions."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    last = modules[-50:] if isinstance(error, RecursionError) else modules[-1:]  # the stack may end anywhere
    is_from_hydra = any(name.startswith(("hydra.", "omegaconf.", "antlr4.", "yaml.", "codecs")) for name in last)
    return is_from_hydra or isinstance(error, HydraException | OmegaConfBaseException | yaml.YAMLError)


def _unknown_config(error: MissingConfigException, registry: Registry) -> ConfigError:
    missing = str(error.missing_cfg_file).replace("add_feature/", "feature/")
    if missing in registry.names("config"):
        registry.get("config", missing)  # it was left out because of a clash, which this raises
    group, _, name = missing.rpartition("/")
    known = f"; known: {', '.join(error.options)}" if error.options else ""
    return ConfigError(f"unknown {group or 'config'} {name!r}{known}{registry.failure_note()}")
