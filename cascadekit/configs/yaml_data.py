"""Keeps endless YAML away from OmegaConf, and takes plain data and plain messages out of it."""

from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import DictConfig, OmegaConf

from cascadekit.errors import ConfigError
from cascadekit.files import read_bytes

LARGEST_FILE = 2**20
DEEPEST = 30
MOST_VALUES = 100_000


def check_size(path: Path) -> None:
    """Refuse a file that nests too deeply, or whose aliases multiply it. Its reader reports any other fault."""
    count, sizes = 0, dict[str | None, int]()
    opened: list[tuple[str | None, int]] = []
    with suppress(yaml.YAMLError):
        for event in yaml.parse(read_bytes(path, LARGEST_FILE), yaml.SafeLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, count))
                sizes[event.anchor] = MOST_VALUES  # an alias inside its own anchor never ends
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, before = opened.pop()
                sizes[anchor] = count - before
            count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
            if len(opened) > DEEPEST or count > MOST_VALUES:
                raise ConfigError(f"the config {path} has over {DEEPEST} levels, or over {MOST_VALUES:,} values")


def plain(config: DictConfig) -> dict[str, Any]:
    """Return a config's values with every interpolation resolved."""
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


def joined_message(error: BaseException) -> str:
    """Return the message of an error from Hydra, OmegaConf or YAML, which spread theirs over several lines."""
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    cause = "" if error.__cause__ is None else f" {error.__cause__}"
    lines = (line.strip() for line in f"{error}{cause}".splitlines())
    return " ".join(line for line in lines if not line.startswith(("object_type=", "reference_type=", "See http")))
