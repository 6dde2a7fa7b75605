"""Describes a run, in a way that does not depend on time, place or the number of workers."""

import hashlib
import json
from importlib.metadata import version

import cv2
import msgspec
import numba
import numpy as np
import PIL

from cascadekit.assembly.models import fingerprint
from cascadekit.assembly.settings import settings_of
from cascadekit.assembly.spec import describe_cascade
from cascadekit.formats.records import Run, Settings
from cascadekit.runs.inputs import Inputs
from cascadekit.runs.worker import Worker


def describe_run(worker: Worker, model: str, inputs: Inputs, shard: tuple[int, int]) -> Run:
    """Return what is stored with the results."""
    search, cascade = worker.search, worker.search.cascade
    plain = json.loads(msgspec.json.encode(settings_of(cascade), enc_hook=str))
    settings = Settings(
        fingerprint(cascade),
        cascade.seed,
        search.top,
        worker.value_range,
        plain,
        version("cascadekit"),
        search.confidence,
        search.min_size,
    )
    libraries = {module.__name__: str(module.__version__) for module in (np, numba, cv2, PIL)}
    digest = hashlib.sha256()
    for task in inputs.tasks:
        # Without the folder's name, which may differ between the machines that do the shards.
        digest.update(json.dumps([task.name.id, task.name.file.rpartition("/")[2], task.exif]).encode())
    return Run(
        model,
        settings,
        describe_cascade(cascade),
        libraries,
        inputs.layout,
        inputs.category_id,
        len(inputs.tasks),
        digest.hexdigest(),
        shard,
    )
