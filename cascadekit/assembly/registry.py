"""The names under which components, configs and models are known."""

import inspect
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cascadekit.core.components import WRAPPERS, signature
from cascadekit.core.interfaces import METHODS
from cascadekit.errors import ConfigError, PluginError

KINDS = (*METHODS, "study", "config", "model")
LOCAL = "this program"


@dataclass(frozen=True)
class Entry:
    """Something registered: a component's class or function, or the path of a config or a model."""

    kind: str
    name: str
    value: Any
    owner: str


class Registry:
    """A table of names for each interface, and for configs and models.

    Attributes:
        failures: Why a plugin could not be loaded, by its owner.
    """

    def __init__(self, owner: str = LOCAL) -> None:
        self.owner = owner
        self.failures: dict[str, str] = {}
        self._tables: dict[str, defaultdict[str, list[Entry]]] = {kind: defaultdict(list) for kind in KINDS}

    def add(self, kind: str, name: str, value: Any) -> None:
        """Register a component's class, or a plain function as a source, feature or ranker.

        A program may replace its own.
        """
        if kind not in KINDS:
            raise ConfigError(f"unknown kind {kind!r}; known: {', '.join(KINDS)}")
        if kind in METHODS and not (inspect.isclass(value) or (kind in WRAPPERS and callable(value))):
            raise ConfigError(f"the {kind} {name!r} must be registered as a class, not as {value!r}")
        if "name" in signature(value):
            raise ConfigError(f"the {kind} {name!r} has a parameter 'name', which configs use for the registered name")
        claims = self._tables[kind][name]
        if self.owner == LOCAL:  # running a notebook's cell again is no clash
            claims[:] = [entry for entry in claims if entry.owner != LOCAL]
        claims.append(Entry(kind, name, value, self.owner))

    def add_configs(self, folder: str | Path) -> None:
        """Register the Hydra configs below a folder, such as `cascade/mine.yaml`."""
        if not Path(folder).is_dir():
            raise ConfigError(f"the config folder {folder} does not exist")
        for path in sorted(Path(folder).rglob("*.yaml")):
            self.add("config", path.relative_to(folder).with_suffix("").as_posix(), path)

    def add_model(self, name: str, path: str | Path) -> None:
        """Register a model file under a name for `load` and `--model`."""
        self.add("model", name, Path(path))

    def merge(self, other: Registry) -> None:
        """Take over another registry's entries."""
        for entry in other.entries():
            self._tables[entry.kind][entry.name].append(entry)

    def entries(self, kind: str | None = None) -> list[Entry]:
        """Return the entries of one kind or of all, clashing ones included."""
        tables = [self._tables[kind]] if kind else self._tables.values()
        return [entry for table in tables for name in sorted(table) for entry in table[name]]

    def names(self, kind: str) -> list[str]:
        """Return the registered names of one kind."""
        return sorted(self._tables[kind])

    def get(self, kind: str, name: str) -> Entry:
        """Return the entry for a name that exactly one owner has registered."""
        claims = self._tables[kind].get(name)
        if not claims:
            known = ", ".join(self.names(kind)) or "none"
            raise ConfigError(f"unknown {kind} {name!r}; known: {known}{self.failure_note()}")
        if len(claims) > 1:
            raise PluginError(_clash(claims))
        return claims[0]

    def problems(self) -> list[str]:
        """Return a line for each plugin that did not load, and for each name with several owners."""
        clashes = [claims for table in self._tables.values() for claims in table.values() if len(claims) > 1]
        return [*self._failure_lines(), *map(_clash, clashes)]

    def failure_note(self) -> str:
        """Return what to append to "unknown name": the name may belong to a plugin that did not load."""
        return "".join(f"; {line}" for line in self._failure_lines())

    def _failure_lines(self) -> list[str]:
        return [f"the plugin {owner} failed to load ({why})" for owner, why in self.failures.items()]


def _clash(claims: list[Entry]) -> str:
    owners = " and ".join(entry.owner for entry in claims)
    return f"the {claims[0].kind} name {claims[0].name!r} is claimed by both {owners}"
