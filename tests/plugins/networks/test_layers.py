"""The kernels that run a network must agree with the PyTorch code that trained it."""

import pickle

import numpy as np
import pytest
import torch

from cascadekit import InputError, NotFittedError, Scene
from cascadekit_plugins.analyses.network import Network
from cascadekit_plugins.kernels.pooling import ChannelTable
from cascadekit_plugins.networks import architecture, losses
from cascadekit_plugins.networks.layers import NetworkLearner
from cascadekit_plugins.networks.shifts import shifted, shifts_between
from cascadekit_plugins.networks.torch_layers import TorchLayers


def runnable(trained):
    owner = NetworkLearner()
    owner.state = trained.export()
    return owner.layers


def channels_first(array):
    return torch.from_numpy(array[None]).permute(0, 3, 1, 2)


@pytest.mark.parametrize(("width", "channels", "with_backbone"), [(16, 16, False), (24, 5, True)])
def test_the_pyramid_matches_pytorch(width, channels, with_backbone):
    rng = np.random.default_rng(0)
    image = rng.standard_normal((64, 96, 3), np.float32)
    extras = {"backbone": rng.standard_normal((4, 6, 7), np.float32)} if with_backbone else {}
    trained = TorchLayers(0)
    inputs = channels_first(image), {name: channels_first(maps) for name, maps in extras.items()}
    with torch.no_grad():
        architecture.pyramid(trained, *inputs, width, channels)  # moves the running statistics off their defaults
        levels, maps = architecture.pyramid(trained.eval(), *inputs, width, channels)
    our_levels, our_maps = architecture.pyramid(runnable(trained), image, extras, width, channels)
    np.testing.assert_allclose(our_maps, maps[0].permute(1, 2, 0), atol=2e-3 * maps.max())
    for ours, theirs in zip(our_levels, levels, strict=True):
        np.testing.assert_allclose(ours.ravel(), theirs.ravel(), atol=2e-3 * theirs.abs().max())
    assert sum(level.size for level in our_levels) == len(architecture.anchors(96, 64)) * architecture.ANCHOR_OUTPUTS


@pytest.mark.parametrize("count", [0, 1, 6, 7, 50])
def test_a_dense_layer_is_a_matrix_product(count):
    rng = np.random.default_rng(count)
    owner = NetworkLearner()
    owner.state = {"layer": rng.standard_normal((12, 19), np.float32)}
    rows = rng.standard_normal((count, 11), np.float32)
    expected = rows @ owner.state["layer"][:-1] + owner.state["layer"][-1]
    np.testing.assert_allclose(owner.layers.dense("layer", rows, 19, rectify=False), expected, atol=1e-5)
    np.testing.assert_allclose(owner.layers.dense("layer", rows, 19), np.maximum(expected, 0), atol=1e-5)


class Rounding(NetworkLearner):
    rounds_rows = True


@pytest.mark.parametrize("inputs", [1, 2, 7, 5000])
def test_whole_numbers_neither_overflow_nor_mix_rows(inputs):
    owner = Rounding()
    owner.state = {"layer": np.tile(np.array([1, -3e4, 1e-6, 0], np.float32), (inputs + 1, 1))}
    rows = np.outer([1, -1e6, 1e-3, 0], np.ones(inputs)).astype(np.float32)  # the largest sums that there can be
    expected = rows.astype(float) @ owner.state["layer"][:-1] + owner.state["layer"][-1]
    np.testing.assert_allclose(owner.layers.dense("layer", rows, 4, rectify=False), expected, rtol=5e-3)


def test_a_perceptrons_columns_may_differ_widely_in_scale():
    owner = NetworkLearner()
    owner.state = {"layer": np.array([[1e-6], [1e6], [0]], np.float32)}
    assert owner.layers.dense("layer", np.array([[1e6, 1e-6]], np.float32), 1) == pytest.approx(2)


def test_weights_of_the_wrong_shape_never_reach_the_kernel():
    owner = NetworkLearner()
    with pytest.raises(NotFittedError):
        owner.layers.dense("layer", np.ones((2, 3), np.float32), 4)
    owner.state = {"layer": np.ones((3, 4), np.float32)}
    with pytest.raises(InputError, match="'layer'"):
        owner.layers.dense("layer", np.ones((2, 3), np.float32), 4)


def test_new_state_replaces_the_prepared_weights():
    owner, rows = NetworkLearner(), np.ones((1, 1), np.float32)
    for value in (1, 2):
        owner.state = {"layer": np.full((2, 1), value, np.float32)}
        assert pickle.loads(pickle.dumps(owner)).layers.dense("layer", rows, 1) == 2 * value
        assert owner.layers.dense("layer", rows, 1) == 2 * value


def test_pooling_averages_each_cell_with_zeros_outside():
    maps = np.random.default_rng(0).standard_normal((6, 8, 19), np.float32)
    fine = np.pad(maps, ((8, 8), (8, 8), (0, 0))).repeat(4, 0).repeat(4, 1)
    boxes, knots = np.array([[0, 0, 8, 6], [1.5, 2.25, 3.5, 3.25], [6, 4, 8, 6]], np.float32), (-0.5, 0, 0.25, 1, 1.5)
    for box, pooled in zip(boxes, ChannelTable(maps).pool(boxes, knots), strict=True):
        x, y = (np.rint((box[a] + (box[a + 2] - box[a]) * np.array(knots) + 8) * 4).astype(int) for a in (0, 1))
        cells = [fine[y[i] : y[i + 1], x[j] : x[j + 1]].mean(axis=(0, 1)) for i in range(4) for j in range(4)]
        np.testing.assert_allclose(pooled, np.concatenate(cells), atol=1e-4)


def test_pooling_matches_the_pooling_of_training():
    maps = np.random.default_rng(0).random((12, 16, 16), np.float32)
    boxes = np.array([[0, 0, 64, 48], [3.3, 7.1, 20.9, 40], [50, 30, 64, 48]], np.float32)
    ours = ChannelTable(maps).pool(boxes / architecture.MAP_STRIDE, architecture.HEAD_KNOTS)
    np.testing.assert_allclose(ours, losses.pool(channels_first(maps), boxes[None])[0], atol=1e-3)


def test_shifts_lead_from_a_box_to_its_target():
    boxes = np.array([[10, 20, 30, 60], [0, 0, 5, 5]], np.float32)
    targets = np.array([[12, 15, 50, 61], [1, 1, 3, 9]], np.float32)
    np.testing.assert_allclose(shifted(boxes, shifts_between(boxes, targets)), targets, atol=1e-5)


def test_an_unfitted_network_says_so(photo):
    with pytest.raises(NotFittedError):
        Network().compute(Scene(photo))
