"""Pairs the images of a proposals file with those of a dataset, whatever the file calls them."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePath, PureWindowsPath

from cascadekit.datasets.example import Example
from cascadekit.errors import InputError
from cascadekit.files import folder_and_name
from cascadekit.formats.keys import number_in
from cascadekit.formats.table import Ranked, Table

# Ways to name an image: what to make of the file's key, and what of the dataset's example.
Scheme = tuple[Callable[[str], object], Callable[[Example], object]]


def _tail(key: str, count: int = 1) -> str:
    return "/".join(PureWindowsPath(key).parts[-count:])


def _number(key: str) -> object:
    number = number_in(key)
    return key if number is None else number


BY_ID: list[Scheme] = [(str, lambda example: str(example.id)), (_number, lambda example: _number(str(example.id)))]
BY_FILE: list[Scheme] = [
    (lambda key: _tail(key, 2), lambda example: folder_and_name(example.path)),
    (lambda key: _tail(key, 2), lambda example: folder_and_name(example.path.with_suffix(""))),
    (_tail, lambda example: example.path.name),
    (_tail, lambda example: example.path.stem),
    (_tail, lambda example: example.path.name.partition(".")[0]),
]


def matched(table: Table, examples: Sequence[Example]) -> list[tuple[Example, Ranked]]:
    """Return the examples that the file has, in their order, by the way of naming that finds the most."""
    if table.keyed_by == "position":
        if len(table.rows) != len(examples):
            raise InputError(f"it lists {len(table.rows)} images by order alone, but the dataset has {len(examples)}")
        return list(zip(examples, table.rows.values(), strict=True))
    keys = list(table.rows)
    # A native file knows its images' files too, which tell more than ids that were made from their names.
    files = [row.entry.name.file if row.entry else key for key, row in table.rows.items()]
    attempts = [(keys, scheme) for scheme in BY_ID if table.keyed_by == "id"]
    by_file = [(files, scheme) for scheme in BY_FILE]
    attempts = attempts + by_file if files == keys else by_file + attempts
    rows, best = list(table.rows.values()), list[tuple[Example, Ranked]]()
    for names, (of_key, of_example) in attempts:
        in_file, in_dataset = _unique(list(map(of_key, names))), _unique(list(map(of_example, examples)))
        pairs = [(examples[at], rows[in_file[name]]) for name, at in in_dataset.items() if name in in_file]
        best = max(best, pairs, key=len)
        if len(best) == min(len(rows), len(examples)):
            break
    if rows and examples and not best:
        raise InputError(f"none of its images, such as {keys[0]!r:.80}, is in the dataset, such as {examples[0].id!r}")
    return best


def likely_ids(table: Table) -> list[str]:
    """Return the ids that a file's images probably have, for lack of a dataset."""
    if table.keyed_by == "position":
        raise InputError("it lists its images by order alone, so it needs its dataset")
    keys = list(table.rows)
    if table.format != "mmdetection":
        return keys
    stems = [PurePath(_tail(key)).stem for key in keys]
    return stems if len(set(stems)) == len(stems) else [key.rpartition(".")[0] or key for key in keys]


def _unique(names: list[object]) -> dict[object, int]:
    counts = Counter(names)
    return {name: at for at, name in enumerate(names) if counts[name] == 1}
