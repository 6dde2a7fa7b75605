"""The time, memory and disk that a short training of the network takes, with few images and with many."""

import resource
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from unittest.mock import patch

import cascadekit
from tests.benchmarks._measuring import add_data_arguments, print_table, read_examples


def add_arguments(parser):
    add_data_arguments(parser, images=600)
    parser.add_argument("--counts", type=int, nargs="+", default=[2000, 20_000], help="the images repeat to make these")
    parser.add_argument("--views", type=int, default=768)
    parser.add_argument("--jobs", type=int, default=2)


def run(args):
    examples, rows = read_examples(args), {}
    for count in args.counts:
        with ProcessPoolExecutor(1) as fresh:  # a process's peak memory never falls
            rows[f"{count} images"] = fresh.submit(measure, examples, count, args.views, args.jobs).result()
    print_table(f"default, {args.views} views", rows)
    return rows


def measure(examples, count, views, jobs):
    model = cascadekit.load()
    network = model.analyses["network"]
    repeated = (replace(example, id=id) for id, example in zip(range(count), cycle(examples)))
    images = [cascadekit.TrainingImage(example, model) for example in repeated]
    network.schedule = "full"
    plan = network.plan(count)._replace(views=views)
    with TemporaryDirectory() as folder, patch.object(network, "plan", lambda _: plan):
        data, start = cascadekit.TrainingSet(images, 0, Path(folder), jobs), perf_counter()
        network.fit(data)
        seconds, disk = perf_counter() - start, sum(path.stat().st_size for path in Path(folder).iterdir())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    return {"seconds": seconds, "peak MB": peak, "disk MB": disk / 1e6}
