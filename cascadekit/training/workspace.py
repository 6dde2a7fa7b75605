"""Guards the model file that a training will write, and keeps the unfinished work beside it."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from cascadekit.errors import InputError

SUFFIX = ".cascadekit-training"


@contextmanager
def workspace_for(model: Path, datasets: Sequence[Path], *, overwrite: bool) -> Iterator[Path]:
    """Check that `model` may be written, and give a folder that lasts until the block succeeds."""
    _check(model, datasets, overwrite)
    folder = model.with_name(model.name + SUFFIX)
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {model}: {error.strerror}") from error
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / "lock", timeout=0))
        except Timeout:
            raise InputError(f"another training is writing {model}") from None
        try:
            yield folder
        except BaseException as error:
            if any(path.is_file() and path.name != "lock" for path in folder.rglob("*")):
                error.add_note("the same command resumes from here")
            else:
                shutil.rmtree(folder, ignore_errors=True)
            raise
    shutil.rmtree(folder)


def _check(model: Path, datasets: Sequence[Path], overwrite: bool) -> None:
    if model.is_dir():
        raise InputError(f"{model} is a folder: name the model file to write")
    if not model.parent.is_dir():
        raise InputError(f"cannot write {model}: the folder {model.parent} does not exist")
    if not model.exists():
        return
    if not overwrite:
        raise InputError(f"{model} exists: pass --overwrite to replace it")
    if any(model.resolve().is_relative_to(path.resolve()) for path in datasets) and model.suffix != ".safetensors":
        raise InputError(f"{model} belongs to the dataset, so --overwrite does not replace it")
