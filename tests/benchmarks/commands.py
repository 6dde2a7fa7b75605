"""Whole processes: help, one photograph, 12 megapixels, two workers against one, and memory over many images."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import skimage.data
from PIL import Image

# A child's peak memory counts its parent's at the time of the fork, so a small process starts each command.
LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""
PARTS = ("start", "overhead", "workers", "memory")


def add_arguments(parser):
    parser.add_argument("--model", default="default")
    parser.add_argument("--images", type=int, default=1000, help="in a folder; ten times as many for memory")
    parser.add_argument("--part", choices=PARTS, action="append", help="only this part (repeatable)")


def run(args):
    figures = {}
    with TemporaryDirectory() as name:
        folder = Path(name)
        photo = Image.fromarray(skimage.data.coffee())
        for size in [(96, 72), (500, 375), (4000, 3000)]:
            photo.resize(size).save(folder / f"{size[0]}.jpg", quality=92)
        for part in args.part or PARTS:
            for what, value in globals()[part](folder, args):
                figures[what] = value
                print(f"{what:60}{value:10.2f}", flush=True)
    return figures


def start(folder, args):
    yield "--help, s", min(process("--help") for _ in range(3))[0]
    small, large = (("propose", folder / f"{side}.jpg", "--model", args.model) for side in (500, 4000))
    process(*small)  # fills the caches
    yield "first run, with no kernels cached, s", process(*small, NUMBA_CACHE_DIR=str(folder / "kernels"))[0]
    small, large = np.median([(process(*small), process(*large)) for _ in range(7)], axis=0)
    yield from [("500 px, s", small[0]), ("12 MP, s", large[0])]
    yield from [("12 MP over 500 px", large[0] / small[0]), ("12 MP, peak MB", large[1])]


def overhead(folder, args):
    from cascadekit import load, read_image
    from cascadekit.runs import propose_files

    cascade, pixels, count = load(args.model), read_image(folder / "500.jpg"), min(args.images, 300)
    images = copies(folder, 500, count)
    cascade.propose(pixels)
    propose, inside = cascade.propose, []

    def timed(*arguments, **options):
        began = time.process_time()
        proposals = propose(*arguments, **options)
        inside.append(time.process_time() - began)
        return proposals

    cascade.propose = timed
    propose_files(cascade, folder / "500.jpg", folder / "first.proposals")
    inside.clear()
    began = time.process_time()
    propose_files(cascade, images, folder / "overhead.proposals")
    outside = time.process_time() - began - sum(inside)
    yield "reading, scheduling and writing, CPU ms an image", 1000 * outside / count
    yield "the same, % of the model's time", 100 * outside / sum(inside)


def workers(folder, args):
    images, outputs = copies(folder, 500, args.images), [folder / f"{jobs}.proposals" for jobs in (1, 2)]
    one, two = (process("propose", images, "--model", args.model, "--out", o, "--jobs", o.stem)[0] for o in outputs)
    assert outputs[0].read_bytes() == outputs[1].read_bytes()
    yield from [("one worker, s", one), ("two workers, s", two), ("two workers against one", one / two)]


def memory(folder, args):
    for count in (args.images, 10 * args.images):
        out = folder / f"memory{count}.proposals"
        figures = process("propose", copies(folder, 96, count), "--model", args.model, "--out", out, "--jobs", 2)
        yield f"{count:,} thumbnails, peak MB of any process", figures[1]


def copies(folder, side, count):
    images = folder / f"{count} of {side}"
    if not images.exists():
        images.mkdir()
        for number in range(count):
            os.link(folder / f"{side}.jpg", images / f"{number}.jpg")
    return images


def process(*arguments, **environment):
    """Return a command's seconds and its peak memory in MB."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "cascadekit", *map(str, arguments)]
    return tuple(map(float, subprocess.check_output(command, env=os.environ | environment).split()))
