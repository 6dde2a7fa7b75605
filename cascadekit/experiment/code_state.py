"""Fingerprints the code that a component runs, so that editing any of it invalidates cached results."""

import ast
import hashlib
import os
import platform
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.machinery import all_suffixes
from importlib.util import find_spec
from pathlib import Path

from cascadekit.files import files_below

FRAMEWORK = "cascadekit"
LARGEST_HASHED_FILE = 2**26
LIBRARY_FOLDERS = {"site-packages", "dist-packages"}

# A file changed since then may differ from what this process imported.
_STARTED = time.time_ns()

Stamp = tuple[int, int, int] | None


@dataclass(frozen=True)
class Snapshot:
    """A hash of some code or data, and the means to notice that its files have been edited since."""

    digest: str
    stamps: dict[Path, Stamp]

    def is_current(self) -> bool:
        """Say whether the files are still those that were hashed."""
        return all(stamp(path) == then for path, then in self.stamps.items())


@dataclass(frozen=True)
class _Package:
    state: Snapshot
    imports: frozenset[str]


@cache
def code_state(module: str) -> Snapshot | None:
    """Fingerprint a module's whole package, all that it imports, and the interpreter and libraries.

    Returns None if the running code cannot be told from files: in a notebook, or after an edit during the run.
    """
    own = module.partition(".")[0]
    if own == "__main__" or not _locations(own):
        return None
    packages: dict[str, _Package] = {}
    waiting = {own, FRAMEWORK}
    while waiting:
        name = waiting.pop()
        packages[name] = _package(name)
        waiting |= {other for other in packages[name].imports - packages.keys() if is_editable(other)}
    stamps = {path: then for package in packages.values() for path, then in package.state.stamps.items()}
    if any(then is None or then[2] > _STARTED for then in stamps.values()):
        return None
    parts = [(name, package.state.digest) for name, package in sorted(packages.items())]
    return Snapshot(_digest((parts, _environment())), stamps)


def stamp(path: Path) -> Stamp:
    """Return a file's size and times. Unlike the time of modification, that of change cannot be set back."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def files_of(path: Path) -> list[Path]:
    """Return a file, or a folder's files without the caches of Python and numba."""
    return [file for file in files_below(path) if "__pycache__" not in file.parts] if path.is_dir() else [path]


@cache
def _package(name: str) -> _Package:
    stamps = {path: stamp(path) for location in _locations(name) for path in files_of(location)}
    parts: list[object] = []
    imports: set[str] = set()
    for path in stamps:
        parts.append((path.name, _content(path)))
        for node in _syntax(path):
            if isinstance(node, ast.Import):
                imports.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                imports.add(node.module)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and name != FRAMEWORK:
                parts.append(_named_by(node.value, path.parent))
    return _Package(Snapshot(_digest(parts), stamps), frozenset(module.partition(".")[0] for module in imports))


def _named_by(text: str, folder: Path) -> object:
    """Text in a plugin's code may name what it reads: a variable of the environment, or a file."""
    if not text.isprintable():
        return None
    files = [Path(file) for file in (folder / text, text) if os.path.isfile(file)]  # noqa: PTH113  never raises
    return os.environ.get(text), [_content(file) for file in files]


def _syntax(path: Path) -> Iterator[ast.AST]:
    try:
        return ast.walk(ast.parse(path.read_bytes())) if path.suffix == ".py" else iter(())
    except (SyntaxError, ValueError, OSError):  # such a file cannot have been imported
        return iter(())


def _content(path: Path) -> object:
    try:
        if path.stat().st_size > LARGEST_HASHED_FILE:
            return stamp(path)
        return hashlib.sha256(path.read_bytes()).digest()
    except OSError:
        return None


def _locations(name: str) -> list[Path]:
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    places = spec.submodule_search_locations or [spec.origin or ""]
    return [
        Path(place) for place in places if place and (Path(place).is_dir() or place.endswith(tuple(all_suffixes())))
    ]


@cache
def is_editable(module: str) -> bool:
    """Tell a user's code from installed libraries, which are too large to hash and change by being installed again."""
    name = module.partition(".")[0]
    places = [] if name in sys.stdlib_module_names else _locations(name)
    return name == "__main__" or any(LIBRARY_FOLDERS.isdisjoint(place.parts) for place in places)


@cache
def _environment() -> object:
    records = sorted(record for folder in sys.path if folder for record in Path(folder).glob("*.dist-info/RECORD"))
    return sys.version, platform.machine(), [(record.parent.name, stamp(record)) for record in records]


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()
