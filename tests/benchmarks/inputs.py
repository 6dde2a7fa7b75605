"""Each model's time by the image's size and content, and by `top`."""

from functools import partial

import cv2
import numpy as np

import cascadekit
from tests.benchmarks._measuring import add_data_arguments, milliseconds, print_table, read_examples

SIZES = {"thumbnail": (96, 72), "1080p": (1920, 1080), "12 megapixels": (4000, 3000)}
TOPS = (10, 100, 10_000)
ROUNDS = 5  # the cases take turns and each keeps its best round, since a machine drifts by more than they differ


def add_arguments(parser):
    parser.add_argument("models", nargs="*", default=["default"], metavar="MODEL", help="names or files")
    add_data_arguments(parser, images=10)


def run(args):
    photographs = [example.image() for example in read_examples(args)]
    cases = {"photographs": photographs}
    cases |= {name: [cv2.resize(image, size) for image in photographs] for name, size in SIZES.items()}
    cases |= {name: [image] * len(photographs) for name, image in patterns(500, 375).items()}
    figures = {}
    for name in args.models:
        propose = cascadekit.load(name).propose
        calls = {case: (propose, images) for case, images in cases.items()}
        calls |= {f"top={top}": (partial(propose, top=top), photographs) for top in TOPS}
        rounds = [[milliseconds(*call) for call in calls.values()] for _ in range(ROUNDS)]
        times = dict(zip(calls, np.min(rounds, axis=0).tolist(), strict=True))
        figures[name] = {
            case: {"ms": time, "× photographs": time / times["photographs"]} for case, time in times.items()
        }
        print_table(name, figures[name])
    return figures


def patterns(width, height):
    """Return images that give very few or very many regions and edges."""
    y, x = np.indices((height, width))
    masks = {
        "flat": x < 0,
        "fine texture": (x // 2 + y // 2) % 2,
        "checkerboard, 8 px": (x // 8 + y // 8) % 2,
        "checkerboard, 22 px": (x // 22 + y // 22) % 2,
        "spots": (x % 28 < 22) & (y % 28 < 22),
        "diagonal stripes": (x + y) // 8 % 2,
        "rings": np.hypot(x - width / 2, y - height / 2) // 6 % 2,
    }
    images = {name: np.dstack([mask * 255] * 3).astype(np.uint8) for name, mask in masks.items()}
    return {**images, "noise": np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)}
