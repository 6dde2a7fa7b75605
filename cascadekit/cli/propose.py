"""Rank many boxes that may hold an object, for a detector or another later stage.

With --out, the same command resumes an interrupted run.
"""

import argparse

from cascadekit.cli import options, run_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--top", type=options.positive, default=1000, metavar="N", help="boxes an image (default: 1000)"
    )
    output = run_options.add_arguments(parser)
    output.add_argument("--draw-top", type=options.positive, default=10, metavar="N", help="boxes drawn (default: 10)")


def run(args: argparse.Namespace) -> int:
    from cascadekit.runs import propose_files

    return run_options.run(propose_files, args, top=args.top, draw_top=args.draw_top)
