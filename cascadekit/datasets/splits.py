"""The names of a dataset's splits."""

import re
from collections.abc import Collection

ALL = "all"
SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
HELD_OUT = ("val", "test", "minival", "test-dev")
USUAL = ("train", "trainval", *HELD_OUT)


def kind_of(name: str) -> str:
    """Return a split's name in its usual spelling, without a year.

    >>> kind_of("Validation"), kind_of("train2017")
    ('val', 'train')
    """
    word = re.sub(r"(?<=[a-z])[-_]?\d+$", "", name.lower())
    return SPELLINGS.get(word, word)


def matching(wanted: str, names: Collection[str]) -> list[str]:
    """Return the splits that a name stands for: its own or, failing that, all its other spellings and years."""
    same = [name for name in names if name == wanted] or [name for name in names if name.lower() == wanted.lower()]
    kind = SPELLINGS.get(wanted.lower(), wanted.lower())
    return same or sorted(name for name in names if kind in USUAL and kind_of(name) == kind)
