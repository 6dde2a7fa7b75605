import numpy as np
import pytest

from cascadekit import Scene
from cascadekit.boxes import overlaps
from cascadekit_plugins.analyses.regions import BINS, MOST_REGIONS, Regions
from cascadekit_plugins.kernels.merging import merge_regions
from cascadekit_plugins.sources.grouping import Grouping


def slow_merges(graph, weights):
    """Return the boxes and outlines of the merged regions, trying every pair at every step."""
    whole = graph.size[0] * graph.size[1]
    owner, boxes, histograms = (
        np.arange(len(graph.boxes)),
        list(graph.boxes),
        list(graph.histograms * graph.areas[:, None]),
    )
    outlines = []

    def union(a, b):
        return np.concatenate([np.minimum(boxes[a][:2], boxes[b][:2]), np.maximum(boxes[a][2:], boxes[b][2:])])

    def cost(pair):
        length, strength = graph.borders[(np.sort(owner[graph.pairs]) == pair).all(axis=1)].sum(axis=0)
        sizes = [histograms[region][:BINS].sum() for region in pair]
        alike = np.minimum(histograms[pair[0]] / sizes[0], histograms[pair[1]] / sizes[1]).sum() / 4
        empty = np.prod(union(*pair)[2:] - union(*pair)[:2]) - sum(sizes)
        return np.dot(weights, [strength / length, 1 - alike, (sum(sizes) / whole) ** 0.5, (empty / whole) ** 0.5])

    while pairs := {tuple(sorted(pair)) for pair in owner[graph.pairs] if pair[0] != pair[1]}:
        a, b = min(pairs, key=cost)
        owner[np.isin(owner, (a, b))] = len(boxes)
        outlines.append(graph.borders[(owner[graph.pairs] == len(boxes)).sum(axis=1) == 1].sum(axis=0))
        boxes.append(union(a, b))
        histograms.append(histograms[a] + histograms[b])
    return np.array(boxes), np.array(outlines)


@pytest.mark.parametrize("weights", [(2, 1, 1, 1), (2, 0, 0, 1), (0, 1, 1, 0)])
def test_the_cheapest_pair_is_merged_first(photo, weights):
    graph = Regions(side=64, k=40).compute(Scene(photo))
    assert len(graph.boxes) > 15
    tree = merge_regions(graph, weights)
    boxes, outlines = slow_merges(graph, weights)
    np.testing.assert_array_equal(tree.boxes, boxes)
    np.testing.assert_allclose(tree.outlines[len(graph.boxes) :], outlines, rtol=1e-4)


def test_an_object_of_two_colours_gets_its_own_box():
    image = np.full((200, 300, 3), 230, np.uint8)
    image[50:100, 60:140], image[100:150, 60:140] = (150, 20, 20), (20, 20, 150)
    windows = Grouping().generate(Scene(image))
    table = overlaps([[60, 50, 140, 150], [60, 50, 140, 100]], windows.boxes)
    assert table.max(axis=1).min() > 0.9
    assert len(np.unique(windows.boxes, axis=0)) == len(windows)
    assert windows.columns["fill"][table[1].argmax()] > 0.9


def test_a_flat_image_is_one_region():
    assert Grouping().generate(Scene(np.zeros((30, 40, 3), np.uint8))).boxes.tolist() == [[0, 0, 40, 30]]


def test_the_number_of_regions_is_bounded():
    noise = np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8)
    assert 100 < len(Regions(side=400, k=1, min_size=1).compute(Scene(noise)).boxes) <= 2 * MOST_REGIONS
