"""Each model's recall and time per stage, and its speed against OpenCV's fast Selective Search."""

from pathlib import Path

import numpy as np

import cascadekit
from tests.benchmarks._measuring import add_data_arguments, milliseconds, print_table, read_examples, spread
from tests.benchmarks._peer import add_peer_argument, run_peer
from tests.benchmarks._plot import plot_recall_against_time

PEER = "OpenCV's fast Selective Search"


def add_arguments(parser):
    parser.add_argument("models", nargs="*", default=["default"], metavar="MODEL", help="names or files")
    add_data_arguments(parser, images=600)
    add_peer_argument(parser)
    parser.add_argument("--timed", type=int, default=40, help="how many of the images the speed is taken on")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw recall against time, beside other methods")


def run(args):
    examples = read_examples(args)
    timed = spread(examples, args.timed)
    images = [example.image() for example in timed]
    totals, stages = {}, {}
    if args.peer != "none":
        elapsed, found = run_peer(args.peer, images, "selective search")
        corners = (np.hstack([rects[:, :2], rects[:, :2] + rects[:, 2:]]) for rects in found)
        boxes = {example.id: own for example, own in zip(timed, corners, strict=True)}
        totals[PEER] = {"ms": elapsed, "speed ratio": 1, **recall(cascadekit.evaluate_proposals(boxes, timed))}
    for name in args.models:
        cascade = cascadekit.load(name)
        evaluation = cascadekit.evaluate(cascade, examples)
        totals[name] = {"ms": milliseconds(cascade.propose, images)}
        if args.peer != "none":
            totals[name]["speed ratio"] = totals[PEER]["ms"] / totals[name]["ms"]
        totals[name] |= recall(evaluation)
        stages[name] = {stage: 1000 * seconds for stage, seconds in evaluation.seconds.items()}
        print_table(f"{name}, {len(examples)} images", {stage: {"ms": time} for stage, time in stages[name].items()})
    print_table(f"time and the peer on {len(images)} images, recall on {len(examples)}", totals)
    if args.plot:
        plot_recall_against_time(totals).savefig(args.plot, dpi=110)
    return {"images": len(examples), "timed images": len(images), "totals": totals, "stages": stages}


def recall(evaluation):
    return {f"ar@{count}": evaluation.average_recall(count) for count in (100, 1000)}
