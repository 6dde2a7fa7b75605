"""What fine-tuning on a domain's first images gains on its test images, and how long it takes."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

import cascadekit
from cascadekit.datasets import read_dataset
from cascadekit.training.teaching import Teacher, taught
from tests.benchmarks._measuring import print_table


def add_arguments(parser):
    parser.add_argument("domains", nargs="+", type=Path, metavar="DIR", help="each holds the datasets adapt and test")
    parser.add_argument("--model", default="default")
    parser.add_argument("--images", type=int, default=20, help="default: %(default)s")
    parser.add_argument("--teacher", metavar="MODEL", help="let this model label the images in place of their labels")
    parser.add_argument("--jobs", type=int, default=2)


def run(args):
    model, rows = cascadekit.load(args.model), {}
    for domain in args.domains:
        examples, start = list(read_dataset(domain / "adapt"))[: args.images], perf_counter()
        if args.teacher:
            bare = [cascadekit.Example(example.id, example.path, example.size) for example in examples]
            with TemporaryDirectory() as folder:
                examples = taught([], bare, [Teacher(args.teacher)], args.jobs, Path(folder))
        tuned = cascadekit.train(model, examples, jobs=args.jobs)
        rows[domain.name] = row = {"seconds": perf_counter() - start}
        for when, cascade in {"before": model, "after": tuned}.items():
            metrics = cascadekit.evaluate(cascade, read_dataset(domain / "test"), args.jobs).metrics()
            row |= {f"{key} {when}": metrics[key] for key in ("ar@100", "ar@1000", "ap50")}
    rows["mean"] = {key: float(np.mean([own[key] for own in rows.values()])) for key in row}
    print_table(f"{args.model}, {args.images} images", rows)
    return rows
