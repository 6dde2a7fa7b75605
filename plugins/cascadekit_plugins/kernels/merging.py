"""Merges neighbouring regions, the most alike first, until one is left, and measures every region on the way."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascadekit import Floats, kernel
from cascadekit_plugins.kernels.lanes import filled, lesser, load, store, total

BINS = 16
WIDTH = 4 * BINS

_Ints = NDArray[np.int32]


class RegionGraph(NamedTuple):
    """Regions, in the pixels of their own image, and the pairs that touch.

    Attributes:
        size: That image's width and height.
        boxes: (R, 4) bounding boxes.
        areas: (R,) pixel counts.
        histograms: (R, 4 × BINS) shares of those, by three colour channels and by contour strength.
        pairs: (B, 2) neighbours, each pair once.
        borders: (B, 2) length and summed contour strength of the border between them.
    """

    size: tuple[int, int]
    boxes: Floats
    areas: Floats
    histograms: Floats
    pairs: NDArray[np.int32]
    borders: Floats


class Tree(NamedTuple):
    """Every region of a hierarchy: the R given ones, then the R − 1 merged ones.

    Attributes:
        boxes: Bounding boxes.
        areas: Pixel counts.
        outlines: Length and summed contour strength of each region's border with others.
        parents: The region that each was merged into; the last is its own.
    """

    boxes: Floats
    areas: Floats
    outlines: Floats
    parents: _Ints


class _Borders(NamedTuple):
    """A linked list of borders for each region. Entries 2i and 2i + 1 are the two sides of pair i."""

    first: _Ints
    last: _Ints
    following: _Ints
    neighbours: _Ints
    sums: Floats
    owners: _Ints  # leads from a region to the one that now contains it
    entry_for: _Ints  # scratch space of `_tidy`


def merge_regions(graph: RegionGraph, weights: Sequence[float]) -> Tree:
    """Build a hierarchy. `weights` are the costs of a contour between, unlike colours, size and an empty box."""
    count, nodes = len(graph.boxes), 2 * len(graph.boxes) - 1
    # The repeats only make room for the merged regions.
    boxes, areas, histograms = (np.concatenate([own, own[1:]]) for own in (graph.boxes, graph.areas, graph.histograms))
    tree = Tree(boxes, areas, np.zeros((nodes, 2), np.float32), np.arange(nodes, dtype=np.int32))
    first, last, entry_for = np.full((3, nodes), -1, np.int32)
    following, neighbours = np.full(graph.pairs.size, -1, np.int32), graph.pairs.flatten()
    borders = _Borders(first, last, following, neighbours, graph.borders.repeat(2, 0), tree.parents.copy(), entry_for)
    _merge(tree, histograms, borders, count, np.array(weights, np.float32), np.float32(graph.size[0] * graph.size[1]))
    return tree


@kernel
def _merge(tree: Tree, histograms: Floats, borders: _Borders, count: int, weights: Floats, whole: np.float32) -> None:
    for entry in range(len(borders.neighbours)):
        _append(borders, borders.neighbours[entry ^ 1], entry, entry)
    # The queue holds each region's cheapest merge. A partner may since have gone, and then the region looks again.
    queue = [(0.0, 0, 0)][:0]
    merged, waiting = count, 0
    while merged < len(tree.areas):
        if waiting < merged:
            region, waiting = waiting, waiting + 1
        else:
            _, region, partner = heapq.heappop(queue)
            if tree.parents[region] != region:
                continue
            if tree.parents[partner] == partner:
                _join(tree, histograms, borders, region, partner, merged)
                merged += 1
                continue
        _tidy(tree, borders, region)
        cost, partner = _cheapest(tree, histograms, borders, region, weights, whole)
        heapq.heappush(queue, (cost, region, partner))


@kernel
def _append(borders: _Borders, region: int, first: int, last: int) -> None:
    if borders.first[region] < 0:
        borders.first[region] = first
    else:
        borders.following[borders.last[region]] = first
    borders.last[region] = last


@kernel
def _join(tree: Tree, histograms: Floats, borders: _Borders, a: int, b: int, merged: int) -> None:
    for part in (a, b):
        tree.parents[part] = borders.owners[part] = merged
        _append(borders, merged, int(borders.first[part]), int(borders.last[part]))
    tree.areas[merged] = tree.areas[a] + tree.areas[b]
    for side in range(2):
        tree.boxes[merged, side] = min(tree.boxes[a, side], tree.boxes[b, side])
        tree.boxes[merged, side + 2] = max(tree.boxes[a, side + 2], tree.boxes[b, side + 2])
    share = filled(tree.areas[b] / tree.areas[merged], BINS)
    for start in range(0, WIDTH, BINS):
        own, other = load(histograms, a * WIDTH + start, BINS), load(histograms, b * WIDTH + start, BINS)
        store(histograms, merged * WIDTH + start, own + share * (other - own))


@kernel
def _tidy(tree: Tree, borders: _Borders, region: int) -> None:
    """Leave one entry for each present neighbour in a region's list, and total its outline."""
    owners, sums = borders.owners, borders.sums
    entry, kept, length, strength = borders.first[region], -1, np.float32(0), np.float32(0)
    while entry >= 0:
        other = borders.neighbours[entry]
        while owners[other] != other:
            owners[other] = owners[owners[other]]
            other = owners[other]
        if other != region:
            length, strength = length + sums[entry, 0], strength + sums[entry, 1]
            same = borders.entry_for[other]
            if same >= 0:
                sums[same, 0] += sums[entry, 0]
                sums[same, 1] += sums[entry, 1]
            else:
                borders.neighbours[entry], borders.entry_for[other] = other, entry
                if kept < 0:
                    borders.first[region] = entry
                else:
                    borders.following[kept] = entry
                kept = entry
        entry = borders.following[entry]
    borders.following[kept], borders.last[region] = -1, kept
    tree.outlines[region, 0], tree.outlines[region, 1] = length, strength
    entry = borders.first[region]
    while entry >= 0:
        borders.entry_for[borders.neighbours[entry]] = -1
        entry = borders.following[entry]


@kernel
def _cheapest(
    tree: Tree, histograms: Floats, borders: _Borders, region: int, weights: Floats, whole: np.float32
) -> tuple[float, int]:
    boxes, areas, own = tree.boxes, tree.areas, load(histograms, region * WIDTH, WIDTH)
    lowest, partner, entry = np.inf, 0, borders.first[region]
    while entry >= 0:
        other = borders.neighbours[entry]
        shared = total(lesser(own, load(histograms, other * WIDTH, WIDTH)))
        width = max(boxes[region, 2], boxes[other, 2]) - min(boxes[region, 0], boxes[other, 0])
        height = max(boxes[region, 3], boxes[other, 3]) - min(boxes[region, 1], boxes[other, 1])
        area = areas[region] + areas[other]
        cost = (
            weights[0] * borders.sums[entry, 1] / borders.sums[entry, 0]
            + weights[1] * (np.float32(1) - shared * np.float32(0.25))
            + weights[2] * np.sqrt(area / whole)
            + weights[3] * np.sqrt((width * height - area) / whole)
        )
        if cost < lowest:
            lowest, partner = cost, other
        entry = borders.following[entry]
    return lowest, partner
