"""The config groups that change one part of the chosen cascade, as `ranker=rr` does."""

from collections.abc import Mapping, Sequence
from typing import Any

from cascadekit.errors import ConfigError

# Each group, and the key that it changes: the cascade's for sources, else that of its last layer.
PARTS = {
    "source": "sources",
    "feature": "features",
    "add_feature": "features",
    "ranker": "ranker",
    "refiner": "refiner",
    "selector": "selectors",
}


def apply_shortcuts(spec: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    """Return a cascade's spec with the parts that `config` chooses through the groups."""
    spec = dict(spec)
    for group, part in PARTS.items():
        if (chosen := config.get(group)) is None:
            continue
        if not isinstance(chosen, dict):
            raise ConfigError(f"{group} must be chosen from its config group, not set to {chosen!r}")
        if group == "source":
            spec[part] = chosen
            continue
        key = _last_layer(spec)
        spec["layers"] = spec["layers"].copy()
        layer = spec["layers"][key] = dict(spec["layers"][key])
        if group == "add_feature":
            chosen = _extended(layer.get(part), chosen)
        elif group == part and chosen and "name" not in chosen and isinstance(layer.get(part), dict):
            chosen = layer[part] | chosen  # `+ranker.c=10` alone changes the ranker that is there
        layer[part] = chosen or None
    return spec


def refuse_lost_overrides(config: Mapping[str, Any], overrides: Sequence[str]) -> None:
    """Refuse overrides that would have no effect, such as one inside a part that a group replaces."""
    for group, part in PARTS.items():
        if group == "add_feature":
            continue
        if f"{group}=[]" in overrides:
            raise ConfigError(f"{group}=[] changes nothing: write {group}=none to remove that part")
        if config.get(group) is None:
            continue
        owner = "cascade" if group == "source" else f"cascade.layers.{_last_layer(config.get('cascade'))}"
        for override in overrides:
            if override.lstrip("+~").startswith((f"{owner}.{part}.", f"{owner}.{part}=")):
                raise ConfigError(f"{override} has no effect, as {group}= replaces that part: set {group}.… instead")


def _last_layer(spec: Any) -> Any:
    layers = spec.get("layers") if isinstance(spec, dict) else None
    entries = layers.items() if isinstance(layers, dict) else enumerate(layers if isinstance(layers, list) else ())
    keys = [key for key, layer in entries if isinstance(layer, dict)]
    if not keys:
        raise ConfigError("the cascade has no layer to change")
    return keys[-1]


def _extended(features: Any, added: Mapping[str, Any]) -> Any:
    if isinstance(features, list):
        return [*features, *({"name": name, **values} for name, values in added.items())]
    present = {name: values for name, values in (features or {}).items() if values is not None}
    if twice := [name for name in added if name in present]:
        raise ConfigError(f"add_feature: the last layer has the feature {twice[0]!r} already")
    return {**present, **added}
