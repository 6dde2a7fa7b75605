"""Keeps the test images, and copies of them, out of the training."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from cascadekit.assembly.file_hashes import content_hash, stamp
from cascadekit.datasets import Dataset
from cascadekit.errors import InputError
from cascadekit.training.teaching import unlabelled_examples


def without_tested(training_set: Dataset, tested: Sequence[Path], unlabelled: Iterable[str] = ()) -> Dataset:
    """Return the training images that are not tested on. Test images in an `unlabelled` folder are an error."""
    for folder in unlabelled:
        if shared := _among([example.path for example in unlabelled_examples(Path(folder))], tested):
            raise InputError(
                f"train.unlabelled: {folder} holds {len(shared)} of the test images, such as {min(shared)}"
            )
    shared = _among([example.path for example in training_set], tested)
    kept = tuple(example for example in training_set if example.path not in shared)
    if not kept:
        raise InputError(
            "all training images are test images too: name two splits with dataset.train and dataset.test,"
            " another dataset with --test, or hold some back with test.images=N"
        )
    return replace(training_set, examples=kept)


def _among(paths: Sequence[Path], others: Sequence[Path]) -> set[Path]:
    """Return the files whose content one of the others has. Only those of equal size are read."""
    own, theirs = ({path: found for path in some if (found := stamp(path))} for some in (paths, others))
    sizes = {found.size for found in own.values()} & {found.size for found in theirs.values()}
    hashes = {content_hash(path, {path: found}) for path, found in theirs.items() if found.size in sizes}
    return {path for path, found in own.items() if found.size in sizes and content_hash(path, {path: found}) in hashes}
