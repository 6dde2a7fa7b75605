"""Gathers every config that Hydra may choose from into one folder."""

import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
import yaml

from cascadekit.assembly.registry import Entry, Registry
from cascadekit.configs.shortcuts import PARTS
from cascadekit.core.components import signature


def fill_folder(folder: Path, registry: Registry) -> None:
    """Copy the registered configs, and write one for each component that has none.

    A name with two owners is left out, so that the clash breaks only what asks for that name.
    """
    configs = registry.entries("config")
    claims = Counter(entry.name for entry in configs)
    for entry in configs:
        if claims[entry.name] == 1:
            shutil.copyfile(entry.value, _place(folder, entry.name))
    for kind in PARTS.keys() - {"add_feature"}:
        generated = {entry.name: _default_config(entry) for entry in registry.entries(kind)}
        generated.setdefault("none", {})
        for name, values in generated.items():
            if f"{kind}/{name}" not in claims:
                _place(folder, f"{kind}/{name}").write_text(yaml.safe_dump(values, sort_keys=False), "utf-8")
    shutil.copytree(folder / "feature", folder / "add_feature", dirs_exist_ok=True)


def _place(folder: Path, name: str) -> Path:
    path = folder / f"{name}.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _default_config(entry: Entry) -> dict[str, Any]:
    """List a component's parameters, so that they can be overridden without a plus sign."""
    values = {}
    for name, parameter in signature(entry.value).items():
        try:
            required = parameter.default is parameter.empty
            values[name] = "???" if required else msgspec.json.decode(msgspec.json.encode(parameter.default))
        except TypeError:  # not plain data: the component's own default applies
            continue
    return {"name": entry.name, **values} if PARTS[entry.kind] == entry.kind else {entry.name: values}
