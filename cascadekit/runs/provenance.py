"""Describes a run, in a way that does not depend on time, place or the number of workers."""

import hashlib
import json
import os
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import cv2
import msgspec
import numba
import numpy as np
import PIL

from cascadekit.assembly.identity import IGNORED_SETTINGS
from cascadekit.assembly.models import fingerprint
from cascadekit.assembly.settings import settings_of
from cascadekit.assembly.spec import describe_cascade
from cascadekit.core.cascade import Cascade
from cascadekit.errors import InputError
from cascadekit.files import checksum, printable
from cascadekit.formats.description import checksums
from cascadekit.formats.records import Run, Settings
from cascadekit.images import read_image
from cascadekit.runs.inputs import Inputs
from cascadekit.runs.search import Search
from cascadekit.runs.tasks import Task

DISTRIBUTIONS = ("onnxruntime", "onnxruntime-gpu", "imagecodecs")  # that move boxes, but need not be imported
SAMPLED_FILES = 32
SAMPLED_BYTES = 2**24


def settings_for(search: Search, value_range: tuple[float, float] | None, every: int | None) -> Settings:
    """Return what decides the results. A file that a setting names counts by its content, and not by its place."""
    cascade = search.cascade
    files = {name: _hashed(checksums(path)) for name, path in setting_paths(cascade).items()}
    plain = json.loads(msgspec.json.encode(settings_of(cascade) | files, enc_hook=str))
    versions = version("cascadekit")
    return Settings(
        fingerprint(cascade),
        cascade.seed,
        search.top,
        value_range,
        plain,
        versions,
        search.confidence,
        search.min_size,
        every,
    )


def setting_paths(cascade: Cascade) -> dict[str, Path]:
    """Return the files and folders that a model's settings name."""
    return {
        name: Path(value)
        for name, value in settings_of(cascade).items()
        if isinstance(value, str | os.PathLike) and name.rpartition("/")[2] not in IGNORED_SETTINGS
        if os.path.exists(value)  # noqa: PTH110 (never raises)
    }


def describe_run(cascade: Cascade, settings: Settings, model: str, inputs: Inputs, shard: tuple[int, int]) -> Run:
    """Return what is stored with the results. Where there are videos, the job corrects the count of images."""
    libraries = {module.__name__: str(module.__version__) for module in (np, numba, cv2, PIL)}
    for name in (*DISTRIBUTIONS, *["av"] * inputs.has_videos):
        with suppress(PackageNotFoundError):
            libraries[name] = version(name)
    tasks, digest = inputs.tasks, hashlib.sha256()
    for task in tasks:
        # Without the folder's name, which may differ between the machines that do the shards.
        digest.update(json.dumps([task.name.id, task.name.file.rpartition("/")[2], task.exif]).encode())
    count = min(len(tasks), SAMPLED_FILES) if shard[1] > 1 else 0
    return Run(
        printable(model),
        settings,
        describe_cascade(cascade),
        libraries,
        inputs.layout,
        inputs.category_id,
        len(tasks),
        digest.hexdigest(),
        shard,
        [_sample(tasks[at * len(tasks) // count]) for at in range(count)],
    )


def _hashed(content: object) -> str:
    return f"content {hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]}"


def _sample(task: Task) -> str | None:
    """An image that cannot be read gives none, so that the other shards stay good when it is repaired."""
    try:
        if not task.is_video:
            read_image(task.path)
        return checksum(Path(task.path), SAMPLED_BYTES)
    except InputError, OSError, MemoryError:
        return None
