"""Recall on changed copies of the images and in mosaics and strips, and how steady the best boxes are."""

from time import process_time

import cv2
import numpy as np

import cascadekit
from cascadekit.boxes import best_matches
from cascadekit.evaluation import average_recall
from tests.benchmarks._measuring import add_data_arguments, print_table, read_examples

CHANGES = {
    "as they are": lambda pixels, boxes: (pixels, boxes),
    "dark": lambda pixels, boxes: (pixels // 8, boxes),
    "hazy": lambda pixels, boxes: (pixels // 4 + 150, boxes),
    "grey": lambda pixels, boxes: (cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), boxes),
    "turned": lambda pixels, boxes: (
        np.rot90(pixels),
        boxes[:, [1, 2, 3, 0]] * (1, -1, 1, -1) + (0, pixels.shape[1]) * 2,
    ),
}
CELL = 500, 375


def add_arguments(parser):
    parser.add_argument("models", nargs="*", default=["default"], metavar="MODEL", help="names or files")
    add_data_arguments(parser, images=600)


def run(args):
    pictures, figures = [(example.image(), example.boxes) for example in read_examples(args)], {}
    for name in args.models:
        cascade = cascadekit.load(name)
        rows = {what: recalls(cascade, [change(*picture) for picture in pictures]) for what, change in CHANGES.items()}
        rows["shifted by 2 px"] = {"of 100 kept": kept(cascade, pictures, shifted, 200)}
        rows["one bit flipped"] = {"of 100 kept": kept(cascade, pictures, bit_flipped, 100)}
        rows["mosaic of 64"] = joined(cascade, pictures, 8, 8, min_size=16)
        rows["strip of 12"] = joined(cascade, pictures, 12, 1)
        print_table(name, figures.setdefault(name, rows))
    return figures


def recalls(cascade, pictures):
    found = [(boxes, cascade.propose(pixels).boxes) for pixels, boxes in pictures]
    return {
        f"ar@{count}": average_recall(np.concatenate([best_matches(boxes, own[:count])[0] for boxes, own in found]))
        for count in (100, 1000)
    }


def shifted(pixels):
    return np.pad(pixels, ((2, 0), (2, 0), (0, 0)), "edge")[:-2, :-2], 2


def bit_flipped(pixels):
    pixels = pixels.copy()
    pixels[len(pixels) // 2, pixels.shape[1] // 2, 0] ^= 1
    return pixels, 0


def kept(cascade, pictures, change, among):
    """Return how many of the best 100 boxes have a match at IoU 0.7 after a change, on average."""
    counts = []
    for pixels, _ in pictures:
        changed, shift = change(pixels)
        before, after = cascade.propose(pixels, 100).boxes, cascade.propose(changed, among).boxes - shift
        counts.append((best_matches(before, after)[0] >= 0.7).sum())
    return float(np.mean(counts))


def joined(cascade, pictures, columns, rows, min_size=None):
    """Return the AR with 100 boxes for each picture, and the time, as multiples of those of the pictures alone."""
    cells = [
        (cv2.resize(pixels, CELL), boxes * np.tile(np.divide(CELL, pixels.shape[1::-1]), 2))
        for pixels, boxes in pictures[: columns * rows]
    ]
    whole = np.vstack([np.hstack([cell for cell, _ in cells[row * columns :][:columns]]) for row in range(rows)])
    truth = [boxes + np.tile(np.multiply(divmod(n, columns)[::-1], CELL), 2) for n, (_, boxes) in enumerate(cells)]
    start = process_time()
    alone = recalls(cascade, cells)["ar@100"]
    between = process_time()
    found = cascade.propose(whole, 100 * len(cells), min_size=min_size).boxes
    times = (process_time() - between) / (between - start)
    return {"× AR alone": average_recall(best_matches(np.concatenate(truth), found)[0]) / alone, "× time": times}
