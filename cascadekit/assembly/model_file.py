"""The model file format: safetensors arrays with a JSON manifest and a checksum."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from cascadekit.errors import InputError

FORMAT_VERSION = 2
LARGEST_FILE = 2**31
MANIFEST_KEY = "cascadekit"

Arrays = dict[str, np.ndarray]


class _Version(msgspec.Struct):
    format: int


class Manifest(_Version):
    """All of a model but its arrays.

    Attributes:
        written_by: cascadekit's version.
        cascade: The plain data that builds it.
        needs: The kind, name and owner of each component.
        curves: The calibrations and blends, by place.
        separate: The settings in which its components differed, so that one value cannot serve them all.
        sha256: The hash of everything else. Format 1 has none.
    """

    written_by: str
    cascade: dict[str, Any]
    needs: list[tuple[str, str, str]]
    curves: dict[str, dict[str, Any]] = {}
    separate: list[str] = []
    sha256: str = ""


def encode(manifest: Manifest, arrays: Arrays) -> bytes:
    """Return a file's content."""
    sealed = msgspec.structs.replace(manifest, sha256=_checksum(manifest, arrays))
    return safetensors.numpy.save(arrays, {MANIFEST_KEY: msgspec.json.encode(sealed).decode()})


def read(path: Path) -> tuple[Manifest, Arrays]:
    """Read and check a file of any released format version."""
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"the model {path} is larger than the limit of {LARGEST_FILE // 2**30} GiB")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            text = (file.metadata() or {})[MANIFEST_KEY]
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
        found = msgspec.json.decode(text, type=_Version).format
        manifest = msgspec.json.decode(text, type=Manifest) if 1 <= found <= FORMAT_VERSION else None
    except KeyError:
        raise InputError(f"{path} is not a cascadekit model: it has no manifest") from None
    except (safetensors.SafetensorError, msgspec.MsgspecError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a cascadekit model, or is damaged: {error}") from error
    if manifest is None:
        raise InputError(f"the model {path} has format version {found}, not {FORMAT_VERSION}: upgrade cascadekit")
    if (manifest.format > 1 or manifest.sha256) and manifest.sha256 != _checksum(manifest, arrays):
        raise InputError(f"the model {path} is damaged: its content does not match its checksum")
    return manifest, arrays


def _checksum(manifest: Manifest, arrays: Mapping[str, np.ndarray]) -> str:
    hasher = hashlib.sha256(msgspec.json.encode(msgspec.structs.replace(manifest, sha256="")))
    for name, array in sorted(arrays.items()):
        hasher.update(f"{name} {array.dtype.str} {list(array.shape)}".encode())
        hasher.update(array.reshape(-1).data)
    return hasher.hexdigest()
