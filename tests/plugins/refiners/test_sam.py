"""The real SAM 2.1, at a small side, against the library that it is exported from."""

import os
import subprocess
import sys

import numpy as np
import pytest
import skimage.data
import torch
from torch.nn import functional

import cascadekit
from cascadekit import Cascade, Layer, Windows
from cascadekit.boxes import overlaps
from cascadekit.images import resize
from cascadekit.testing import conformance_checks
from cascadekit_plugins.analyses.sam import Embedding, SamEncoder
from cascadekit_plugins.backbones.sam_export import load_model
from cascadekit_plugins.backbones.sam_runner import weight_files
from cascadekit_plugins.networks.sessions import IMAGENET
from cascadekit_plugins.refiners.sam import SamDecoder
from cascadekit_plugins.refiners.sam_votes import SamVotes
from cascadekit_plugins.selectors.coverage import Coverage
from cascadekit_plugins.selectors.greedy import Greedy

SIDE = 384
IMAGE = skimage.data.coffee()
CUP, SPOON = [165, 12, 416, 310], [320, 62, 430, 330]


def cascade_for(boxes, precision="int8", **parameters):
    layer = Layer(refiner=SamDecoder(**parameters), selectors=[Greedy(0.9)])
    return Cascade([lambda scene: boxes], [layer], {"sam": SamEncoder(SIDE, precision=precision)}, max_side=600)


@pytest.fixture(scope="module")
def library_masks():
    """The four masks that Transformers gives for the cup."""
    model = load_model(*weight_files(None), SIDE)
    pixels = torch.from_numpy((resize(IMAGE, (SIDE, SIDE)) - IMAGENET[0]) / IMAGENET[1]).permute(2, 0, 1)[None]
    box = torch.tensor([[CUP]]) * SIDE / torch.tensor([600, 400] * 2)
    with torch.no_grad():
        embeddings = model.get_image_embeddings(pixels)
        outputs = [model(image_embeddings=embeddings, input_boxes=box, multimask_output=many) for many in (False, True)]
    logits = torch.cat([output.pred_masks[0] for output in outputs], dim=1)
    return functional.interpolate(logits, (400, 600), mode="bilinear")[0].numpy() > 0


@pytest.mark.parametrize(("precision", "margin", "agreement"), [("float32", 100, 0.97), ("int8", 0.2, 0.88)])
def test_a_mask_is_the_librarys_and_its_box_is_exact(library_masks, precision, margin, agreement):
    found = cascade_for([CUP], precision, margin=margin).propose(IMAGE)
    (mask,) = found.masks
    assert max((mask & theirs).sum() / (mask | theirs).sum() for theirs in library_masks) > agreement
    rows, columns = np.nonzero(mask)
    np.testing.assert_allclose(found.boxes[0], [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=3)
    assert 0.7 < found.columns["sam_iou"][0] <= 1


def test_answered_prompts_are_skipped_and_their_number_is_bounded(monkeypatch):
    decode, calls = Embedding.decode, []
    monkeypatch.setattr(Embedding, "decode", lambda *given: calls.append(1) or decode(*given))
    found = cascade_for([CUP, np.add(CUP, 2), SPOON, [0, 0, 50, 50]], prompts=2).propose(IMAGE)
    assert len(calls) == 2
    assert overlaps([CUP, SPOON], found.boxes).max(axis=1).min() > 0.8
    assert (found.scores > 0).all()


def test_votes_order_the_masks_and_rows_keep_their_windows_columns():
    boxes = [CUP, *[SPOON] * 19]
    columns = {"probability": np.array([0.9] + [0.001] * 19), "is_cup": np.arange(20) == 0}
    layer = Layer(refiner=SamVotes(), selectors=[Coverage()])
    cascade = Cascade([lambda scene: Windows(boxes, columns)], [layer], {"sam": SamEncoder(SIDE)}, max_side=600)
    found = cascade.propose(IMAGE)
    assert overlaps(CUP, found.boxes[:1]) > 0.7
    assert overlaps(SPOON, found.boxes).max() > 0.8
    assert overlaps(CUP, found.boxes[found.columns["is_cup"] > 0]) > 0.8
    assert len(np.unique(found.boxes, axis=0)) == len(found) > 2
    for mask, box in zip(found.masks[:2], found.boxes[:2], strict=True):
        rows, places = np.nonzero(mask)
        np.testing.assert_allclose(box, [places.min(), rows.min(), places.max() + 1, rows.max() + 1], atol=3)


@pytest.mark.parametrize("refiner", [SamDecoder, SamVotes])
def test_it_conforms(refiner):
    cascade = cascade_for([[0, 0, 30, 20], [10, 10, 70, 60]])
    cascade.layers[0].refiner = refiner(prompts=2)
    quick = {"valid_output", "empty_windows", "one_pixel_windows", "tiny_images"}  # each scene runs the encoder
    checks = [check for check in conformance_checks("refiner", refiner, cascade) if str(check).split("-")[-1] in quick]
    assert len(checks) == len(quick)
    for check in checks:
        check()


def test_the_shipped_model_gives_masks_for_coins():
    model = cascadekit.build_cascade(
        {
            **cascadekit.describe_cascade(cascadekit.from_config("sam")),
            "analyses": {"sam": {"side": SIDE}},
            "sources": [{"name": "model", "model": "deep"}],
        }
    )
    found = model.propose(skimage.data.coins(), top=24)
    assert np.asarray(found.masks).shape == (24, 303, 384)
    fill = found.masks.areas() / np.prod(found.boxes[:, 2:] - found.boxes[:, :2], axis=1)
    assert np.median(fill) == pytest.approx(np.pi / 4, abs=0.04)


@pytest.mark.parametrize(
    ("first", "advice"), [("pass", "--set folder=DIR"), ("sys.modules['transformers'] = None", "cascadekit[sam]")]
)
def test_without_the_network_or_the_extra_the_error_says_what_to_do(tmp_path, first, advice):
    variables = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    code = f"import sys; {first}; import cascadekit; cascadekit.load('sam')"
    result = subprocess.run([sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True)
    assert advice in result.stderr.splitlines()[-1]
