"""Settings: the parameters that belong to a machine, such as paths and devices, and so are never in a model file."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from cascadekit.core.cascade import Cascade
from cascadekit.core.components import checked_parameters, label, signature
from cascadekit.errors import ConfigError, InputError


def settings_of(cascade: Cascade) -> dict[str, Any]:
    """Return the keywords with which `load` would give a model these settings again."""
    found, separate = {}, separate_settings(cascade)
    for name, takers in _takers(cascade).items():
        for place, part in takers.items():
            found[f"{place}/{name}" if name in separate else name] = getattr(part, name)
    return found


def separate_settings(cascade: Cascade) -> list[str]:
    """Return the settings for which several components each need a value of their own."""
    return sorted(
        name
        for name, takers in _takers(cascade).items()
        if len(takers) > 1 and (name == "path" or len({repr(getattr(part, name)) for part in takers.values()}) > 1)
    )


def apply_settings(cascade: Cascade, settings: Mapping[str, Any], separate: Collection[str] = ()) -> None:
    """Set each NAME on all components that have it, and each PLACE/NAME on that component."""
    takers, separate = _takers(cascade), {*separate, *separate_settings(cascade)} - {"device"}
    for key, value in sorted(settings.items(), key=lambda item: "/" in item[0]):
        place, _, name = key.rpartition("/")
        parts = [part for own, part in takers.get(name, {}).items() if place in ("", own)]
        if not parts:
            raise ConfigError(f"this model has no setting {key!r}; known: {', '.join(sorted(takers)) or 'none'}")
        if len(parts) > 1 and name in separate:
            keys = " and ".join(f"{own}/{name}" for own in takers[name])
            raise ConfigError(f"several parts of this model each have their own {name!r}: set {keys}")
        for part in parts:
            object.__setattr__(part, name, checked_parameters(type(part), {name: value})[name])


def refuse_stored_settings(cascade: Cascade) -> None:
    """Settings name files and devices, so a model from a stranger must not be able to choose them."""
    for name, takers in _takers(cascade).items():
        for part in takers.values():
            if getattr(part, name) != signature(type(part))[name].default:
                raise InputError(f"it sets {name!r} of {label(part)}, which only the caller may do")


def _takers(cascade: Cascade) -> dict[str, dict[str, Any]]:
    takers: dict[str, dict[str, Any]] = defaultdict(dict)
    for place, _, part in cascade.components(nested=True):
        for name in getattr(part, "settings", ()):
            takers[name][place] = part
    return dict(takers)
