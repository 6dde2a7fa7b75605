"""Felzenszwalb and Huttenlocher's graph segmentation (IJCV 2004).

Two shortcuts make it fast. Weights are rounded to 2**15 levels, so that a counting sort orders them. And an edge is
dropped when its 2×2 block of pixels has a lighter way round it, which leaves about a third of the edges. Such an
edge could only matter where the way round runs through a third segment.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from cascadekit import Floats, kernel

Labels = NDArray[np.int32]
_Levels = NDArray[np.uint16]
_Unsigned = NDArray[np.uint32]  # numba does not test unsigned indices for wrapping round

_LEVELS = 2**15
_ABSENT = 2**16 - 1


@dataclass(frozen=True, eq=False)
class PixelGraph:
    """The edges between neighbouring pixels, lightest first.

    Attributes:
        shape: The image's height and width.
        edges: For each, its weight's level << 32 | its first pixel << 2 | its direction.
        offsets: From an edge's first pixel to its second, by direction.
        step: A weight is this times the square of its level. Light edges, which most merges use, get the finest levels.
    """

    shape: tuple[int, int]
    edges: NDArray[np.int64]
    offsets: _Unsigned
    step: float


def felzenszwalb(image: np.ndarray, k: float, min_size: int, sigma: float, diagonal: bool = True) -> tuple[Labels, int]:
    """Return (H, W) labels, numbered from 0 in reading order, and their count.

    Args:
        image: (H, W, C) uint8 or float32 values, which are not rescaled.
        k: In the image's units. Raising it gives larger segments.
        min_size: Segments with fewer pixels are merged into a neighbour.
        sigma: Of the Gaussian that smooths the image first, in pixels.
        diagonal: Whether a pixel has eight neighbours or four.
    """
    return segment(pixel_graph(image, sigma, diagonal), k, min_size)


def pixel_graph(image: np.ndarray, sigma: float, diagonal: bool = True) -> PixelGraph:
    """Return an image's sorted graph, which can be segmented several times."""
    height, width, channels = image.shape
    span = 255.0 if image.dtype == np.uint8 else float(image.max() - image.min()) or 1.0
    step = span * math.sqrt(channels) / (_LEVELS - 2) ** 2
    offsets = [1, width, width + 1, width - 1][: 4 if diagonal else 2]
    levels = _edge_levels(_smoothed_planes(image, sigma), offsets, step)
    edges = _sorted_edges(_without_detours(levels, width)[: len(offsets)])
    return PixelGraph((height, width), edges, np.array(offsets, np.uint32), step)


def segment(graph: PixelGraph, k: float, min_size: int) -> tuple[Labels, int]:
    """Return the labels and their count, as `felzenszwalb` does."""
    size = graph.shape[0] * graph.shape[1]
    parents, sizes = np.arange(size, dtype=np.uint32), np.ones(size, np.uint32)
    limits = np.full(size, k / graph.step, np.float32)
    refused = np.empty(len(graph.edges), np.int64)
    count = _merge_similar(graph.edges, graph.offsets, np.float32(k / graph.step), parents, sizes, limits, refused)
    _merge_small(refused[:count], graph.offsets, min_size, parents, sizes)
    labels = np.empty(size, np.int32)
    count = _number_segments(parents, labels)
    return labels.reshape(graph.shape), count


def _smoothed_planes(image: np.ndarray, sigma: float) -> Floats:
    taps = cv2.getGaussianKernel(2 * math.ceil(4 * sigma) + 1, sigma, cv2.CV_32F)
    planes = np.empty((image.shape[2], *image.shape[:2]), np.float32)
    for plane, channel in zip(planes, cv2.split(image), strict=True):
        cv2.sepFilter2D(channel.astype(np.float32, copy=False), -1, taps, taps, plane, borderType=cv2.BORDER_REFLECT)
    return planes


def _edge_levels(planes: Floats, offsets: list[int], step: float) -> _Levels:
    """Return the weights of each pixel's edges to the right, down, down-right and down-left, as (4, H·W) levels."""
    channels, height, width = planes.shape
    levels = np.full((4, height, width), _ABSENT, np.uint16)
    for direction, offset in enumerate(offsets):
        _distances(planes.reshape(channels, -1), offset, np.float32(1 / step), levels[direction].reshape(-1))
    levels[0, :, -1] = levels[2, :, -1] = levels[3, :, 0] = _ABSENT  # these would wrap round the image
    return levels.reshape(4, -1)


def _without_detours(levels: _Levels, width: int) -> _Levels:
    """Return a copy in which the edges with a lighter way round are absent."""
    blocks = max(levels.shape[1] - width - 1, 0)

    def block_edges(of: _Levels) -> list[_Levels]:
        places = (0, 0), (0, width), (1, 0), (1, 1), (2, 0), (3, 1)
        return [of[direction, start : start + blocks] for direction, start in places]

    kept = levels.copy()
    top, bottom, left, right, falling, rising = block_edges(levels)
    # Each edge's two ways round by one other pixel, the edge between those two pixels, and whether it loses a tie.
    detours = (
        (left, rising, falling, right, bottom, 0),
        (left, falling, rising, right, top, 0),
        (top, rising, falling, bottom, right, 0),
        (top, falling, rising, bottom, left, 0),
        (top, right, left, bottom, rising, 1),
        (top, left, right, bottom, falling, 1),
    )
    for edge, detour in zip(block_edges(kept), detours, strict=True):
        _drop_heavier(edge, *detour)
    return kept


@kernel
def _distances(planes: Floats, offset: int, scale: np.float32, levels: _Levels) -> None:
    chunk = 2048  # the sums stay in the first cache while the channels pass
    squares = np.empty(chunk, np.float32)
    for start in range(0, len(levels) - offset, chunk):
        count = min(chunk, len(levels) - offset - start)
        for index in range(count):
            squares[index] = 0
        for channel in range(len(planes)):
            here, there = planes[channel, start:], planes[channel, start + offset :]
            for index in range(count):
                difference = here[index] - there[index]
                squares[index] += difference * difference
        out = levels[start:]
        for index in range(count):
            out[index] = np.int32(np.sqrt(np.sqrt(squares[index]) * scale)) & (_LEVELS - 1)


@kernel
def _drop_heavier(
    edges: _Levels, to_a: _Levels, from_a: _Levels, to_b: _Levels, from_b: _Levels, between: _Levels, tie: int
) -> None:
    for i in range(len(edges)):
        by_one = min(max(to_a[i], from_a[i]), max(to_b[i], from_b[i]))
        by_both = max(between[i], min(max(to_a[i], from_b[i]), max(to_b[i], from_a[i])))
        is_heavier = np.int32(edges[i] + tie) > np.int32(min(by_one, by_both))
        edges[i] |= np.uint16(_ABSENT * is_heavier)


@kernel
def _sorted_edges(levels: _Levels) -> NDArray[np.int64]:
    present = np.empty(levels.size + 1, np.int64)
    count = 0
    for direction in range(len(levels)):
        for pixel in range(levels.shape[1]):
            present[np.uint64(count)] = np.int64(levels[direction, pixel]) << 32 | pixel << 2 | direction
            count += levels[direction, pixel] != _ABSENT
    starts = np.empty(_LEVELS, np.uint32)
    for level in range(_LEVELS):
        starts[level] = 0
    for index in range(count):
        starts[np.uint32(present[index] >> 32)] += 1
    total = 0
    for level in range(_LEVELS):
        starts[level], total = total, total + starts[level]
    edges = np.empty(count, np.int64)
    for index in range(count):
        bucket = np.uint32(present[index] >> 32)
        edges[starts[bucket]] = present[index]
        starts[bucket] += 1
    return edges


@kernel
def _root(parents: _Unsigned, pixel: np.uint32) -> np.uint32:
    # Most paths are short, and three steps taken blindly cost less than a mispredicted branch.
    root: np.uint32 = parents[parents[parents[pixel]]]
    while parents[root] != root:
        parents[root] = parents[parents[root]]
        root = parents[root]
    parents[pixel] = root
    return root


@kernel
def _merge_similar(
    edges: NDArray[np.int64],
    offsets: _Unsigned,
    k: np.float32,
    parents: _Unsigned,
    sizes: _Unsigned,
    limits: Floats,
    refused: NDArray[np.int64],
) -> int:
    """Merge along each edge that is within both segments' limits. List the others, and return their count."""
    count = 0
    for edge in edges:
        pixel, level = np.uint32(np.uint32(edge) >> 2), np.float32(edge >> 32)
        a, b = _root(parents, pixel), _root(parents, np.uint32(pixel + offsets[edge & 3]))
        if a == b:
            continue
        if level * level <= min(limits[a], limits[b]):
            larger = a if sizes[a] >= sizes[b] else b
            size = sizes[a] + sizes[b]
            parents[a] = parents[b] = larger
            sizes[larger], limits[larger] = size, level * level + k / np.float32(size)
        else:
            refused[count] = edge
            count += 1
    return count


@kernel
def _merge_small(
    edges: NDArray[np.int64], offsets: _Unsigned, min_size: int, parents: _Unsigned, sizes: _Unsigned
) -> None:
    for edge in edges:
        pixel = np.uint32(np.uint32(edge) >> 2)
        a, b = _root(parents, pixel), _root(parents, np.uint32(pixel + offsets[edge & 3]))
        if a != b and min(sizes[a], sizes[b]) < min_size:
            larger = a if sizes[a] >= sizes[b] else b
            parents[a] = parents[b] = larger
            sizes[larger] = sizes[a] + sizes[b]


@kernel
def _number_segments(parents: _Unsigned, labels: Labels) -> int:
    for pixel in range(len(labels)):
        labels[pixel] = -1
    count = 0
    for pixel in range(len(labels)):
        root = _root(parents, np.uint32(pixel))
        if labels[root] < 0:
            labels[root] = count
            count += 1
        labels[pixel] = labels[root]
    return count
