"""Pairs the images of a proposals file with those of a dataset, whatever the file calls them."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePath, PureWindowsPath
from typing import Literal

from cascadekit.datasets.example import Example
from cascadekit.errors import InputError
from cascadekit.files import folder_and_name, printable
from cascadekit.formats.keys import number_in
from cascadekit.formats.table import Ranked, Table

Match = Literal["id", "file"]
Pairs = dict[int, int]  # a row of the file for each example that it has
# A way to name an image: what to make of the file's name for it, and what of the dataset's.
Scheme = tuple[Callable[[str], object], Callable[[str], object]]


def _tail(name: str, count: int = 1) -> str:
    return "/".join(PureWindowsPath(name).parts[-count:])


def _two(name: str) -> str:
    return _tail(name, 2)


def _bare(name: str) -> str:
    return name.removesuffix(PurePath(name).suffix)


def _stem(name: str) -> str:
    return _bare(_tail(name))


def _number(name: str) -> object:
    number = number_in(name)
    return name if number is None else number


BY_ID: list[Scheme] = [(str, str), (_number, _number)]
BY_FILE: list[Scheme] = [(_two, _two), (_two, lambda file: _bare(_two(file))), (_tail, _tail), (_tail, _stem)]
BY_OTHER_SUFFIX: list[Scheme] = [(_stem, _stem)]
BY_PART: list[Scheme] = [
    (_tail, lambda file: _tail(file).partition(".")[0]),
    (_number, lambda file: _number(_stem(file))),
]


def matched(table: Table, examples: Sequence[Example], match: Match | None = None) -> list[tuple[Example, Ranked]]:
    """Return the examples that the file has, in their order. A stated file name outranks an id."""
    keys, rows = list(map(printable, table.rows)), list(table.rows.values())
    if table.keyed_by == "position":
        if len(rows) != len(examples):
            raise InputError(f"it lists {len(rows)} images by order alone, but the dataset has {len(examples)}")
        return list(zip(examples, rows, strict=True))
    ids = [printable(str(example.id)) for example in examples]
    files = [printable(folder_and_name(example.path)) for example in examples]
    stated = [printable(row.file) for row in rows if row.file]
    by_id = _best(keys, ids, BY_ID) if table.keyed_by == "id" or match == "id" else {}
    if match == "id":
        pairs = by_id
    elif len(stated) == len(rows):
        # Ids only tell apart the files that have one name.
        agreed = {at: row for at, row in by_id.items() if _stem(stated[row]) == _stem(files[at])}
        pairs = max(_best(stated, files, BY_FILE + BY_OTHER_SUFFIX), agreed, key=len)
    else:
        by_file = _best(keys, files, BY_FILE + BY_PART)
        pairs = by_file if match == "file" else _settled(by_id, by_file, keys, files)
    if rows and examples and not pairs:
        own, theirs = (stated[0], files[0]) if stated and match != "id" else (keys[0], ids[0])
        raise InputError(f"none of its images, such as {own!r:.80}, is in the dataset, such as {theirs!r}")
    used = {keys[row] for row in pairs.values()}
    if doubles := [key for key in keys if key not in used and key.strip() in used]:
        raise InputError(f"it has both {doubles[0]!r:.80} and {doubles[0].strip()!r:.80}: remove the stray spaces")
    return [(examples[at], rows[pairs[at]]) for at in sorted(pairs)]


def likely_ids(table: Table) -> list[str]:
    """Return the ids that a file's images probably have, for lack of a dataset."""
    if table.keyed_by == "position":
        raise InputError("it lists its images by order alone, so it needs its dataset")
    keys = list(table.rows)
    if table.format != "mmdetection":
        return keys
    stems = list(map(_stem, keys))
    return stems if len(set(stems)) == len(stems) else [key.rpartition(".")[0] or key for key in keys]


def _best(names: list[str], others: list[str], schemes: list[Scheme]) -> Pairs:
    best: Pairs = {}
    for of_name, of_other in schemes:
        in_file, in_dataset = _unique(list(map(of_name, names))), _unique(list(map(of_other, others)))
        best = max(best, {at: in_file[name] for name, at in in_dataset.items() if name in in_file}, key=len)
        if len(best) == min(len(names), len(others)):
            break
    return best


def _settled(by_id: Pairs, by_file: Pairs, keys: list[str], files: list[str]) -> Pairs:
    """Where the two readings disagree, only one that alone accounts for every key will do."""
    named = {row: at for at, row in by_file.items()}
    clashes = [(row, at) for at, row in by_id.items() if named.get(row, at) != at]
    if clashes and [len(by_id), len(by_file)].count(len(keys)) != 1:
        row, at = clashes[0]
        raise InputError(
            f"its image {keys[row]!r:.80} may be the one with that id, {files[at]}, or the one with that name,"
            f" {files[named[row]]}: pass --match id or --match file"
        )
    return max(by_id, by_file, key=len)


def _unique(names: list[object]) -> dict[object, int]:
    counts = Counter(names)
    return {name: at for at, name in enumerate(names) if counts[name] == 1}
