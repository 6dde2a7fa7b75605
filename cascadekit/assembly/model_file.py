"""Model files: safetensors arrays with a JSON manifest. Loading one runs no code and reads no other file."""

import hashlib
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from cascadekit.assembly.plugin_loading import installed
from cascadekit.assembly.registry import KINDS, LOCAL, Registry
from cascadekit.assembly.spec import build_cascade, describe_cascade, entry_of
from cascadekit.core.cascade import Cascade
from cascadekit.core.components import checked_parameters, label, needs_fitting, parameters, signature, state_of
from cascadekit.core.contracts import is_storable
from cascadekit.errors import ConfigError, InputError, NotFittedError, PluginError
from cascadekit.files import atomic_path

FORMAT_VERSION = 1
DEFAULT_MODEL = "default"
LARGEST_FILE = 2**31
MANIFEST_KEY = "cascadekit"


class _Version(msgspec.Struct):
    format: int


class _Manifest(_Version):
    written_by: str
    cascade: dict[str, Any]
    needs: list[tuple[str, str, str]]  # kind, name and owner of each component


def load(model: str | os.PathLike[str] = DEFAULT_MODEL, **settings: Any) -> Cascade:
    """Load a shipped model by name, or a model file.

    Keywords set what belongs to this machine and not to the model, such as `device="cuda"` for `deep`.
    """
    path = model_path(model)
    manifest, arrays = _read(path)
    _require_plugins(manifest, installed(), path)
    try:
        cascade = build_cascade(manifest.cascade)
        _restore(cascade, arrays)
        _refuse_stored_settings(cascade)
    except (ConfigError, InputError) as error:
        raise InputError(f"the model {path} cannot be used: {error}") from error
    _apply_settings(cascade, settings)
    for _, _, component in cascade.components():
        if hasattr(component, "prepare"):
            component.prepare()
    return cascade


def save(cascade: Cascade, path: str | os.PathLike[str]) -> None:
    """Write a fitted cascade to a model file, replacing any file there in one step."""
    content = to_bytes(cascade)
    with atomic_path(Path(path)) as temporary:
        temporary.write_bytes(content)


def to_bytes(cascade: Cascade) -> bytes:
    """Return the content of a cascade's model file."""
    arrays, needs = {}, set()
    for place, kind, component in cascade.components():
        if needs_fitting(component):
            raise NotFittedError(f"{label(component)} has nothing in its `state` to save: train the cascade first")
        arrays.update({f"{place}:{name}": array for name, array in state_of(component).items()})
        entry = entry_of(kind, component)
        needs.add((kind, entry.name, entry.owner))
    manifest = _Manifest(FORMAT_VERSION, version("cascadekit"), describe_cascade(cascade), sorted(needs))
    return safetensors.numpy.save(arrays, {MANIFEST_KEY: msgspec.json.encode(manifest).decode()})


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


def _read(path: Path) -> tuple[_Manifest, dict[str, np.ndarray]]:
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"the model {path} is larger than the limit of {LARGEST_FILE // 2**30} GiB")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            text = (file.metadata() or {})[MANIFEST_KEY]
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
        found = msgspec.json.decode(text, type=_Version).format
        manifest = msgspec.json.decode(text, type=_Manifest) if found == FORMAT_VERSION else None
    except KeyError:
        raise InputError(f"{path} is not a cascadekit model: it has no manifest") from None
    except (safetensors.SafetensorError, msgspec.MsgspecError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a cascadekit model, or is damaged: {error}") from error
    if manifest is None:
        raise InputError(f"the model {path} has format version {found}, not {FORMAT_VERSION}: upgrade cascadekit")
    return manifest, arrays


def _require_plugins(manifest: _Manifest, registry: Registry, path: Path) -> None:
    for kind, name, owner in manifest.needs:
        if kind in KINDS and name not in registry.names(kind):
            if owner == LOCAL:
                cause = "the program that saved it: register it with cascadekit.installed().add() before loading"
            elif owner in registry.failures:
                cause = f"the plugin {owner}, which failed to load: {registry.failures[owner]}"
            else:
                cause = f"the plugin {owner}, which is not installed or no longer has it"
            raise PluginError(f"the model {path} needs the {kind} {name!r} from {cause}")


def _restore(cascade: Cascade, arrays: dict[str, np.ndarray]) -> None:
    states: dict[str, dict[str, np.ndarray]] = {}
    for key, array in arrays.items():
        if not is_storable(array):
            raise InputError(f"its array {key!r} does not hold finite numbers")
        place, _, name = key.partition(":")
        states.setdefault(place, {})[name] = array
    for place, _, component in cascade.components():
        if hasattr(component, "fit"):
            if place not in states:
                raise InputError(f"it has no arrays for {label(component)}")
            component.state = states.pop(place)
    if states:
        raise InputError(f"it has arrays for {next(iter(states))!r}, which learns nothing")


def _refuse_stored_settings(cascade: Cascade) -> None:
    """Settings name files and devices, so a model from a stranger must not be able to choose them."""
    for _, _, component in cascade.components():
        for name in getattr(component, "settings", ()):
            if parameters(component)[name] != signature(type(component))[name].default:
                raise InputError(f"it sets {name!r} of {label(component)}, which only the caller may do")


def _apply_settings(cascade: Cascade, settings: dict[str, Any]) -> None:
    takers = [(name, part) for _, _, part in cascade.components() for name in getattr(part, "settings", ())]
    known = sorted({name for name, _ in takers})
    if unknown := [name for name in settings if name not in known]:
        raise ConfigError(f"this model has no setting {unknown[0]!r}; known: {', '.join(known) or 'none'}")
    for name, component in takers:
        if name in settings:
            object.__setattr__(component, name, checked_parameters(type(component), {name: settings[name]})[name])
