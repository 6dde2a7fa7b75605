"""Lets a command start from a fitted model: as a config for overrides to change, and then as weights."""

import re
from collections.abc import Sequence
from typing import Any

from cascadekit.assembly.spec import describe_cascade
from cascadekit.core.cascade import Cascade, ModelSource
from cascadekit.core.components import origin, signature, state_of

CONFIG_NAME = "_from"


def as_config(model: Cascade) -> dict[str, Any]:
    """Return a model's config, with its parts under their names and its last layer under "main"."""
    spec = describe_cascade(model)
    names = [*(f"layer{number}" for number in range(1, len(model.layers))), "main"]
    layers = [{**layer, **{key: _by_name(layer[key]) for key in ("features", "selectors")}} for layer in spec["layers"]]
    config: dict[str, Any] = _escaped(
        {**spec, "sources": _by_name(spec["sources"]), "layers": dict(zip(names, layers, strict=True))}
    )
    return config


def inherit(cascade: Cascade, model: Cascade) -> bool:
    """Give a cascade what the model has learned for the same parts, and return whether to train those further.

    That is so if its parts are all the same, or if a fitted one is to read another analysis than before.
    """
    old, is_rewired = {place: part for place, _, part in model.components()}, False
    for depth, (layer, before) in enumerate(zip(cascade.layers, model.layers, strict=False)):
        layer.blend = before.blend
        if list(map(origin, layer.features[: len(before.features)])) != list(map(origin, before.features)):
            old.pop(f"layers/{depth}/ranker", None)  # their columns now mean something else
            old.pop(f"layers/{depth}/refiner", None)
    for place, _, part in cascade.components():
        if place in old and origin(old[place]) is origin(part):
            for name in getattr(part, "settings", ()):
                if getattr(part, name) == signature(type(part))[name].default:
                    object.__setattr__(part, name, getattr(old[place], name))
            if isinstance(part, ModelSource) and describe_cascade(part.cascade) == describe_cascade(old[place].cascade):
                object.__setattr__(part, "cascade", old[place].cascade)
            elif hasattr(part, "fit"):
                part.state = state_of(old[place])
                names = getattr(part, "uses", ())
                is_rewired |= any(getattr(part, name) != getattr(old[place], name) for name in names)
    cascade.calibration = model.calibration
    return is_rewired or _parts(cascade) == _parts(model)


def _parts(cascade: Cascade) -> list[tuple[str, Any]]:
    return [(place, origin(part)) for place, _, part in cascade.components()]


def _by_name(entries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for index, entry in enumerate(entries):
        named[entry["name"] + (str(index) if entry["name"] in named else "")] = entry
    return named


def _escaped(value: Any) -> Any:
    """A model file's text must stay text, and not become an interpolation that reads the environment."""
    if isinstance(value, dict):
        return {key: _escaped(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return list(map(_escaped, value))
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    return value
