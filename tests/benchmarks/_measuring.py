"""What the subjects share: their images, their clock and their tables."""

import os
from pathlib import Path
from time import perf_counter

from cascadekit.datasets import read_dataset


def add_data_arguments(parser, images):
    parser.add_argument("--dataset", type=Path, help="default: the split val of $CASCADEKIT_DATA/voc2007")
    parser.add_argument("--split", help="of that dataset")
    parser.add_argument("--images", type=int, default=images, help="so many, evenly spread (default: %(default)s)")


def read_examples(args):
    if args.dataset:
        return spread(read_dataset(args.dataset, args.split), args.images)
    if not os.environ.get("CASCADEKIT_DATA"):
        raise SystemExit("give --dataset, or point CASCADEKIT_DATA at a folder that holds voc2007")
    return spread(read_dataset(Path(os.environ["CASCADEKIT_DATA"], "voc2007"), args.split or "val"), args.images)


def spread(items, count):
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def milliseconds(function, inputs, warm_up=None):
    """Return the mean time of a call, after one on `warm_up` or else on the first input."""
    function(inputs[0] if warm_up is None else warm_up)
    start = perf_counter()
    for item in inputs:
        function(item)
    return 1000 * (perf_counter() - start) / len(inputs)


def print_table(title, rows):
    """Print a mapping of row names to mappings of column names to numbers."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    first = max(map(len, [title, *rows]))
    widths = {column: max(len(column), 8) + 2 for column in columns}
    print(f"{title:{first}}" + "".join(f"{column:>{widths[column]}}" for column in columns))
    for name, row in rows.items():
        cells = {column: f"{value:.{3 if abs(value) < 1 else 1}f}" for column, value in row.items()}
        print(f"{name:{first}}" + "".join(f"{cells.get(column, ''):>{widths[column]}}" for column in columns))
    print(flush=True)
