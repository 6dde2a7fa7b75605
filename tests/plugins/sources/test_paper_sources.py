import json
from itertools import combinations, product

import numpy as np
import pytest

from cascadekit import Cascade, ConfigError, InputError, Layer, Scene
from cascadekit.boxes import best_matches
from cascadekit_plugins.analyses.superpixels import Superpixels
from cascadekit_plugins.sources.file import ProposalsFile
from cascadekit_plugins.sources.grid import Grid
from cascadekit_plugins.sources.prior import BINS, draw_windows, fit_tables
from cascadekit_plugins.sources.saliency import Saliency
from cascadekit_plugins.sources.superpixel_boxes import superpixel_boxes
from cascadekit_plugins.sources.uniform import Uniform


@pytest.mark.parametrize("largest", [1, 2, 3])
def test_superpixel_boxes_are_those_of_connected_groups(photo, largest):
    superpixels = Scene(photo[::4, ::4].copy()).get(Superpixels(k=150, min_size=150))
    labels, expected = superpixels.labels, set()
    touching = {*zip(labels[1:].flat, labels[:-1].flat, strict=True)}
    touching |= {*zip(labels[:, 1:].flat, labels[:, :-1].flat, strict=True)}
    for size in range(1, largest + 1):
        for group in combinations(range(labels.max() + 1), size):
            if sum((a, b) in touching or (b, a) in touching for a, b in combinations(group, 2)) >= size - 1:
                ys, xs = np.nonzero(np.isin(labels, group))
                expected.add((xs.min(), ys.min(), xs.max() + 1, ys.max() + 1))
    assert len(expected) > 8
    assert sorted(map(tuple, superpixel_boxes(superpixels, largest))) == sorted(expected)


def test_the_prior_draws_near_what_it_saw():
    box = np.array([[0.1, 0.5, 0.4, 0.9]])
    drawn = draw_windows(*fit_tables(box), 5000, np.random.default_rng(0))
    np.testing.assert_allclose(drawn.mean(axis=0), box[0], atol=1 / BINS)
    assert abs(drawn - box).max() < 9 / BINS


def test_the_prior_refuses_tables_that_are_not_probabilities():
    with pytest.raises(InputError, match="not probabilities"):
        draw_windows(*np.zeros((3, BINS, BINS), np.float32), 5, np.random.default_rng(0))


def test_uniform_windows_cover_all_that_is_allowed():
    boxes = Uniform(2000, min_side=4).generate(Scene(np.zeros((5, 6, 3), np.uint8))).boxes
    allowed = {box for box in product(range(7), range(6), repeat=2) if min(box[2] - box[0], box[3] - box[1]) >= 4}
    assert set(map(tuple, boxes)) == allowed


def test_the_grid_nearly_fills_its_count(photo):
    boxes = Grid(100_000).generate(Scene(photo)).boxes
    assert 90_000 < len(np.unique(boxes, axis=0)) == len(boxes) <= 100_000


def test_saliency_favours_what_stands_out():
    image, spot = np.random.default_rng(0).integers(100, 110, (128, 128, 3), np.uint8), np.float32([[80, 20, 104, 44]])
    image[20:44, 80:104] = 255
    salient, blind = (best_matches(s.generate(Scene(image)).boxes, spot)[0] for s in (Saliency(2000), Uniform(2000)))
    assert len(salient) == 2000
    assert salient.mean() > 5 * blind.mean()


def test_a_file_gives_its_boxes_in_the_original_pixels(tmp_path):
    path, image = tmp_path / "boxes.json", np.zeros((600, 1000, 3), np.uint8)
    cascade = Cascade([ProposalsFile(str(path))], [Layer()])
    for width in (300, 50):  # a changed file is read again
        path.write_text(json.dumps([{"image_id": 7, "category_id": 1, "bbox": [100, 200, width, 40], "score": 0.5}]))
        found = cascade.propose(image, id=7)
        assert found.boxes.tolist() == [[100, 200, 100 + width, 240]]
        assert found.scores.tolist() == [0.5]
    with pytest.raises(InputError, match="no boxes for the image 8"):
        cascade.propose(image, id=8)
    assert not len(Cascade([ProposalsFile(str(path), missing="empty")], [Layer()]).propose(image, id=8))
    with pytest.raises(ConfigError, match="needs the path"):
        ProposalsFile().generate(Scene(image))


@pytest.mark.parametrize("id", ["000009", "9", 9])
def test_the_file_source_finds_an_id_that_coco_results_hold_as_a_number(id, tmp_path):
    path = tmp_path / "boxes.json"
    path.write_text('[{"image_id": 9, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5}]')
    scene = Scene(np.zeros((10, 10, 3), np.uint8), id=id)
    assert ProposalsFile(str(path)).generate(scene).boxes.tolist() == [[1, 2, 4, 6]]
