"""Find the distinct objects in images, each with a confidence from 0 to 1.

With --out, the same command resumes an interrupted run.
"""

import argparse

from cascadekit.cli import run_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--confidence", type=float, metavar="P", help="the lowest to keep; 0 keeps all (default: the model's own cut)"
    )
    run_options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from cascadekit.runs import find_files

    return run_options.run(find_files, args, confidence=args.confidence)
