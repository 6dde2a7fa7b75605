"""Loads a plugin straight from its file, so that trying an idea needs no packaging."""

import sys
from importlib.metadata import EntryPoint
from importlib.util import find_spec
from pathlib import Path

from cascadekit.assembly.plugin_loading import PROJECT, installed, load_plugins
from cascadekit.errors import InputError, PluginError


def load_plugin_file(path: Path) -> None:
    """Add what a Python file registers to this program's registry. Workers find the file through `sys.path`."""
    if not path.is_file() or path.suffix != ".py" or not path.stem.isidentifier():
        raise InputError(f"the plugin {path} must be an existing file with a module's name, such as mine.py")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    spec = find_spec(path.stem)
    if spec is None or spec.origin is None or not path.samefile(spec.origin if spec.has_location else folder):
        raise PluginError(f"rename the plugin {path}: another module is called {path.stem}")
    loaded = load_plugins([EntryPoint(path.stem, path.stem, PROJECT)])
    if loaded.failures:
        raise PluginError(f"the plugin {path} failed to load ({loaded.failures[path.stem]})")
    if not set(loaded.entries()) <= set(installed().entries()):  # it may be installed too
        installed().merge(loaded)
