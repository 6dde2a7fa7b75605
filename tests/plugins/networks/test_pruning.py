import numpy as np
import pytest
import timm
import torch

from cascadekit_plugins.networks.architecture import NEW_DESIGN
from cascadekit_plugins.networks.graph import Builder, Graph, Shape
from cascadekit_plugins.networks.training.encoders import encoder_graph
from cascadekit_plugins.networks.training.pruning import Surgeon
from cascadekit_plugins.networks.training.torch_graph import TorchGraph


def noise(seed):
    return {"image": torch.randn((4, 3, 32, 32), generator=torch.Generator().manual_seed(seed)).requires_grad_()}


def pruned(graph, share, channel=slice(None)):
    surgeon, values = Surgeon(graph), TorchGraph(graph).run(noise(0))
    surgeon.watch(values, sum(values[name][:, channel].square().sum() for name in graph.outputs))
    return surgeon.pruned(share)


def test_channels_that_others_determine_go_without_a_trace():
    graph = Graph({"image": Shape(3, 1)})
    ops = Builder(graph)
    graph.outputs = [ops.conv("out", ops.conv("hidden", "image", 32), 8)]
    graph.arrays["hidden.weight"][1::2] = 2 * graph.arrays["hidden.weight"][::2]
    narrow = pruned(graph, 0.3)
    assert narrow.shapes()["hidden"].channels == 16
    (before,), (after,) = (TorchGraph(own).outputs(noise(1)) for own in (graph, narrow))
    assert (after - before).norm() < 0.01 * before.norm()


def test_the_channels_that_the_loss_depends_on_stay():
    graph = Graph({"image": Shape(3, 1)})
    ops = Builder(graph)
    graph.outputs = [ops.project("out", ops.conv("hidden", "image", 32), 2)]
    graph.arrays["out.weight"][0, ..., :16] = 0
    graph.arrays["out.weight"][1, ..., :16] *= 100
    np.testing.assert_array_equal(pruned(graph, 0.3, 0).arrays["hidden.weight"], graph.arrays["hidden.weight"][16:])


@pytest.mark.parametrize("name", ["mobilenetv3_small_050", "regnety_002"])
def test_gates_sums_and_grouped_layers_still_fit_together(name):
    graph = encoder_graph(timm.create_model(name, features_only=True), NEW_DESIGN.pixels)
    narrow = pruned(graph, 0.05)
    assert sum(map(np.size, narrow.arrays.values())) < sum(map(np.size, graph.arrays.values()))
    before, after = (TorchGraph(own).outputs(noise(1)) for own in (graph, narrow))
    assert [x.shape for x in after] == [x.shape for x in before]
