"""ONNX Runtime must agree with the PyTorch code that trains a graph, and that with the library that it came from."""

import pickle

import numpy as np
import pytest
import timm
import torch

from cascadekit import ConfigError, InputError, NotFittedError, Scene
from cascadekit_plugins.analyses.network import Network
from cascadekit_plugins.networks.architecture import NEW_DESIGN, Weights, anchors, build
from cascadekit_plugins.networks.graph import Builder, Graph, Node, Shape
from cascadekit_plugins.networks.lowering import image_input, lower
from cascadekit_plugins.networks.sessions import start_session
from cascadekit_plugins.networks.training.encoders import encoder_graph, pretrained_encoder
from cascadekit_plugins.networks.training.quantising import ranges
from cascadekit_plugins.networks.training.torch_graph import TorchGraph

PIXELS = NEW_DESIGN.pixels


def planes(pixels, mean=PIXELS[0], deviation=PIXELS[1]):
    return torch.from_numpy(((pixels - np.float32(mean)) / np.float32(deviation))[None]).permute(0, 3, 1, 2)


def correlation(ours, theirs):
    return np.corrcoef(ours.ravel(), theirs.detach().permute(0, 2, 3, 1).numpy().ravel())[0, 1]


@pytest.mark.parametrize(
    "name", ["mobilenetv4_conv_small", "mobilenetv3_small_050", "efficientnet_b0", "resnet18", "regnety_002"]
)
def test_an_encoder_is_that_of_timm_in_both_runtimes(name, photo):
    torch.manual_seed(0)
    model, image = timm.create_model(name, features_only=True), photo[:96, :128].copy()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
            torch.nn.init.uniform_(module.weight, 0.5, 1)
    model.pretrained_cfg["mean"] = [PIXELS[0] / 255] * 3  # so that the padding agrees too
    given = planes(image, PIXELS[0], 255 * np.float32(model.pretrained_cfg["std"]))
    model.train()(given)
    graph = encoder_graph(model, PIXELS)
    ours = start_session(lower(graph, pixels=PIXELS), "cpu").run(None, {"image": image_input(image)[None]})
    for own, trained in zip(ours, TorchGraph(graph).outputs({"image": planes(image)}), strict=True):
        assert correlation(own, trained) > 0.9999
    assert correlation(ours[2], model(given)[-2]) > 0.9999


def test_a_pretrained_encoder_keeps_its_features_in_int8(photo):
    name, image = "mobilenetv4_conv_small.e2400_r224_in1k", photo[:256, 100:356].copy()
    graph, model = pretrained_encoder(name, PIXELS), timm.create_model(name, pretrained=True, features_only=True).eval()
    theirs = model(planes(image, *(255 * np.float32(model.pretrained_cfg[key]) for key in ("mean", "std"))))[-2]
    with torch.no_grad():
        graph.arrays |= ranges([TorchGraph(graph).run({"image": planes(image)})], [node.name for node in graph.nodes])
    content = lower(graph, int8=True, pixels=PIXELS)
    assert content.count(b"QLinearConv") == sum(node.operator == "conv" for node in graph.nodes)
    assert correlation(start_session(content, "cpu").run(None, {"image": image_input(image)[None]})[2], theirs) > 0.9


def test_what_a_graph_cannot_hold_is_named():
    with pytest.raises(ConfigError, match="uses pad"):
        encoder_graph(timm.create_model("tf_efficientnet_lite0", features_only=True), PIXELS)
    with pytest.raises(ConfigError, match="no model 'mobilenet_v9'"):
        pretrained_encoder("mobilenet_v9", PIXELS)


@pytest.fixture
def network():
    made = Network(side=64)
    made.state = build(NEW_DESIGN, (16, 4, 16), {}).to_state()
    return made


def test_there_is_an_output_for_each_anchor_and_new_weights_replace_the_session(network, photo):
    (look,) = network.compute(Scene(photo)).looks
    assert len(look.anchor_outputs) == len(anchors(NEW_DESIGN, *look.canvas))
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(network)).compute(Scene(photo)).looks[0].anchor_outputs, look.anchor_outputs
    )
    network.state = build(NEW_DESIGN, (16, 4, 16), {}, seed=5).to_state()
    assert (network.compute(Scene(photo)).looks[0].anchor_outputs != look.anchor_outputs).any()


def text(state, name, old, new):
    assert old in state[name].tobytes()
    state[name] = np.frombuffer(state[name].tobytes().replace(old, new, 1), np.uint8)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda state: text(state, "trunk", b'"conv"', b'"PyOp"'), "Invalid enum value"),
        (lambda state: text(state, "trunk", b'"stride":4', b'"external_data":"/etc/passwd"'), "unknown field"),
        (lambda state: text(state, "trunk", b'["image"]', b'["up4"]'), "lacks an input"),
        (lambda state: text(state, "design", b"[0.4,", b"["), "do not fit its design"),
        (lambda state: text(state, "design", b"-0.35", b"0.5"), "do not fit its design"),
        (lambda state: state.pop("design"), "missing"),
        (lambda state: state.pop("trunk/stem.weight"), "'stem' does not fit"),
        (lambda state: state.update({"head/verdict.bias": np.zeros(3)}), "'verdict' does not fit"),
    ],
)
def test_a_strangers_graph_is_checked(network, spoil, cause):
    spoil(network.state)
    with pytest.raises(InputError, match=cause):
        Weights.from_state(network.state)


def test_a_small_file_cannot_ask_for_huge_maps():
    ops = Builder(Graph({"image": Shape(3, 1)}))
    ops.conv("wide", "image", 5000, kernel=1)
    with pytest.raises(InputError, match="too large"):
        ops.graph.shapes()
    with pytest.raises(InputError, match="does not fit"):
        Graph({"image": Shape(3, 1)}, [Node("larger", "upsample", ("image",))]).shapes()


def test_an_unfitted_network_says_so(photo):
    with pytest.raises(NotFittedError):
        Network().compute(Scene(photo))
