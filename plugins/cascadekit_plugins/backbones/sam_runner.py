"""Finds SAM's graphs, exporting them on first use, and starts them."""

import logging
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from filelock import FileLock

from cascadekit import PluginError
from cascadekit_plugins.networks.requirements import needs_extra
from cascadekit_plugins.networks.sessions import start_session

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

MODEL = "facebook/sam2.1-hiera-tiny"
COMMIT = "de431c4043854a71d8101e17995dfe596bf101a5"
FILES = {
    "config.json": "860aff9751b139d83a4ad7df1e5535416fded533e0ead02625edbefcb9953cce",
    "model.safetensors": "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
}
GRAPHS_VERSION = 1  # raise it when sam_export changes what it writes


def start_sam(side: int, precision: str, folder: str | None, device: str) -> tuple[InferenceSession, InferenceSession]:
    """Return the sessions of the encoder and the decoder."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cascadekit-sam")
    graphs = cache / f"{COMMIT[:12]}-{GRAPHS_VERSION}-{side}-{precision}"
    if not graphs.is_dir():
        files = weight_files(folder)
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "lock"), TemporaryDirectory(dir=cache) as scratch:
            if not graphs.is_dir():
                _export([*files, side, precision], Path(scratch, "graphs")).rename(graphs)
    return start_session(graphs / "encoder.onnx", device), start_session(graphs / "decoder.onnx", device)


def weight_files(folder: str | None) -> list[Path]:
    """Return the checked files of the config and the weights."""
    with needs_extra("sam", "SAM"):
        for name in ("torch", "transformers"):
            if find_spec(name) is None:
                raise ModuleNotFoundError(name=name)
        from cascadekit_plugins.backbones.weights import find_weights
    return [find_weights(MODEL, COMMIT, name, sha256, folder) for name, sha256 in FILES.items()]


def _export(arguments: list[object], folder: Path) -> Path:
    """A process of its own keeps PyTorch's threads and memory out of the caller's."""
    logging.getLogger("cascadekit").warning("Exporting SAM for ONNX Runtime; later runs reuse it.")
    folder.mkdir()
    command = [sys.executable, "-P", Path(__file__).with_name("sam_export.py"), *arguments, folder]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        raise PluginError(f"SAM could not be exported: {(done.stderr.strip() or 'it was killed').splitlines()[-1]}")
    for path in folder.iterdir():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    return folder
