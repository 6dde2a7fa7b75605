"""Each model's recall and time per stage, and its speed against OpenCV's fast Selective Search."""

from collections import defaultdict, deque
from contextlib import nullcontext

import numpy as np

import cascadekit
from tests.benchmarks._measuring import add_data_arguments, milliseconds, print_table, read_examples, spread
from tests.benchmarks._peer import add_peer_argument, started_peer

PEER = "OpenCV's fast Selective Search"


def add_arguments(parser):
    parser.add_argument("models", nargs="*", default=["default"], metavar="MODEL", help="names or files")
    add_data_arguments(parser, images=600)
    add_peer_argument(parser)
    parser.add_argument("--timed", type=int, default=40, help="how many of the images the speed is taken on")


def run(args):
    examples = read_examples(args)
    timed = spread(examples, args.timed)
    cascades = {name: cascadekit.load(name) for name in args.models}
    times, boxes = take_turns(cascades, timed, args.peer)
    totals, stages = {name: {"ms": time} for name, time in times.items()}, {}
    if PEER in times:
        for row in totals.values():
            row["speed ratio"] = times[PEER] / row["ms"]
        totals[PEER] |= recall(cascadekit.evaluate_proposals(boxes, timed))
    for name, cascade in cascades.items():
        evaluation = cascadekit.evaluate(cascade, examples)
        totals[name] |= recall(evaluation)
        stages[name] = {stage: 1000 * seconds for stage, seconds in evaluation.seconds.items()}
        print_table(f"{name}, {len(examples)} images", {stage: {"ms": time} for stage, time in stages[name].items()})
    print_table(f"time and the peer on {len(timed)} images, recall on {len(examples)}", totals)
    return {"images": len(examples), "timed images": len(timed), "totals": totals, "stages": stages}


def take_turns(cascades, examples, python):
    """Return each method's mean milliseconds, and the peer's boxes.

    A shared machine's speed changes by half within seconds, so the methods take turns on every image. Their order
    rotates, as the first after the peer runs slower.
    """
    times, boxes, earlier = defaultdict(list), {}, examples[-1].image()
    with nullcontext() if python == "none" else started_peer(python) as peer:
        if peer:
            peer("selective search", earlier)
        turns = deque(cascades.items())
        for example in examples:
            image = example.image()
            if peer:
                elapsed, rects = peer("selective search", image)
                times[PEER].append(elapsed)
                boxes[example.id] = np.hstack([rects[:, :2], rects[:, :2] + rects[:, 2:]])
            for name, cascade in turns:
                times[name].append(milliseconds(cascade.propose, [image], warm_up=earlier))
            turns.rotate()
            earlier = image
    return {name: float(np.mean(own)) for name, own in times.items()}, boxes


def recall(evaluation):
    return {f"ar@{count}": evaluation.average_recall(count) for count in (100, 1000)}
