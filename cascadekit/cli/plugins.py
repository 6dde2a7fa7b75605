"""List the installed components, configs and models, with their origins and parameters.

Plugins that fail to load and names with two owners are reported on standard error, and the exit status is then 1.
"""

import argparse
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cascadekit.assembly.registry import Entry, Registry


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="show these in full, with what their parameters mean")


def run(args: argparse.Namespace) -> int:
    from cascadekit.assembly.plugin_loading import installed
    from cascadekit.cli.diagnostics import opencv_conflict

    registry = installed()
    print(_details(registry, args.names) if args.names else _listing(registry))
    problems = registry.problems()
    for problem in [*problems, *filter(None, [opencv_conflict()])]:
        print(f"warning: {problem}", file=sys.stderr)
    return 1 if problems else 0


def _listing(registry: Registry) -> str:
    from cascadekit.assembly.registry import KINDS

    blocks = []
    for kind in KINDS:
        if entries := registry.entries(kind):
            names, owners = (max(len(getattr(entry, key)) for entry in entries) for key in ("name", "owner"))
            rows = (f"  {entry.name:{names}}  {entry.owner:{owners}}  {_call(entry)}".rstrip() for entry in entries)
            blocks.append("\n".join([kind, *rows]))
    return "\n\n".join(blocks)


def _details(registry: Registry, names: list[str]) -> str:
    import inspect
    from pathlib import Path

    from cascadekit.errors import ConfigError

    blocks = []
    for name in names:
        entries = [entry for entry in registry.entries() if entry.name == name]
        if not entries:
            known = ", ".join(sorted({entry.name for entry in registry.entries()}))
            raise ConfigError(f"nothing is called {name!r}; known: {known}{registry.failure_note()}")
        for entry in entries:
            value = entry.value
            is_file = isinstance(value, Path)
            text = str(value) if is_file else f"{value.__module__}.{_call(entry)}\n\n{inspect.getdoc(value) or ''}"
            blocks.append(f"{entry.kind} {name}, from {entry.owner}\n{text}".rstrip())
    return "\n\n".join(blocks)


def _call(entry: Entry) -> str:
    """Show a component as its class with its parameters' defaults."""
    from dataclasses import fields, is_dataclass
    from inspect import Parameter

    from cascadekit.core.components import signature
    from cascadekit.core.interfaces import METHODS

    if entry.kind not in METHODS:
        return ""
    defaults = {name: parameter.default for name, parameter in signature(entry.value).items()}
    for field in fields(entry.value) if is_dataclass(entry.value) else ():
        if field.name in defaults and callable(field.default_factory):
            defaults[field.name] = field.default_factory()
    shown = (name if value is Parameter.empty else f"{name}={value!r}" for name, value in defaults.items())
    return f"{getattr(entry.value, '__name__', type(entry.value).__name__)}({', '.join(shown)})"
