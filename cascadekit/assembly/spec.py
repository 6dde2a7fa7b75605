"""Turns plain data into a cascade and back, for configs and model files alike.

A component is a registered name, or a mapping with `name` and its parameters. Where several are allowed, they are a
list or a mapping; in a mapping the key is the default name, and an entry set to null is left out.
"""

import inspect
from collections.abc import Mapping
from typing import Any

import msgspec

from cascadekit.assembly.plugin_loading import installed
from cascadekit.assembly.registry import Entry, Registry
from cascadekit.core.cascade import OPTIONS, Cascade
from cascadekit.core.components import FunctionFeature, checked_parameters, label, origin, parameters, signature
from cascadekit.core.layer import Layer
from cascadekit.errors import CascadekitError, ConfigError


def build_cascade(spec: Mapping[str, Any], registry: Registry | None = None) -> Cascade:
    """Build an unfitted cascade from plain data whose keys are `Cascade`'s and `Layer`'s parameters."""
    values = _fields(Cascade, spec)
    analyses = _mapping(values.get("analyses") or {}, "analyses")
    values["analyses"] = {
        key: build("analysis", _named(key, entry), registry) for key, entry in analyses.items() if entry is not None
    }
    values["sources"] = _build_all("source", values.get("sources"), registry)
    values["layers"] = [_build_layer(layer, registry) for _, layer in _entries(values.get("layers"), "layers")]
    return Cascade(**values)


def build(kind: str, spec: Any, registry: Registry | None = None) -> Any:
    """Build one component from its registered name and parameters."""
    values = {"name": spec} if isinstance(spec, str) else dict(_mapping(spec, f"a {kind}"))
    name = values.pop("name", None)
    if not isinstance(name, str):
        raise ConfigError(f"the {kind} {spec!r} needs a name")
    factory = (registry or installed()).get(kind, name).value
    values = checked_parameters(factory, values)
    if not inspect.isclass(factory):
        return FunctionFeature(factory)
    try:
        return factory(**values)
    except CascadekitError:
        raise
    except (TypeError, ValueError) as error:
        raise ConfigError(f"cannot build the {kind} {name!r}: {error}") from error


def describe_cascade(cascade: Cascade, registry: Registry | None = None) -> dict[str, Any]:
    """Return the plain data that builds `cascade` again, without its learned state and its machine's settings."""

    def one(kind: str, component: Any) -> dict[str, Any] | None:
        return None if component is None else describe(kind, component, registry)

    layers = [
        {
            "features": [one("feature", feature) for feature in layer.features],
            "ranker": one("ranker", layer.ranker),
            "refiner": one("refiner", layer.refiner),
            "selectors": [one("selector", selector) for selector in layer.selectors],
            "budget": layer.budget,
            "sampling": msgspec.to_builtins(layer.sampling),
        }
        for layer in cascade.layers
    ]
    return {
        **{name: getattr(cascade, name) for name in OPTIONS},
        "analyses": {name: one("analysis", analysis) for name, analysis in cascade.analyses.items()},
        "sources": [one("source", source) for source in cascade.sources],
        "layers": layers,
    }


def describe(kind: str, component: Any, registry: Registry | None = None) -> dict[str, Any]:
    """Return one component's registered name and parameters."""
    settings = getattr(component, "settings", ())
    values = {name: value for name, value in parameters(component).items() if name not in settings}
    try:
        plain = msgspec.json.decode(msgspec.json.encode(values))
    except TypeError as error:
        raise ConfigError(f"the parameters of {label(component)} are not plain data: {error}") from None
    return {"name": entry_of(kind, component, registry).name, **plain}


def entry_of(kind: str, component: Any, registry: Registry | None = None) -> Entry:
    """Return the entry under which a component's class or function is registered."""
    for entry in (registry or installed()).entries(kind):
        if entry.value is origin(component):
            return entry
    name = label(component)
    raise ConfigError(f"{name} has no registered name: call cascadekit.installed().add({kind!r}, NAME, {name}) first")


def _build_layer(spec: Any, registry: Registry | None) -> Layer:
    values = _fields(Layer, spec)
    for kind in ("feature", "selector"):
        values[f"{kind}s"] = _build_all(kind, values.get(f"{kind}s"), registry)
    for kind in ("ranker", "refiner"):
        if values.get(kind) is not None:
            values[kind] = build(kind, values[kind], registry)
    return Layer(**values)


def _build_all(kind: str, specs: Any, registry: Registry | None) -> list[Any]:
    return [build(kind, _named(key, spec), registry) for key, spec in _entries(specs, f"{kind}s")]


def _entries(specs: Any, what: str) -> list[tuple[str | None, Any]]:
    if isinstance(specs, list | tuple):
        return [(None, spec) for spec in specs]
    return [(key, spec) for key, spec in _mapping(specs or {}, what).items() if spec is not None]


def _named(key: str | None, spec: Any) -> Any:
    return {"name": key, **spec} if isinstance(spec, Mapping) else spec


def _fields(owner: type, spec: Any) -> dict[str, Any]:
    what, known = f"a {owner.__name__.lower()}", signature(owner)
    for key in _mapping(spec, what):
        if key not in known:
            raise ConfigError(f"{what} has no parameter {key!r}; known: {', '.join(known)}")
    return dict(spec)


def _mapping(spec: Any, what: str) -> Mapping[str, Any]:
    if not isinstance(spec, Mapping):
        raise ConfigError(f"{what} must be a mapping, not {spec!r}")
    return spec
