"""Whole runs: start-up, time beyond decoding and the model, tiles, streams, workers, memory and 200 megapixels."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import av
import numpy as np
import skimage.data
from PIL import Image

from tests.benchmarks.files import seconds

# A child's peak memory counts its parent's at the time of the fork, so a small process starts each command.
LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""
PARTS = ("start", "overhead", "tiles", "stream", "workers", "memory", "huge")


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
                print(f"{what:80}{value:10.2f}", flush=True)
    return figures


def start(folder, args):
    yield "--help, s", min(process("--help") for _ in range(3))[0]
    yield "find --help, s", min(process("find", "--help") for _ in range(3))[0]
    small, large = (("propose", folder / f"{side}.jpg", "--model", args.model) for side in (500, 4000))
    process(*small)  # fills the caches
    yield "first run, with no kernels cached, s", process(*small, NUMBA_CACHE_DIR=str(folder / "kernels"))[0]
    small, large = np.median([(process(*small), process(*large)) for _ in range(7)], axis=0)
    yield from [("500 px, s", small[0]), ("12 MP, s", large[0])]
    yield from [("12 MP over 500 px", large[0] / small[0]), ("12 MP, peak MB", large[1])]
    found = ("find", folder / "500.jpg", "--model", args.model, "--out", folder / "one.csv", "--overwrite")
    yield "find on 500 px, to a file, s", np.median([process(*found)[0] for _ in range(3)])


def overhead(folder, args):
    from cascadekit import load
    from cascadekit.runs import find_files, job, propose_files, search, worker

    cascade, count, needed = load(args.model), min(args.images, 300), []

    def timed(function):
        def call(*arguments, **options):
            began = time.process_time()
            try:
                return function(*arguments, **options)
            finally:
                needed.append(time.process_time() - began)

        return call

    def frames(path, whole=job.frames_of):
        step = timed(partial(next, whole(path), None))
        yield from (replace(frame, pixels=timed(frame.pixels)) for frame in iter(step, None))

    sources = {"a folder": copies(folder, 500, count), "a 720p video": video(folder, count)}
    runs = [(propose_files, "proposals"), (propose_files, "json"), (find_files, "json")]
    with (
        patch.object(search.Search, "__call__", timed(search.Search.__call__)),
        patch.object(worker, "read_with_header", timed(worker.read_with_header)),
        patch.object(job, "frames_of", frames),
    ):
        find_files(cascade, folder / "500.jpg", folder / "first.proposals")
        for number, ((name, source), (function, suffix)) in enumerate(product(sources.items(), runs)):
            needed.clear()
            total = seconds(function, cascade, source, folder / f"overhead{number}.{suffix}")
            what = f"{function.__name__} on {name} to .{suffix}"
            yield f"{what}, CPU ms an image", 1000 * total / count
            yield f"{what}, % beyond decoding and the model", 100 * (total / sum(needed) - 1)
    drawn = seconds(find_files, cascade, sources["a 720p video"], folder / "drawn.csv", draw=folder / "drawn")
    yield "find_files on that video with a drawn video, CPU ms a frame", 1000 * drawn / count


def tiles(folder, args):
    from cascadekit import load

    cascade, photo = load(args.model), np.asarray(Image.open(folder / "500.jpg"))
    cascade.find(photo, min_size=8)
    for side, min_size in [(2, 32), (8, 32), (8, 16)]:
        mosaic = np.tile(photo, (side, side, 1))
        what = f"find with min_size={min_size} on {mosaic.size / 3e6:.1f} MP, CPU s"
        yield what, seconds(cascade.find, mosaic, min_size=min_size)


def stream(folder, args):
    from cascadekit import load

    cascade, frames = load(args.model), [np.asarray(Image.open(folder / "500.jpg"))] * min(args.images, 200)
    cascade.propose(frames[0])
    ways = {"propose in a loop": map(cascade.propose, frames)}
    ways |= {f"propose_many with jobs={jobs}": cascade.propose_many(frames, jobs=jobs) for jobs in (1, 2)}
    for name, results in ways.items():
        began = time.perf_counter()
        yield f"{name}, images a second", len(list(results)) / (time.perf_counter() - began)


def huge(folder, args):
    Image.open(folder / "500.jpg").resize((16_000, 12_500), Image.Resampling.NEAREST).save(folder / "huge.jpg")
    pictures = ("--draw", folder / "huge", "--crops", folder / "huge", "--out", folder / "huge.csv")
    figures = process("find", folder / "huge.jpg", "--model", args.model, "--min-size", 200, *pictures)
    yield from [("200 MP with min_size=200, a drawing and crops, s", figures[0]), ("    peak MB", figures[1])]


def video(folder, count):
    scene = np.asarray(Image.open(folder / "4000.jpg"))
    with av.open(path := folder / "video.mp4", "w") as container:
        track = container.add_stream("h264", 25, width=1280, height=720, options={"preset": "veryfast"})
        for number in range(count):
            view = np.ascontiguousarray(scene[1000:1720, 4 * number : 4 * number + 1280])
            container.mux(track.encode(av.VideoFrame.from_ndarray(view, "rgb24")))
        container.mux(track.encode())
    return path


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
