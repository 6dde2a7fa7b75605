"""Small regions with their appearance and the borders between them: what grouping starts from."""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cascadekit import Component, Floats, Limits, Pixels, Scene, kernel
from cascadekit.images import resize
from cascadekit_plugins.kernels.merging import BINS, RegionGraph
from cascadekit_plugins.kernels.segmentation import Labels, PixelGraph, pixel_graph, segment

CHROMA_GAIN = 2.0  # a and b span far less of their range than lightness does
SMOOTHING = 0.8
MOST_REGIONS = 1500


class Channels(NamedTuple):
    """An image's colours, and how strong a contour is at each pixel, from 0 to 1."""

    colours: Pixels
    contours: Floats


@dataclass(frozen=True)
class ColourContours(Component):
    """Lab colours and contours of the scene, stretched to about `side` pixels squared."""

    side: Annotated[int, Limits(ge=16, le=1024)] = 280

    def compute(self, scene: Scene) -> Channels:
        scale = min(self.side / (scene.width * scene.height) ** 0.5, 2)
        size = max(1, round(scene.width * scale)), max(1, round(scene.height * scale))
        stretch = np.array([[1, 0, 0, 0], [0, CHROMA_GAIN, 0, 0], [0, 0, CHROMA_GAIN, 0]])
        stretch[1:, 3] = 128 * (1 - CHROMA_GAIN)
        lab = cv2.cvtColor(resize(scene.image, size), cv2.COLOR_RGB2Lab)
        colours = np.asarray(cv2.transform(lab, stretch), np.uint8)
        gradient = _gradient(np.asarray(cv2.copyMakeBorder(colours, 1, 1, 1, 1, cv2.BORDER_REPLICATE)))
        # An edge among many is texture, so each is measured against its surroundings.
        surroundings = np.asarray(cv2.blur(gradient, (15, 15))) + np.float32(12)
        return Channels(colours, np.asarray(cv2.dilate(gradient / (gradient + surroundings), np.ones((2, 2)))))


@dataclass(frozen=True)
class SortedEdges:
    """The pixel graph, which segmentations of one side and one colour space share."""

    side: int
    colours: str

    def compute(self, scene: Scene) -> PixelGraph:
        lab = scene.get(ColourContours(self.side)).colours
        image = lab if self.colours == "lab" else np.asarray(cv2.transform(lab, np.diag([0.2, 1, 1])))
        return pixel_graph(image, SMOOTHING, diagonal=False)


@dataclass(frozen=True)
class Regions(Component):
    """Segments the scene and measures the segments.

    Attributes:
        side: The scene is stretched to about this many pixels squared. More finds smaller objects.
        k: Raising it gives larger segments.
        min_size: The fewest pixels in a segment.
        colours: Segment by "lab", or by "chroma", which all but ignores lightness and so shadows.
    """

    side: Annotated[int, Limits(ge=16, le=1024)] = 280
    k: Annotated[float, Limits(gt=0)] = 60.0
    min_size: Annotated[int, Limits(ge=1)] = 30
    colours: Literal["lab", "chroma"] = "lab"

    def compute(self, scene: Scene) -> RegionGraph:
        colours, contours = scene.get(ColourContours(self.side))
        min_size = max(self.min_size, contours.size // (2 * MOST_REGIONS))
        labels, count = segment(scene.get(SortedEdges(self.side, self.colours)), self.k, min_size)
        boxes, counts = _measure(labels.view(np.uint32), count, colours, contours)
        areas = counts[:, :BINS].sum(axis=1, dtype=np.float32)
        histograms = counts.astype(np.float32) / areas[:, None]
        return RegionGraph(contours.shape[::-1], boxes, areas, histograms, *_borders(labels, count, contours))


@kernel
def _gradient(padded: Pixels) -> Floats:
    height, width = padded.shape[0] - 2, padded.shape[1] - 2
    rows, length = padded.reshape(height + 2, -1), 3 * width
    magnitude, squares = np.empty((height, width), np.float32), np.empty(length, np.float32)
    for y in range(height):
        left, right, above, below = rows[y + 1], rows[y + 1, 6:], rows[y, 3:], rows[y + 2, 3:]
        for at in range(length):  # all channels in one run, which vectorises
            across, down = np.float32(right[at]) - np.float32(left[at]), np.float32(below[at]) - np.float32(above[at])
            squares[at] = across * across + down * down
        for x in range(width):
            magnitude[y, x] = np.sqrt(squares[3 * x] + squares[3 * x + 1] + squares[3 * x + 2])
    return magnitude


@kernel
def _measure(
    labels: NDArray[np.uint32], count: int, colours: Pixels, contours: Floats
) -> tuple[Floats, NDArray[np.int32]]:
    """Return each region's box and histogram. numba does not test unsigned indices for wrapping round."""
    height, width = labels.shape
    boxes, histograms = np.zeros((count, 4), np.float32), np.zeros((count, 4 * BINS), np.int32)
    for region in range(count):
        boxes[region, 0], boxes[region, 1] = width, height
    for y in range(height):
        start = 0
        for x in range(width):
            region = labels[y, x]
            for channel in range(3):
                histograms[region, np.uint32(channel * BINS + colours[y, x, channel] * BINS // 256)] += 1
            histograms[region, np.uint32(3 * BINS + min(int(contours[y, x] * np.float32(BINS)), BINS - 1))] += 1
            if x + 1 == width or labels[y, x + 1] != region:
                boxes[region, 0], boxes[region, 1] = min(boxes[region, 0], start), min(boxes[region, 1], y)
                boxes[region, 2], boxes[region, 3] = max(boxes[region, 2], x + 1), y + 1
                start = x + 1
    return boxes, histograms


@kernel
def _borders(labels: Labels, count: int, contours: Floats) -> tuple[NDArray[np.int32], Floats]:
    height, width = labels.shape
    most = 3 * count  # a planar graph has no more edges
    pairs, borders = np.empty((most, 2), np.int32), np.zeros((most, 2), np.float32)
    # Each pair is chained to the later of its regions, which has few earlier neighbours.
    latest, earlier = np.full(count, -1, np.int32), np.empty(most, np.int32)
    found = 0
    for y in range(height):
        left, earlier_row = labels[y, 0], labels[max(y - 1, 0)]
        for x in range(width):
            here, above = labels[y, x], earlier_row[x]
            neighbours, left = (left, above), here
            if neighbours[0] == here and above == here:
                continue
            for there in neighbours:
                if there == here:
                    continue
                low, high = min(here, there), max(here, there)
                pair = latest[high]
                while pair >= 0 and pairs[pair, 0] != low:
                    pair = earlier[pair]
                if pair < 0:
                    pair, found = found, found + 1
                    pairs[pair, 0], pairs[pair, 1] = low, high
                    earlier[pair], latest[high] = latest[high], pair
                borders[pair, 0] += 1
                borders[pair, 1] += contours[y, x]
    return pairs[:found], borders[:found]
