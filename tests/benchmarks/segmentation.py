"""The segmentation beside scikit-image's, which links eight neighbours, and OpenCV's, which links four."""

from functools import partial

import skimage.segmentation

from cascadekit_plugins.kernels.segmentation import felzenszwalb
from tests.benchmarks._measuring import add_data_arguments, milliseconds, print_table, read_examples
from tests.benchmarks._peer import add_peer_argument, started_peer

SETTINGS = {"coarse": (450, 350, 0.9), "fine": (50, 20, 0.8)}


def add_arguments(parser):
    add_data_arguments(parser, images=30)
    add_peer_argument(parser)


def run(args):
    images, rows = [example.image() for example in read_examples(args)], {}
    for name, (k, min_size, sigma) in SETTINGS.items():
        ours = partial(felzenszwalb, k=k, min_size=min_size, sigma=sigma)
        theirs = partial(skimage.segmentation.felzenszwalb, scale=k, min_size=min_size, sigma=sigma)
        rows[f"scikit-image, {name}"] = compared(milliseconds(theirs, images), milliseconds(ours, images))
        if args.peer != "none":
            with started_peer(args.peer) as peer:
                times = [peer("segmentation", image, k, min_size, sigma)[0] for image in [images[0], *images]]
            opencv = sum(times[1:]) / len(images)
            rows[f"OpenCV, {name}"] = compared(opencv, milliseconds(partial(ours, diagonal=False), images))
    print_table(f"{len(images)} images", rows)
    return rows


def compared(theirs, ours):
    return {"their ms": theirs, "our ms": ours, "speed ratio": theirs / ours}
