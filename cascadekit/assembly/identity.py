"""Says what a piece of work depends on. Training, runs and the experiment cache all ask `identify`."""

import hashlib
import os
import sys
import time
import uuid
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, is_dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from cascadekit.assembly.code_files import OWN, Code, has_files
from cascadekit.assembly.file_hashes import Stamp, content_hash, stamp, stamps_at
from cascadekit.core.cascade import Cascade
from cascadekit.core.components import label, origin, signature
from cascadekit.core.interfaces import METHODS
from cascadekit.core.layer import Layer
from cascadekit.jit import names_in

IGNORED_SETTINGS = ("device",)

_STARTED = time.time_ns()  # a file that has changed since may differ from what this process imported
_PLATFORM = sys.version_info[:2], version("cascadekit")


@dataclass(frozen=True)
class Identity:
    """What `identify` found.

    Attributes:
        digest: 32 hexadecimal digits. Work that was kept under the same digest may be used again.
        unvouched: The plugins that may depend on more than can be seen.
        is_volatile: Whether one of them says `cacheable = False`.
        stamps: The files that were looked at.
    """

    digest: str
    unvouched: tuple[str, ...]
    is_volatile: bool
    stamps: Mapping[Path, Stamp]

    def is_current(self) -> bool:
        """Whether the files are still as they were."""
        return all(stamp(path) == then for path, then in self.stamps.items())


def identify(*things: object, sample: Callable[[], object] | None = None) -> Identity:
    """Hash all that decides the results of cascades, components, examples, arrays, paths and plain values.

    These count: parameters and learned state, at any depth; the content of each `Path`, and of the files and folders
    that a setting or a plugin's parameter names; the code, with all that it imports; every file of a plugin's package;
    and the versions of libraries. These do not: the `device` setting, where a file lies, its times, and `__pycache__`.

    A plugin may also read something that cannot be seen here, such as a data file beside it or the environment, unless
    its class, function or module says `cacheable = True`. Only then is `sample` called: it does a little of the work
    anew, and its result counts too. Without a `sample`, such a plugin gives a digest that never recurs.

    To resume a run, pass the result for its first image:

    >>> import cascadekit
    >>> cascade, image = cascadekit.load("label-free"), np.zeros((40, 60), np.uint8)
    >>> first, again = (identify(cascade, 100, sample=lambda: cascade.propose(image, 100)) for _ in range(2))
    >>> first.digest == again.digest != identify(cascade, 200).digest
    True
    """
    walk = _Walk()
    try:
        parts = [walk.hash(things)]
    except RecursionError:
        return Identity(uuid.uuid4().hex, ("a deeply nested value",), True, {})
    code = Code(walk.modules)
    if not code.is_whole or any(found.changed > _STARTED for found in code.stamps.values()):
        walk.unvouched.add("code that was edited while this program ran")
    if walk.unvouched:
        parts.append(uuid.uuid4().bytes if sample is None else _Walk().hash(sample()))
    digest = hashlib.sha256(repr((_PLATFORM, parts, sorted(code.hashes.items()))).encode()).hexdigest()[:32]
    return Identity(digest, tuple(sorted(walk.unvouched)), walk.is_volatile, walk.stamps | code.stamps)


def analyses_for(component: object, analyses: Mapping[str, Any]) -> dict[str, Any]:
    """Return the shared analyses that a component may read: all, unless it is vouched for and has `uses`."""
    found: dict[str, Any] = {}
    waiting = [component]
    while waiting:
        part = waiting.pop()
        is_stated = hasattr(part, "uses") and _promise(origin(part))
        names = [getattr(part, name) for name in getattr(part, "uses", ())] if is_stated else list(analyses)
        new = {name: analyses[name] for name in names if name in analyses and name not in found}
        found |= new
        waiting += new.values()
    return {name: analysis for name, analysis in found.items() if analysis is not component}


def _promise(defined: Any) -> bool | None:
    """Return the `cacheable` of a class or function, or else of its module."""
    module = getattr(defined, "__module__", None) or ""
    top = module.partition(".")[0]
    default = True if top in OWN or top in sys.stdlib_module_names else None
    promise = getattr(defined, "cacheable", getattr(sys.modules.get(module), "cacheable", default))
    return None if promise is None else bool(promise)


class _Walk:
    """Goes through nested values, and notes whose code they are and which files they name."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.stamps: dict[Path, Stamp] = {}
        self.unvouched: set[str] = set()
        self.is_volatile = False
        self._open: set[int] = set()
        self._definitions: dict[object, bytes] = {}

    def hash(self, value: Any, in_plugin: bool = False) -> bytes:
        """Hash a value. In a plugin's parameters, any text may be a path."""
        if isinstance(value, str) and in_plugin and value.strip("./\\"):
            return hashlib.sha256(ascii(value).encode() + self._files(Path(value))).digest()
        if value is None or isinstance(value, int | float | complex | str | bytes):
            return hashlib.sha256(ascii(value).encode()).digest()
        if id(value) in self._open:
            return b"cycle"
        self._open.add(id(value))
        hasher = hashlib.sha256()
        for part in self._parts(value, in_plugin):
            hasher.update(part)
        self._open.remove(id(value))
        return hasher.digest()

    def _parts(self, value: Any, in_plugin: bool) -> list[Any]:
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return [f"{value.dtype.str} {value.shape}".encode(), value.tobytes()]
        if isinstance(value, os.PathLike):
            path = Path(value)
            return [ascii(path.suffix).encode(), self._files(path) or os.fsencode(path)]
        if isinstance(value, list | tuple):
            return [b"list", *(self.hash(item, in_plugin) for item in value)]
        if isinstance(value, Set):
            return [b"set", *sorted(self.hash(item, in_plugin) for item in value)]
        if isinstance(value, Mapping):
            return [b"map", *(self.hash(key) + self.hash(item, in_plugin) for key, item in value.items())]
        if isinstance(value, CodeType):
            return [value.co_code, self.hash((value.co_names, value.co_consts))]
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return [value.__name__.encode()]
        if type(value).__module__.startswith("numba."):
            value = getattr(value, "py_func", value)
        if isinstance(value, type | FunctionType):
            if value not in self._definitions:
                self._definitions[value] = self._definition(value)
            return [self._definitions[value]]
        return [self.hash(type(value)), self._instance(value, in_plugin)]

    def _files(self, path: Path) -> bytes:
        stamps = stamps_at(path := path.absolute())
        if stamps is None:
            self.unvouched.add(f"the folder {path}")
        self.stamps |= stamps or {}
        return content_hash(path, stamps) if stamps else b""

    def _definition(self, defined: type | FunctionType) -> bytes:
        """Code counts by its module's files. What those do not hold, as in a notebook, counts by value."""
        module = defined.__module__ or "__main__"
        self.modules.add(module)
        if not (promise := _promise(defined)):
            self.unvouched.add(defined.__name__)
            self.is_volatile |= promise is False
        held: list[object] = [module, defined.__qualname__]
        if isinstance(defined, FunctionType):
            cells = [_content(cell) for cell in defined.__closure__ or ()]
            held += [defined.__code__, defined.__defaults__, defined.__kwdefaults__, cells]
            if not has_files(module):
                held += map(defined.__globals__.get, names_in(defined.__code__))
            return self.hash(held, in_plugin=module.partition(".")[0] not in OWN)
        self.modules.update(base.__module__ for base in defined.__mro__)
        for base in defined.__mro__:
            if "<locals>" in base.__qualname__ or not has_files(base.__module__):
                members = vars(base).items()
                held.append({name: _unwrapped(member) for name, member in members if _is_written(name)})
        return self.hash(held)

    def _instance(self, value: Any, in_plugin: bool) -> bytes:
        owner = next((base for base in (Cascade, Layer) if isinstance(value, base)), type(value))
        is_component = any(hasattr(owner, method) for method in METHODS.values())
        if (is_component or is_dataclass(value)) and all(hasattr(value, name) for name in signature(owner)):
            in_plugin = owner.__module__.partition(".")[0] not in OWN
            settings = getattr(value, "settings", ()) if is_component else ()
            values = {name: getattr(value, name) for name in signature(owner)}
            values |= {name: _setting(name, values.get(name)) for name in settings}
            state = getattr(value, "state", None)
            return self.hash(values, in_plugin) + self.hash(sorted(state.items()) if isinstance(state, Mapping) else ())
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:  # whatever a class raises that cannot be pickled, such as a lock's
            self.unvouched.add(label(value))
            return b""
        if isinstance(reduced, str):
            return self.hash(reduced)
        items = [list(part or ()) for part in reduced[3:5]]
        return self.hash([reduced[1:3], items], in_plugin or is_component)


def _setting(name: str, value: object) -> object:
    if name in IGNORED_SETTINGS:
        return None
    return Path(value) if isinstance(value, str) and os.path.exists(value) else value  # noqa: PTH110 (never raises)


def _content(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return None


def _is_written(name: str) -> bool:
    """Tell what a class's author wrote from what Python adds."""
    return name in ("__init__", "__post_init__", "__call__") or not name.startswith(("__", "_abc_"))


def _unwrapped(member: Any) -> object:
    """Return the function behind a property, or behind a static or class method."""
    if isinstance(member, property):
        return member.fget
    return member.func if isinstance(member, cached_property) else getattr(member, "__func__", member)
