"""Saves and loads models. Loading one runs no code from it and reads no other file."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from cascadekit.assembly import model_file
from cascadekit.assembly.model_file import FORMAT_VERSION, Arrays, Manifest
from cascadekit.assembly.plugin_loading import installed
from cascadekit.assembly.registry import KINDS, LOCAL, Registry
from cascadekit.assembly.settings import apply_settings, refuse_stored_settings, separate_settings
from cascadekit.assembly.spec import assemble, describe_cascade, described_parts, entry_of
from cascadekit.core.cascade import Cascade, ModelSource
from cascadekit.core.components import checked_parameters, label, needs_fitting, state_of
from cascadekit.core.contracts import is_storable
from cascadekit.core.curves import Blend, Calibration, Curve
from cascadekit.errors import ConfigError, InputError, NotFittedError, PluginError
from cascadekit.files import atomic_path

DEFAULT_MODEL = "default"


def load(model: str | os.PathLike[str] = DEFAULT_MODEL, **settings: Any) -> Cascade:
    """Load a shipped model by name, or a model file.

    Keywords set what belongs to this machine and not to the model, such as `device="cuda"`. Where several components
    each need their own value, put the component's place first: `**{"sources/1/path": "b.json"}`.

    >>> load("fast").max_side
    640
    """
    cascade, manifest = _opened(model)
    apply_settings(cascade, settings, manifest.separate)
    for _, _, component in cascade.components(nested=True):
        if hasattr(component, "prepare"):
            component.prepare()
    return cascade


def build_cascade(spec: Mapping[str, Any], registry: Registry | None = None) -> Cascade:
    """Build an unfitted cascade from plain data whose keys are `Cascade`'s and `Layer`'s parameters.

    >>> mine = build_cascade({"sources": {"model": {"model": "fast", "top": 300}}, "layers": [{"budget": 50}]})
    >>> mine.sources[0].top
    300
    """

    def model_of(name: str | None, description: Any) -> Cascade:
        return _opened(name or DEFAULT_MODEL)[0] if description is None else build_cascade(description, registry)

    return assemble(spec, registry, model_of)


def save(cascade: Cascade, path: str | os.PathLike[str]) -> None:
    """Write a fitted cascade to a model file, replacing any file there in one step."""
    content = to_bytes(cascade)
    with atomic_path(Path(path)) as temporary:
        temporary.write_bytes(content)


def to_bytes(cascade: Cascade) -> bytes:
    """Return the content of a cascade's model file."""
    arrays, needs = {}, set()
    for place, kind, component in cascade.components(nested=True):
        if needs_fitting(component):
            raise NotFittedError(f"{label(component)} has nothing in its `state` to save: train the cascade first")
        arrays.update({f"{place}:{name}": array for name, array in state_of(component).items()})
        entry = entry_of(kind, component)
        needs.add((kind, entry.name, entry.owner))
    curves = {
        place: msgspec.to_builtins(curve)
        for place, owner, name, _ in _curve_places(cascade)
        if (curve := getattr(owner, name)) is not None
    }
    spec, separate = describe_cascade(cascade), separate_settings(cascade)
    manifest = Manifest(FORMAT_VERSION, version("cascadekit"), spec, sorted(needs), curves, separate)
    return model_file.encode(manifest, arrays)


def fingerprint(cascade: Cascade) -> str:
    """Return a hash of a cascade's components, parameters and learned state."""
    return hashlib.sha256(to_bytes(cascade)).hexdigest()


def model_path(model: str | os.PathLike[str]) -> Path:
    """Return the file of a named model, or the path given. A name wins: write ./NAME for a file of that name."""
    registry = installed()
    if isinstance(model, str) and model in registry.names("model"):
        return Path(registry.get("model", model).value)
    if not Path(model).is_file():
        known = ", ".join(registry.names("model")) + registry.failure_note()
        raise InputError(f"{str(model)!r} is neither a model file nor the name of a model; known: {known}")
    return Path(model)


def _opened(model: str | os.PathLike[str]) -> tuple[Cascade, Manifest]:
    path = model_path(model)
    manifest, arrays = model_file.read(path)
    _require_plugins(manifest, installed(), path)
    try:
        states = _by_place(arrays)
        if manifest.format < FORMAT_VERSION:
            _migrate(manifest, states)
        cascade = _stored_cascade(None, manifest.cascade)
        _restore(cascade, states, manifest.curves)
        refuse_stored_settings(cascade)
    except (ConfigError, InputError, RecursionError) as error:
        raise InputError(f"the model {path} cannot be used: {error}") from error
    return cascade, manifest


def _stored_cascade(name: str | None, description: Any) -> Cascade:
    if name is not None:
        raise InputError("it names another model, which only a config may do")
    return assemble(description, None, _stored_cascade)


def _require_plugins(manifest: Manifest, registry: Registry, path: Path) -> None:
    for kind, name, owner in manifest.needs:
        if kind in KINDS and name not in registry.names(kind):
            if owner == LOCAL:
                cause = "the program that saved it: register it with cascadekit.installed().add() before loading"
            elif owner in registry.failures:
                cause = f"the plugin {owner}, which failed to load: {registry.failures[owner]}"
            else:
                cause = f"the plugin {owner}, which is not installed or no longer has it"
            raise PluginError(f"the model {path} needs the {kind} {name!r} from {cause}")


def _by_place(arrays: Arrays) -> dict[str, Arrays]:
    states: dict[str, Arrays] = defaultdict(dict)
    for key, array in arrays.items():
        if not is_storable(array):
            raise InputError(f"its array {key!r} does not hold finite numbers")
        place, _, name = key.partition(":")
        states[place][name] = array
    return dict(states)


def _migrate(manifest: Manifest, states: dict[str, Arrays]) -> None:
    """Let each class with `migrate(format, parameters, state)` bring those two up to date, in place."""
    try:
        for place, kind, entry in described_parts(manifest.cascade):
            if migrate := getattr(installed().get(kind, entry["name"]).value, "migrate", None):
                migrate(manifest.format, entry, states.get(place, {}))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"it is not laid out as format {manifest.format} is ({error!r})") from error


def _restore(cascade: Cascade, states: dict[str, Arrays], curves: Mapping[str, Mapping[str, Any]]) -> None:
    for place, _, component in cascade.components(nested=True):
        if hasattr(component, "fit"):
            if place not in states:
                raise InputError(f"it has no arrays for {label(component)}")
            component.state = states.pop(place)
    if states:
        raise InputError(f"it has arrays for {next(iter(states))!r}, which learns nothing")
    for place, owner, name, kind in _curve_places(cascade):
        if place in curves:
            setattr(owner, name, kind(**checked_parameters(kind, {"knots": (), "values": (), **curves[place]})))


def _curve_places(cascade: Cascade, prefix: str = "") -> Iterator[tuple[str, object, str, type[Curve]]]:
    yield f"{prefix}calibration", cascade, "calibration", Calibration
    for index, layer in enumerate(cascade.layers):
        yield f"{prefix}layers/{index}/blend", layer, "blend", Blend
    for index, source in enumerate(cascade.sources):
        if isinstance(source, ModelSource):
            yield from _curve_places(source.cascade, f"{prefix}sources/{index}/")
