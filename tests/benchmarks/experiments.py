"""Training, and an experiment with an empty and with a full cache, on voc2007 through the command line."""

import io
import os
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import cascadekit
from cascadekit.assembly.identity import identify
from cascadekit.cli import main


def add_arguments(parser):
    parser.add_argument("--images", type=int, default=15, help="so many, then ten times as many (default: 15)")


def run(args):
    if not os.environ.get("CASCADEKIT_DATA"):
        raise SystemExit("point CASCADEKIT_DATA at a folder that holds voc2007")
    measure(2)  # compiles the kernels and imports the libraries
    few, many = measure(args.images), measure(10 * args.images)
    print(f"{'seconds of CPU time, cascade=paper':38}{args.images:>8} images{10 * args.images:>8} images   ratio")
    for step in few:
        print(f"{step:38}{few[step]:15.2f}{many[step]:15.2f}{many[step] / few[step]:8.1f}")
    model, start = cascadekit.load(), process_time()
    identify(model)
    print(f"identifying the default model takes {1000 * (seconds := process_time() - start):.0f} ms")
    return {args.images: few, 10 * args.images: many, "identify": seconds}


def measure(images):
    """Return the seconds of each command, with so many images to fit on and as many to test on."""
    with TemporaryDirectory() as folder:
        dataset, subset = Path(os.environ["CASCADEKIT_DATA"], "voc2007"), f"train.images={images}"
        experiment = ["experiment", subset, f"test.images={images}", "--cache", Path(folder, "cache")]
        commands = {
            "train": ["train", dataset, "--split", "train", "cascade=paper", subset],
            "experiment, empty cache": experiment,
            "experiment, another ranker": [*experiment, "ranker=rr"],
            "experiment, without its report": [*experiment, "ranker=srb", "report=false"],
        }
        return {step: timed([*command, "--out", Path(folder, step)]) for step, command in commands.items()}


def timed(command):
    start, output = process_time(), io.StringIO()
    with redirect_stdout(output), redirect_stderr(output):
        status = main(list(map(str, command)))
    if status:
        raise SystemExit(output.getvalue())
    return process_time() - start
