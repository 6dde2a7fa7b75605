"""Takes plain data and plain messages out of OmegaConf."""

from typing import Any, cast

from omegaconf import DictConfig, OmegaConf


def plain(config: DictConfig) -> dict[str, Any]:
    """Return a config's values with every interpolation resolved."""
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


def joined_message(error: BaseException) -> str:
    """Return the message of an error from Hydra, OmegaConf or YAML, which spread theirs over several lines."""
    cause = "" if error.__cause__ is None else f" {error.__cause__}"
    lines = (line.strip() for line in f"{error}{cause}".splitlines())
    return " ".join(line for line in lines if not line.startswith(("object_type=", "reference_type=", "See http")))
