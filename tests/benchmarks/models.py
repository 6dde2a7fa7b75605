"""Each model's recall and time per stage, and its speed against OpenCV's fast Selective Search."""

import cascadekit
from tests.benchmarks._measuring import add_data_arguments, milliseconds, print_table, read_examples, spread
from tests.benchmarks._peer import add_peer_argument, peer_milliseconds


def add_arguments(parser):
    parser.add_argument("models", nargs="*", default=["paper"], metavar="MODEL", help="names or files (default: paper)")
    add_data_arguments(parser, images=600)
    add_peer_argument(parser)
    parser.add_argument("--timed", type=int, default=40, help="how many of the images the speed is taken on")


def run(args):
    examples = read_examples(args)
    images = [example.image() for example in spread(examples, args.timed)]
    totals, stages = {}, {}
    if args.peer != "none":
        totals["Selective Search"] = {"ms": peer_milliseconds(args.peer, images, "selective search")}
    for name in args.models:
        cascade = cascadekit.load(name)
        evaluation = cascadekit.evaluate(cascade, examples)
        totals[name] = {"ms": milliseconds(cascade.propose, images)}
        if args.peer != "none":
            totals[name]["speed ratio"] = totals["Selective Search"]["ms"] / totals[name]["ms"]
        totals[name] |= {f"ar@{count}": evaluation.average_recall(count) for count in (100, 1000)}
        stages[name] = {stage: 1000 * seconds for stage, seconds in evaluation.seconds.items()}
        print_table(f"{name}, {len(examples)} images", {stage: {"ms": time} for stage, time in stages[name].items()})
    print_table(f"time on {len(images)} images, recall on {len(examples)}", totals)
    return {"images": len(examples), "timed images": len(images), "totals": totals, "stages": stages}
