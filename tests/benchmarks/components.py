"""Each component alone, with the analyses that it needs, on some windows and on ten times as many."""

from functools import partial

import numpy as np

import cascadekit
from cascadekit import Scene
from cascadekit.assembly.spec import build
from cascadekit_plugins.sources.prior import Prior
from tests.benchmarks._measuring import add_data_arguments, milliseconds, print_table, read_examples

SOURCES = ("uniform", "grid", "saliency")
REGION_SOURCES = ("sp1", "sp12", "sp123", "grouping")
FEATURES = ("ss", "bi", "be", "ws", "geometry", "pooled")
SELECTORS = ("voxel", "greedy", "proportional", "coverage")


def add_arguments(parser):
    add_data_arguments(parser, images=10)
    parser.add_argument("--windows", type=int, default=100_000, help="default: %(default)s")


def run(args):
    images = [example.image() for example in read_examples(args)]
    few, many = ({**measure(images, n), **measure_learned(images, n // 100)} for n in (args.windows, 10 * args.windows))
    rows = {name: {"ms": few[name], "ms, 10× windows": many[name], "ratio": many[name] / few[name]} for name in few}
    print_table(f"{args.windows:,} windows; a hundredth for those marked *", rows)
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
        **{f"source {name}": partial(generate, build("source", name)) for name in REGION_SOURCES},
        **{f"feature {name}": partial(compute, build("feature", name)) for name in FEATURES},
        "ranker srk, srb, rr or linear": lambda case: layer.ranker.score(case[2]),
        **{f"selector {name}": partial(select, build("selector", name)) for name in SELECTORS},
        "the whole of paper": lambda case: whole.propose(case[0]),
    }
    return {name: milliseconds(call, cases) for name, call in calls.items()}


def measure_learned(images, count):
    """The parts of `fast`, on scenes whose network has run."""
    fast = cascadekit.load("fast")
    layer, anchors = fast.layers[0], build("source", {"name": "anchors", "count": count})
    cases, rng = [], np.random.default_rng(0)  # shuffled, since the head remembers its last windows
    for scene in map(fast.scene, images):
        windows = fast.generate(anchors, scene)
        columns = layer.columns(scene, windows)
        cases.append((scene, windows, columns, layer.ranker.score(columns)))
    calls = {
        "analysis network": lambda case: fast.analyses["network"].compute(case[0]),
        "source anchors *": lambda case: anchors.generate(case[0]),
        "feature head *": lambda case: layer.features[0].compute(case[0], case[1].take(rng.permutation(len(case[1])))),
        "feature attached *": lambda case: layer.features[1].compute(*case[:2]),
        "ranker mlp *": lambda case: layer.ranker.score(case[2]),
        "refiner head *": lambda case: layer.refiner.refine(*case[:3]),
        "selector coverage *": lambda case: layer.selectors[0].select(*case[:2], case[3], 1000),
    }
    return {name: milliseconds(call, cases) for name, call in calls.items()}
