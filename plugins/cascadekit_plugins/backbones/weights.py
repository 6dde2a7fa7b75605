"""Finds a backbone's file, on Hugging Face or in a folder, and checks it."""

import hashlib
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from cascadekit import InputError


def read_weights(model: str, revision: str, file: str, sha256: str, folder: str | None) -> bytes:
    """Return the file's content, if it has the recorded hash. A cached copy is used without asking the network."""
    path = Path(folder) / file if folder is not None else _fetch(model, revision, file)
    if not path.is_file():
        raise InputError(f"the backbone's folder {folder} has no {file}; it comes from huggingface.co/{model}")
    content = path.read_bytes()
    found = hashlib.sha256(content).hexdigest()
    if found != sha256:
        raise InputError(f"{path} is not the backbone that this model needs: its SHA-256 is {found}, not {sha256}")
    return content


def _fetch(model: str, revision: str, file: str) -> Path:
    try:
        cached = try_to_load_from_cache(model, file, revision=revision)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, file, revision=revision))
    except Exception as error:  # the hub's client lets the errors of its HTTP library through
        raise InputError(
            f"cannot download the backbone {model} ({type(error).__name__}), and no copy is cached. Connect once, or "
            f"put {file} from huggingface.co/{model} in a folder and name it: --set folder=DIR, or "
            "load(..., folder=DIR)"
        ) from error
