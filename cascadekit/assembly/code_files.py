"""Finds the files and libraries behind a module, without importing anything."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import all_suffixes
from importlib.util import find_spec, resolve_name
from pathlib import Path

from cascadekit.assembly.file_hashes import Stamp, content_hash, stamps_at

OWN = ("cascadekit", "cascadekit_plugins")
LIBRARY_FOLDERS = ("site-packages", "dist-packages")
INIT = "__init__.py"
# Parsing would take ten times as long. A match inside a docstring at worst adds a file that does not matter.
IMPORT = re.compile(r"[\n:;][ \t]*(?:from +([\w.]+) +)?import *(\([^)]*\)|[ *](?:[\w., ]|\\\n)*)")


class Code:
    """What some modules run, through all their imports, also those inside functions.

    A plugin's package counts whole, with its data files. Of cascadekit, only the modules that are reached count.

    Attributes:
        hashes: For each module or package its content, and for each library its version.
        stamps: The files among those.
        is_whole: False if a package had too many files to go through.
    """

    def __init__(self, modules: Iterable[str]) -> None:
        self.hashes: dict[str, bytes] = {}
        self.stamps: dict[Path, Stamp] = {}
        self.is_whole = True
        self._places, self._listing = cache(_places), cache(_listing)
        waiting, seen = set(modules), set()
        while waiting:
            seen.add(module := waiting.pop())
            if (found := self._location(module)) and found[0] not in self.hashes:
                waiting |= self._add(found[0], Path(found[1])) - seen

    def _add(self, name: str, path: Path) -> set[str]:
        """Hash a file or a package, and return what it imports."""
        top = name.partition(".")[0]
        if top not in OWN and (library := _library(*os.path.split(self._places(top)[0]))) is not None:
            self.hashes[name] = library.encode()
            return set()
        stamps, imported = stamps_at(path), set[str]()
        self.is_whole &= stamps is not None
        self.hashes[name] = content_hash(path, stamps or {})
        for file, version in (stamps or {}).items():
            self.stamps[file] = version
            if file.suffix == ".py":
                parts = (*name.split("."), *file.parts[len(path.parts) :])
                imported |= _imports(file, name if path.name == INIT else ".".join(parts[:-1]), version)
        return imported

    def _location(self, module: str) -> tuple[str, str] | None:
        """Return the name and path of the file or package that holds a module."""
        top, *rest = module.split(".")
        for place in self._places(top):
            name = top
            for part in rest:
                entries = self._listing(place)
                inner = [part + suffix for suffix in (*all_suffixes(), "") if part + suffix in entries]
                if not inner or (INIT in entries and top not in OWN):
                    break
                name, place = f"{name}.{part}", entries[inner[0]]
            if INIT in (entries := self._listing(place)):
                return name, entries[INIT] if top in OWN else place
            if not entries:  # a folder without __init__.py may hold anything, such as a dataset
                return name, place
        return None


def has_files(module: str) -> bool:
    """Whether a module can be found again by its name, as a script or a notebook cannot."""
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names or bool(_places(top))


def _places(top: str) -> list[str]:
    try:
        spec = None if top in sys.stdlib_module_names or top == "__main__" else find_spec(top)
    except ImportError, ValueError:
        return []
    if spec is None:
        return []
    return list(spec.submodule_search_locations or ([spec.origin] if spec.has_location and spec.origin else []))


def _listing(folder: str) -> Mapping[str, str]:
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry.path for entry in entries}
    except OSError:
        return {}


@lru_cache(maxsize=4096)
def _imports(file: Path, package: str, version: Stamp) -> frozenset[str]:
    return frozenset(_imported("\n" + _bytes(file).decode("utf-8-sig", "replace").replace("\r", ""), package))


def _imported(text: str, package: str) -> Iterator[str]:
    for source, names in IMPORT.findall(text):
        with suppress(ImportError):  # more dots than there are packages
            prefix = f"{resolve_name(source, package)}." if source else ""
            yield from (prefix + name for name in re.findall(r"\w[\w.]*|\*", re.sub(r"#.*|\bas +\w+", "", names)))


@cache
def _library(folder: str, entry: str) -> str | None:
    """Return the name and version of an installed library. None for a plugin, or for code that is not installed.

    `importlib.metadata.packages_distributions` would take longer than the rest of a command's start.
    """
    hint = {"cv2": "opencv", "PIL": "pillow", "skimage": "scikit_image"}.get(entry, entry)
    infos = sorted(name for name in _listing(folder) if name.endswith(".dist-info"))
    for info in sorted(infos, key=lambda info: not info.lower().startswith(hint)):
        record = b"\n" + _bytes(Path(folder, info, "RECORD"))
        if any(f"\n{entry}{end}".encode() in record for end in "/,"):
            return None if b"[cascadekit]" in _bytes(Path(folder, info, "entry_points.txt")) else info
    return "" if Path(folder).name in LIBRARY_FOLDERS else None


def _bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
