"""Turns plain data into a cascade and back, for configs and model files alike.

A component is a registered name, or a mapping with `name` and its parameters. Where several are allowed, they are a
list or a mapping; in a mapping the key is the default name, and an entry set to null is left out. The
source "model" is a fitted cascade: a config names it by `model`, and a description holds it as `cascade`.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from cascadekit.assembly.plugin_loading import installed
from cascadekit.assembly.registry import Entry, Registry
from cascadekit.core.cascade import OPTIONS, Cascade, ModelSource
from cascadekit.core.components import as_component, checked_parameters, label, origin, parameters, signature
from cascadekit.core.layer import Layer
from cascadekit.errors import CascadekitError, ConfigError

MODEL = "model"
LEARNED = ("calibration", "blend")  # fields that only training sets


def assemble(
    spec: Mapping[str, Any], registry: Registry | None, model_of: Callable[[str | None, Any], Cascade]
) -> Cascade:
    """Build a cascade from plain data. `model_of` gives a model among the sources from its name or its description."""
    values = _fields(Cascade, spec)
    analyses = _mapping(values.get("analyses") or {}, "analyses")
    values["analyses"] = {
        key: build("analysis", _named(key, entry), registry) for key, entry in analyses.items() if entry is not None
    }
    values["sources"] = [
        _build_source(_named(key, entry), registry, model_of)
        for key, entry in _entries(values.get("sources"), "sources")
    ]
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
        return as_component(kind, factory)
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
    if isinstance(component, ModelSource):
        return {"name": MODEL, "top": component.top, "cascade": describe_cascade(component.cascade, registry)}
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


def described_parts(spec: Mapping[str, Any]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield the place, kind and entry of each component in a result of `describe_cascade`."""
    for name, entry in spec["analyses"].items():
        yield f"analyses/{name}", "analysis", entry
    for index, entry in enumerate(spec["sources"]):
        yield f"sources/{index}", "source", entry
    for depth, layer in enumerate(spec["layers"]):
        for kind in ("feature", "selector"):
            for index, entry in enumerate(layer[f"{kind}s"]):
                yield f"layers/{depth}/{kind}s/{index}", kind, entry
        for kind in ("ranker", "refiner"):
            if layer[kind] is not None:
                yield f"layers/{depth}/{kind}", kind, layer[kind]


def _build_source(spec: Any, registry: Registry | None, model_of: Callable[[str | None, Any], Cascade]) -> Any:
    values = {"name": spec} if isinstance(spec, str) else dict(_mapping(spec, "a source"))
    if values.pop("name", None) != MODEL or MODEL in (registry or installed()).names("source"):
        return build("source", spec, registry)
    model = model_of(values.pop("model", None), values.pop("cascade", None))
    return ModelSource(model, **checked_parameters(ModelSource, values))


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
    what, known = f"a {owner.__name__.lower()}", [name for name in signature(owner) if name not in LEARNED]
    for key in _mapping(spec, what):
        if key not in known:
            raise ConfigError(f"{what} has no parameter {key!r}; known: {', '.join(known)}")
    return dict(spec)


def _mapping(spec: Any, what: str) -> Mapping[str, Any]:
    if not isinstance(spec, Mapping):
        raise ConfigError(f"{what} must be a mapping, not {spec!r}")
    return spec
