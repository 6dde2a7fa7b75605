"""The files of a run's folder, and those among them that say how to repeat it."""

import json
import platform
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import msgspec
from omegaconf import OmegaConf

from cascadekit.assembly.spec import describe_cascade, entry_of
from cascadekit.core.cascade import Cascade

CONFIG = "config.yaml"
RECORD = "run.json"
MODEL = "model.safetensors"
METRICS = "metrics.json"
REPORT = "report.html"
TABLE = "results.md"
PLOT = "results.png"
FILES = (CONFIG, RECORD, MODEL, METRICS, REPORT, TABLE, PLOT)

LIBRARIES = "cascadekit hydra-core numba numpy onnxruntime opencv-python-headless pillow scikit-image scipy torch"


def write_records(folder: Path, cascade: Cascade, config: Mapping[str, Any], facts: Mapping[str, Any]) -> None:
    """Write the config with every parameter filled in, and the seed, the versions and other facts of the run."""
    resolved = {"seed": cascade.seed, **config, "cascade": describe_cascade(cascade)}
    OmegaConf.save(OmegaConf.create(msgspec.json.decode(msgspec.json.encode(resolved))), folder / CONFIG)
    owners = [entry_of(kind, component).owner for _, kind, component in cascade.components(nested=True)]
    record = {"seed": cascade.seed, **facts, "versions": _versions([*LIBRARIES.split(), *owners])}
    (folder / RECORD).write_text(json.dumps(record, indent=1, default=str), "utf-8")


def _versions(distributions: Sequence[str]) -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in dict.fromkeys(distributions):
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
