"""Finds a pretrained network's file, on Hugging Face or in a folder, and checks it."""

import hashlib
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

from cascadekit import InputError

LARGEST_DOWNLOAD = 2**29  # a model file names the download, so a stranger's must not be able to fill the disk


def find_weights(model: str, revision: str, file: str, sha256: str, folder: str | None) -> Path:
    """Return the file's path, if it has the recorded hash. A cached copy is used without asking the network."""
    if folder is None:
        path = _fetch(model, revision, file)
    else:  # two repositories may each have a file of this name
        own = Path(folder, model.partition("/")[2])
        path = (own if own.is_dir() else Path(folder)) / file
    if not path.is_file():
        raise InputError(f"the folder {folder} has no {file}; it comes from huggingface.co/{model}")
    with path.open("rb") as content:
        found = hashlib.file_digest(content, "sha256").hexdigest()
    if found != sha256:
        raise InputError(f"{path} is not the file that this model needs: its SHA-256 is {found}, not {sha256}")
    return path


def _fetch(model: str, revision: str, file: str) -> Path:
    place = f"DIR/{model.partition('/')[2]}"
    advice = f"put {file} from huggingface.co/{model} in {place}, and pass --set folder=DIR or load(..., folder=DIR)"
    try:
        if isinstance(cached := try_to_load_from_cache(model, file, revision=revision), str):
            return Path(cached)
        size = get_hf_file_metadata(hf_hub_url(model, file, revision=revision)).size
        if size is not None and size <= LARGEST_DOWNLOAD:
            return Path(hf_hub_download(model, file, revision=revision))
    except Exception as error:  # the hub's client lets the errors of its HTTP library through
        cause = type(error).__name__
        raise InputError(
            f"cannot download {model} ({cause}), and no copy is cached. Connect once, or {advice}"
        ) from error
    raise InputError(f"{model} is over the limit of {LARGEST_DOWNLOAD // 2**20} MiB for a download: {advice}")
