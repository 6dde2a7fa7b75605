"""Keeps a run from writing over its inputs, over a person's labels, or into a dataset."""

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from cascadekit.errors import ConfigError, InputError
from cascadekit.files import read_bytes
from cascadekit.formats.description import description_beside, description_path
from cascadekit.formats.native import read_run
from cascadekit.runs.inputs import Inputs
from cascadekit.runs.output import Output

IMAGE_FOLDERS, LABEL_FOLDERS = {"images", "jpegimages"}, {"labels", "annotations"}
LABEL_SUFFIXES = (".txt", ".xml")


def check_output(output: Output, inputs: Inputs, others: Sequence[Path]) -> None:
    """Refuse an output that would cost an input, by whatever name. `others` are further files and folders read."""
    path = output.path
    if targets := [one.stat() for one in (path, description_path(path), output.work) if one.exists()]:
        folders = set()
        for own in chain(others, inputs.given, inputs.label_files, (Path(task.path) for task in inputs.tasks)):
            with suppress(OSError):
                is_target = any(os.path.samestat(own.stat(), target) for target in targets)
                if not is_target and (own.parent not in folders or own.is_symlink()):
                    folders.add(own.parent)
                    is_target = not {path, output.work}.isdisjoint(
                        [*own.resolve().parents, *(own.parent.resolve() / "_").parents]
                    )
                if is_target:
                    raise ConfigError(f"writing {path} would replace the input {own}")
    for folder in others:
        if path.exists() and folder.resolve() in path.parents:
            raise ConfigError(f"writing {path} would replace a part of the input {folder}")
    if path.is_file() and not _is_written_by_a_run(path):
        is_in_dataset = inputs.layout is not None and inputs.given[0].resolve() in path.parents
        if is_in_dataset or _is_among_labels(path):
            raise ConfigError(f"{path} is part of a dataset, so it is never replaced: choose another --out")
    if output.format.is_dataset:
        for folder in path.parents:
            if _subfolders(folder) & IMAGE_FOLDERS and "labels" in _subfolders(folder):
                raise ConfigError(f"the images in {path} would count as those of the dataset {folder}: write elsewhere")
        _refuse_among_labels(path, inputs)


def check_picture_folders(draw: Path | None, crops: Path | None, inputs: Inputs, output: Output | None) -> None:
    """Refuse to put pictures where a trainer would take them for images without objects."""
    for folder in filter(None, (draw, crops)):
        around = [folder, *folder.parents]
        if output is not None and (output.path in around or output.work in around):
            raise ConfigError(f"{folder} is inside the output {output.path}, which is replaced whole: choose another")
        # cascadekit's own readers pass over drawings, so those may go beside loose label files.
        _refuse_among_labels(folder, inputs if folder == crops else Inputs((), []))


def _refuse_among_labels(folder: Path, inputs: Inputs) -> None:
    around = [folder, *folder.parents]
    found = [one for one in around if one.name.lower() in IMAGE_FOLDERS and _subfolders(one.parent) & LABEL_FOLDERS]
    for parent in {os.path.dirname(task.path) for task in inputs.tasks}:  # noqa: PTH120 (a million Paths are slow)
        if (real := Path(parent).resolve()) in around and _has_labels_beside(parent, inputs):
            found.append(real)
    if found:
        raise ConfigError(f"pictures in {folder} would count as images of the dataset in {found[0]}: write elsewhere")


def _is_written_by_a_run(path: Path) -> bool:
    with suppress(InputError):
        return description_beside(path) is not None or read_run(path) is not None
    return False


def _is_among_labels(path: Path) -> bool:
    """Tell COCO annotations and Label Studio's exports by their key, and the other kinds by their place."""
    if path.suffix.lower() == ".json":
        return b'"annotations"' in read_bytes(path)
    places = {parent.name.lower() for parent in path.parents[:3]}
    return path.suffix.lower() in LABEL_SUFFIXES and bool(places & {*LABEL_FOLDERS, "imagesets"})


def _has_labels_beside(folder: str, inputs: Inputs) -> bool:
    stems = {Path(task.path).stem for task in inputs.tasks if task.path.startswith(folder)}
    return any(path.suffix.lower() in LABEL_SUFFIXES and path.stem in stems for path in Path(folder).iterdir())


def _subfolders(folder: Path) -> set[str]:
    try:
        with os.scandir(folder) as entries:
            return {entry.name.lower() for entry in entries if entry.is_dir()}
    except OSError:
        return set()
