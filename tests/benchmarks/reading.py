"""The time and the peak memory of reading each kind of image file."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import skimage.data
import tifffile
from PIL import Image

from tests.benchmarks._measuring import print_table
from tests.pictures import ORIENTATION

# In a process of its own. Linux's VmHWM, unlike ru_maxrss, does not start at the parent's peak.
READ = """
import re, sys, time, cv2
from cascadekit.images import read_image
cv2.setNumThreads(1)
start = time.process_time()
read_image(sys.argv[1])
print(time.process_time() - start, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def with_pillow(path, pixels, orientation=1):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    Image.fromarray(pixels).save(path, exif=exif, compress_level=1, speed=10, method=0)


def with_alpha(pixels):
    return np.dstack([pixels, pixels[..., 0] | 128])


def thermal(pixels):
    return pixels * np.uint16(4) + 51200


WRITERS = {
    "plain.jpg": with_pillow,
    "turned.jpg": partial(with_pillow, orientation=6),
    "plain.png": with_pillow,
    "alpha.png": lambda path, pixels: with_pillow(path, with_alpha(pixels)),
    "grey16.png": lambda path, pixels: with_pillow(path, thermal(pixels[..., 0])),
    "colour16.png": lambda path, pixels: cv2.imwrite(str(path), thermal(pixels)),
    "plain.tif": tifffile.imwrite,
    "lzw.tif": partial(tifffile.imwrite, compression="lzw", tile=(512, 512)),
    "planar.tif": lambda path, pixels: tifffile.imwrite(
        path, pixels.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    ),
    "colour16.tif": lambda path, pixels: tifffile.imwrite(path, thermal(pixels)),
    "planar16.tif": lambda path, pixels: tifffile.imwrite(
        path, thermal(pixels).transpose(2, 0, 1), photometric="rgb", planarconfig="separate", tile=(512, 512)
    ),
    "float.tif": lambda path, pixels: tifffile.imwrite(path, pixels[..., 0] * np.float32(0.04) + 290),
    "plain.webp": with_pillow,
    "plain.avif": with_pillow,
}


def add_arguments(parser):
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"of {', '.join(WRITERS)} (default: all)")
    parser.add_argument("--megapixels", type=float, default=12, help="WebP and AVIF stop before 200 (default: 12)")


def run(args):
    width = int((args.megapixels * 1e6 * 4 / 3) ** 0.5)
    photograph, figures = skimage.data.coffee(), {}
    pixels = cv2.copyMakeBorder(photograph, 0, width * 3 // 4, 0, width, cv2.BORDER_WRAP)[: width * 3 // 4, :width]
    with TemporaryDirectory() as folder:
        for kind in args.kinds or WRITERS:
            WRITERS[kind](path := Path(folder, kind), pixels)
            seconds, peak = subprocess.check_output([sys.executable, "-c", READ, path]).split()
            figures[kind] = {
                "CPU s": float(seconds),
                "peak MB": int(peak) * 1.024e-3,
                "file MB": path.stat().st_size / 1e6,
            }
            path.unlink()
    print_table(f"{args.megapixels:g} megapixels", figures)
    return figures
