"""Each feature against a slow transcription of its formula."""

import math
from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from cascadekit import Scene, Windows
from cascadekit_plugins.analyses.oriented_edges import canny_edges, oriented_edge_maps
from cascadekit_plugins.analyses.superpixels import Superpixels
from cascadekit_plugins.features.boundary_edges import DIRECTIONS, BoundaryEdges
from cascadekit_plugins.features.boundary_integral import BoundaryIntegral
from cascadekit_plugins.features.straddling import Straddling
from cascadekit_plugins.features.symmetry import WindowSymmetry

FINE = Superpixels(k=60, min_size=60)


@pytest.fixture(scope="module")
def scene(photo):
    return Scene(photo[::3, ::3].copy())


@pytest.fixture(scope="module")
def boxes(scene):
    rng, size = np.random.default_rng(0), [scene.width, scene.height]
    corners = np.sort(rng.integers(0, size, (60, 2, 2)), axis=1).reshape(-1, 4) + np.array([0, 0, 1, 1])
    return np.vstack([corners, [[0, 0, *size], [7, 9, 8, 10], [20, 20, 25, 60], [20, 20, 60, 23]]])


def values(feature, scene, boxes):
    return feature.compute(scene, Windows(boxes.astype(np.float32)))


def cells(maps, box, n):
    xs, ys = ([a + math.ceil(j * (b - a) / n - 0.5) for j in range(n + 1)] for a, b in (box[0::2], box[1::2]))
    sums = [maps[ys[i] : ys[i + 1], xs[j] : xs[j + 1]].sum((0, 1), float) for i, j in product(range(n), repeat=2)]
    return np.reshape(sums, (n, n, 4)) * (min(box[2:] - box[:2]) >= n)


def test_straddling(scene, boxes):
    labels = scene.get(FINE).labels
    sizes = np.bincount(labels.ravel())
    assert len(sizes) > 32  # several groups of lanes
    inside = [np.bincount(labels[y1:y2, x1:x2].ravel(), minlength=len(sizes)) for x1, y1, x2, y2 in boxes]
    expected = [1 - np.minimum(counts, sizes - counts).sum() / counts.sum() for counts in inside]
    np.testing.assert_allclose(values(Straddling(FINE), scene, boxes), expected, atol=1e-6)


def test_boundary_integral(scene, boxes):
    outlines = np.zeros((scene.height, scene.width))
    for rows, columns in ndimage.find_objects(scene.get(Superpixels()).labels + 1):
        outlines[[rows.start, rows.stop - 1], columns] = outlines[rows, [columns.start, columns.stop - 1]] = 1
    b = ndimage.gaussian_filter(ndimage.maximum_filter(outlines, 5), 3, mode="constant", radius=6)
    raw = [b[[y1, y2 - 1], x1 + 1 : x2].sum() + b[y1 + 1 : y2, [x1, x2 - 1]].sum() for x1, y1, x2, y2 in boxes]
    np.testing.assert_allclose(values(BoundaryIntegral(normalise=False), scene, boxes), raw, atol=1e-3)
    perimeter = 2 * (scene.width + scene.height)
    np.testing.assert_allclose(values(BoundaryIntegral(), scene, boxes) * perimeter, raw, atol=1e-3)


def test_edge_maps(scene):
    def filtered(image, along_x, along_y):
        return ndimage.correlate(image, np.outer(along_y, along_x), mode="constant")

    g1, slope = [0.05399, 0.24197, 0.39894, 0.24197, 0.05399], [-0.10798, -0.24197, 0, 0.24197, 0.10798]
    g15 = [0.03599, 0.10934, 0.21297, 0.26596, 0.21297, 0.10934, 0.03599]
    gradient = []
    for taps in ((slope, g1), (g1, slope)):
        slopes = np.array([filtered(scene.image[..., channel] / 255, *taps) for channel in range(3)])
        gradient.append(np.pad(np.choose(abs(slopes).argmax(axis=0), slopes)[5:-5, 5:-5], 5))
    mask = filtered(1.0 * (canny_edges(scene.image) > 0) * (np.hypot(*gradient) > 0.02), g1, g1)
    angles = np.radians([0, 45, 90, 135])
    expected = [filtered(mask * abs(gradient[0] * np.cos(a) + gradient[1] * np.sin(a)), g15, g15) for a in angles]
    assert np.max(expected) > 0.01
    np.testing.assert_allclose(oriented_edge_maps(scene.image), np.dstack(expected), atol=1e-5)


def test_boundary_edges(scene, boxes):
    maps, weights = oriented_edge_maps(scene.image), np.ones((6, 6))
    weights[1:5, 1:5], weights[2:4, 2:4] = 0.5, 0
    expected = np.array(
        [
            (weights * np.choose(np.array(DIRECTIONS) // 45, np.moveaxis(cells(maps, box, 6), 2, 0))).sum()
            for box in boxes
        ]
    )
    np.testing.assert_allclose(values(BoundaryEdges(), scene, boxes), expected / expected.max(), atol=1e-4)


def test_window_symmetry(scene, boxes):
    maps, weights, expected = oriented_edge_maps(scene.image), np.ones((4, 4, 1)), []
    weights[1:3, 1:3] = 0.25
    for box in boxes:
        h = weights * cells(maps, box, 4)
        swapped = h[..., [0, 3, 2, 1]]
        expected.append(np.minimum(h, swapped[:, ::-1])[:, :2].sum() + np.minimum(h, swapped[::-1])[:2].sum())
    np.testing.assert_allclose(values(WindowSymmetry(), scene, boxes), expected / np.max(expected), atol=1e-4)


@pytest.mark.parametrize("feature", [BoundaryEdges(), WindowSymmetry()], ids=repr)
def test_truth_rows_stay_out_of_the_maximum(scene, feature):
    windows = Windows(np.float32([[10, 10, 40, 40], [5, 5, 140, 95]]), {"truth": np.float32([0, 1])})
    candidate, truth = feature.compute(scene, windows)
    assert candidate == 1 < truth
