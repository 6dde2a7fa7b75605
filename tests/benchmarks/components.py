"""Each of the paper's components alone, with the analyses that it needs, on some windows and on ten times as many."""

from functools import partial

import numpy as np

import cascadekit
from cascadekit import Scene
from cascadekit.spec import build
from cascadekit_plugins.sources.prior import Prior
from tests.benchmarks._measuring import add_data_arguments, milliseconds, print_table, read_examples

SOURCES = ("uniform", "grid", "saliency")
SUPERPIXEL_SOURCES = ("sp1", "sp12", "sp123")
FEATURES = ("ss", "bi", "be", "ws")
SELECTORS = ("voxel", "greedy", "proportional")


def add_arguments(parser):
    add_data_arguments(parser, images=10)
    parser.add_argument("--windows", type=int, default=100_000, help="default: %(default)s")


def run(args):
    images = [example.image() for example in read_examples(args)]
    few, many = measure(images, args.windows), measure(images, 10 * args.windows)
    rows = {name: {"ms": few[name], "ms, 10× windows": many[name], "ratio": many[name] / few[name]} for name in few}
    print_table(f"{args.windows:,} windows", rows)
    return rows


def measure(images, count):
    paper, prior = cascadekit.load("paper"), Prior(count)
    layer = paper.layers[0]
    prior.state = paper.sources[1].state
    cases = []
    for image in images:
        windows = prior.generate(Scene(image))
        columns = layer.columns(Scene(image), windows)
        cases.append((image, windows, columns, np.asarray(layer.ranker.score(columns))))

    def generate(source, case):
        source.generate(Scene(case[0]))

    def compute(feature, case):
        feature.compute(Scene(case[0]), case[1])

    def select(selector, case):
        selector.select(Scene(case[0]), case[1], case[3], 1000)

    whole = cascadekit.Cascade([paper.sources[0], prior], paper.layers, max_windows=count)
    calls = {
        "source prior": partial(generate, prior),
        **{f"source {name}": partial(generate, build("source", {"name": name, "count": count})) for name in SOURCES},
        **{f"source {name}": partial(generate, build("source", name)) for name in SUPERPIXEL_SOURCES},
        **{f"feature {name}": partial(compute, build("feature", name)) for name in FEATURES},
        "ranker srk, srb, rr or linear": lambda case: layer.ranker.score(case[2]),
        **{f"selector {name}": partial(select, build("selector", name)) for name in SELECTORS},
        "the whole cascade": lambda case: whole.propose(case[0]),
    }
    return {name: milliseconds(call, cases) for name, call in calls.items()}
