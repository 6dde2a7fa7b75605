"""What the network is shown, and what it is asked for."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from cascadekit import Cascade, Layer, Masks, TrainingImage
from cascadekit.boxes import inside
from cascadekit.testing import sample_examples
from cascadekit_plugins.networks.architecture import NEW_DESIGN, anchors
from cascadekit_plugins.networks.schedule import Schedule
from cascadekit_plugins.networks.training import feeding, scenes
from cascadekit_plugins.networks.training.losses import anchor_loss
from cascadekit_plugins.networks.training.minibatches import targets
from cascadekit_plugins.networks.training.stream import PICTURES, Stream
from cascadekit_plugins.networks.training.views import View, flipped, mosaic, random_view, transposed
from tests.plugins.networks.painting import painted

ANCHORS = anchors(NEW_DESIGN, 128, 96)


@pytest.mark.parametrize("seed", range(5))
def test_boxes_and_a_backbones_map_follow_the_pixels_through_every_view(seed):
    rng = np.random.default_rng(seed)
    view = flipped(transposed(painted(rng)))
    view = view._replace(ignored=view.boxes, backbone=view.pixels[2::4, 2::4].astype(np.float32))
    for changed in (random_view(view, (160, 128), [140], rng), mosaic([view] * 4, (160, 128), [280], rng)):
        for left, top, right, bottom in np.rint(changed.boxes).astype(int):
            assert changed.pixels[top + 2 : bottom - 2, left + 2 : right - 2].mean(axis=2).min() > 90
        assert inside(changed.boxes, changed.ignored, 0.99).all()
        assert np.corrcoef(changed.backbone.ravel(), changed.pixels[8::16, 8::16].ravel())[0, 1] > 0.8


@pytest.mark.parametrize("seed", range(6))
def test_a_made_up_scenes_boxes_hug_what_was_pasted(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    canvas = scenes._Canvas(np.zeros((*scenes.SIZE[::-1], 3), np.uint8))
    canvas.paste(
        np.full((20, 50, 4), 255, np.uint8), rng.normal(0, 1, (2, 2)) + 2 * np.eye(2), rng.uniform(0, 380, 2), 1, None
    )
    rows, columns = np.nonzero(canvas.pixels[..., 0] > 127)
    assert canvas.visible_boxes().tolist() == [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]


def stream(examples, **changes):
    cascade = Cascade([lambda scene: []], [Layer()])
    plan = Schedule(1, 1, 0, 0, 0, (96,), False)._replace(**changes)
    return Stream([TrainingImage(example, cascade) for example in examples], None, plan)


def test_images_are_drawn_by_their_shares(tmp_path):
    wide, tall = sample_examples(tmp_path, 2)
    sizes = Counter(picture.size for picture in stream([replace(wide, share=3), tall]).pictures([0]))
    assert sizes == {wide.size: 0.75 * PICTURES, tall.size: 0.25 * PICTURES}


def test_objects_with_masks_are_cut_out_and_pasted(tmp_path, monkeypatch):
    (example,) = sample_examples(tmp_path, 1)
    (x1, y1, x2, y2), mask = example.boxes[0].astype(int), np.zeros(example.size[::-1], bool)
    mask[y1:y2, x1:x2] = True
    masked = replace(example, masks=Masks.from_arrays([mask, mask & False], example.size))
    monkeypatch.setattr(scenes, "drawn_kind", lambda *_: pytest.fail("a shape was drawn"))
    monkeypatch.setattr(scenes, "CUT_OUTS", 1)
    made_up = [picture for picture in stream([masked], scenes=0.1).pictures([0]) if picture.size == scenes.SIZE]
    assert len(made_up) == 10
    assert sum(len(picture.boxes) for picture in made_up) > 40


@pytest.mark.filterwarnings("ignore:.*(pin_memory|fork)")
def test_a_gpus_steps_depend_on_neither_workers_nor_where_they_start(tmp_path, monkeypatch):
    monkeypatch.setattr(feeding, "GPU_STEPS", 1)
    monkeypatch.setattr(feeding, "MIXED_ROUNDS", 2)
    own = stream(sample_examples(tmp_path, 2), views=16 * 96, sides=(64,))
    feed = feeding.Feed(own, NEW_DESIGN, ["image"], seed=0, is_gpu=True)
    whole, rest = list(feed.run(0, 2, map)), list(feed.run(feed.period, 1, map))
    assert (feed.batch, feed.steps, len(whole), len(rest)) == (96, 16, 16, 8)
    for (first,), (second,) in zip(whole[feed.period :], rest, strict=True):
        assert first.inputs["image"].equal(second.inputs["image"])
        assert first.targets.places.equal(second.targets.places)


def score_gradients(boxes, trust, ignored=()):
    outputs = torch.zeros(1, len(ANCHORS), 5, requires_grad=True)
    view = View(None, np.float32(boxes).reshape(-1, 4), np.float32(trust), np.float32(ignored).reshape(-1, 4))
    anchor_loss(outputs, torch.tensor(ANCHORS), targets([view], ANCHORS)).backward()
    return outputs.grad[0, :, 0].numpy()


def test_a_crowd_is_not_background():
    gradients, is_inside = score_gradients([], [], [0, 0, 64, 96]), ANCHORS[:, 2] <= 64
    assert not gradients[is_inside].any()
    assert (gradients[ANCHORS[:, 0] >= 64] > 0).all()


def test_a_pseudo_label_counts_by_its_weight():
    background, half, whole = (score_gradients([20, 20, 60, 60], [trust]) for trust in (0, 0.5, 1))
    assert whole.min() < 0
    np.testing.assert_allclose(half, (background + whole) / 2, atol=1e-7)
