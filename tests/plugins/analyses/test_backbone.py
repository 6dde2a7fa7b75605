import hashlib
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy
import torch
from onnx import TensorProto, helper, numpy_helper
from torch.nn import functional

import cascadekit
from cascadekit import ConfigError, InputError, Scene
from cascadekit_plugins.analyses.backbone import DINOV2_COMMIT, Backbone
from cascadekit_plugins.backbones import weights as weights_module
from cascadekit_plugins.backbones.dinov2 import PATCH, Dinov2, positions
from cascadekit_plugins.backbones.weights import find_weights


@pytest.fixture(scope="module")
def weights():
    source = Backbone()
    return safetensors.numpy.load_file(find_weights(source.model, DINOV2_COMMIT, source.file, source.sha256, None))


def slow_dinov2(weights, image, blocks):
    w = {name: torch.from_numpy(array.copy()) for name, array in weights.items()}

    def linear(x, name):
        return functional.linear(x, w[f"{name}.weight"], w[f"{name}.bias"])

    def norm(x, name):
        return functional.layer_norm(x, (384,), w[f"{name}.weight"], w[f"{name}.bias"], 1e-6)

    patches = functional.conv2d(torch.from_numpy(image), w[f"{PATCH}.weight"], w[f"{PATCH}.bias"], 14)
    table = w["embeddings.position_embeddings"]
    grid = functional.interpolate(table[0, 1:].T.reshape(1, 384, 37, 37), patches.shape[2:], mode="bicubic")
    x = torch.cat([w["embeddings.cls_token"][0] + table[0, :1], (patches + grid)[0].flatten(1).T])
    for name in (f"encoder.layer.{block}" for block in range(blocks)):
        normed = norm(x, f"{name}.norm1")
        parts = (linear(normed, f"{name}.attention.attention.{part}") for part in ("query", "key", "value"))
        mixed = functional.scaled_dot_product_attention(*(part.view(-1, 6, 64).transpose(0, 1) for part in parts))
        mixed = linear(mixed.transpose(0, 1).flatten(1), f"{name}.attention.output.dense")
        x = x + mixed * w[f"{name}.layer_scale1.lambda1"]
        hidden = functional.gelu(linear(norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
        x = x + linear(hidden, f"{name}.mlp.fc2") * w[f"{name}.layer_scale2.lambda1"]
    return functional.layer_norm(x[1:], (384,), eps=1e-6).T.reshape(patches.shape).numpy()


@pytest.mark.parametrize(("quantise", "agreement"), [(False, 0.9999), (True, 0.97)])
def test_the_graph_is_dinov2(weights, photo, quantise, agreement):
    image = (photo[100:212, 150:290].transpose(2, 0, 1)[None] / 58 - 2).astype(np.float32)
    model = Dinov2(weights, None, quantise)
    inputs = {"image": image, "positions": positions(model.position_table(), 10, 8)}
    (maps,) = onnxruntime.InferenceSession(model.graph()).run(None, inputs)
    assert (maps * slow_dinov2(weights, image, 12)).mean() > agreement  # of unit variance, so this is a cosine


@pytest.fixture
def averaging(tmp_path):
    """The parameters of an ONNX backbone in a folder."""
    image, maps = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3, None, None]) for name in "xy")
    node = helper.make_node("AveragePool", ["x"], ["y"], kernel_shape=[8, 8], strides=[8, 8])
    graph = helper.make_graph([node], "averaging", [image], [maps])
    content = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9).SerializeToString()
    (tmp_path / "model.onnx").write_bytes(content)
    digest = hashlib.sha256(content).hexdigest()
    return {"file": "model.onnx", "sha256": digest, "folder": str(tmp_path), "stride": 8, "cells": 4}


def test_a_config_swaps_the_backbone_and_a_feature_reads_it(averaging):
    image = np.zeros((64, 64, 3), np.uint8)
    image[:, 32:] = 255
    layer = {"features": [{"name": "pooled", "maps": "backbone", "knots": [0, 1]}], "ranker": "linear"}
    cascade = cascadekit.build_cascade({"analyses": {"backbone": averaging}, "sources": ["uniform"], "layers": [layer]})
    assert cascade.scene(image).shared("backbone").shape == (4, 4, 3)
    assert cascade.propose(image, top=20).boxes[:, 0].min() >= 32


def test_a_folder_may_hold_one_for_each_repository(averaging, tmp_path, photo):
    (tmp_path / "dinov2-small").mkdir()
    (tmp_path / "model.onnx").rename(tmp_path / "dinov2-small" / "model.onnx")
    (tmp_path / "model.onnx").write_text("another repository's")
    assert Backbone(**averaging).compute(Scene(photo)).shape[2] == 3


def test_a_file_with_another_hash_or_none_is_refused(averaging, photo):
    with pytest.raises(InputError, match="SHA-256"):
        Backbone(**{**averaging, "sha256": "0" * 64}).compute(Scene(photo))
    with pytest.raises(InputError, match=r"has no other\.onnx"):
        Backbone(**{**averaging, "file": "other.onnx"}).compute(Scene(photo))


@pytest.mark.parametrize(
    "parameters", [{"file": "../x.onnx"}, {"file": "/x.onnx"}, {"model": "../.."}, {"device": "x"}]
)
def test_names_cannot_lead_elsewhere(parameters):
    with pytest.raises(ConfigError):
        Backbone(**parameters)


@pytest.mark.skipif("CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="there is a GPU runtime")
@pytest.mark.parametrize("name", ["default", "fast", "deep"])
def test_a_gpu_without_its_runtime_is_an_error(name):
    with pytest.raises(ConfigError, match="onnxruntime-gpu"):
        cascadekit.load(name, device="cuda")


def run_python(code, **variables):
    return subprocess.run([sys.executable, "-c", code], env={**os.environ, **variables}, capture_output=True, text=True)


def test_offline_without_a_copy_the_error_says_what_to_do(tmp_path):
    result = run_python("import cascadekit; cascadekit.load('deep')", HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert "--set folder=DIR" in result.stderr.splitlines()[-1]


def test_without_the_extras_the_base_models_run_and_deep_says_how_to_install():
    result = run_python(
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'timm', 'transformers', 'huggingface_hub']))\n"
        "import cascadekit, numpy\n"
        "print(len(cascadekit.load().propose(numpy.eye(50), top=5)))\n"
        "cascadekit.load('deep')"
    )
    assert result.stdout == "5\n"
    assert "cascadekit[deep]" in result.stderr.splitlines()[-1]


def test_an_onnx_backbone_may_have_external_data(tmp_path, photo):
    image, maps = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None, None, None]) for name in "xy")
    weight = numpy_helper.from_array(np.ones((5, 3, 8, 8), np.float32), "w")
    graph = helper.make_graph(
        [helper.make_node("Conv", ["x", "w"], ["y"], strides=[8, 8])], "g", [image], [maps], [weight]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnx.save(model, tmp_path / "net.onnx", save_as_external_data=True, location="net.onnx.data")
    digest = hashlib.sha256((tmp_path / "net.onnx").read_bytes()).hexdigest()
    backbone = Backbone(file="net.onnx", sha256=digest, folder=str(tmp_path), stride=8, cells=4)
    assert backbone.compute(Scene(photo)).shape == (3, 5, 5)


def test_a_model_cannot_start_a_download_of_any_size(monkeypatch):
    monkeypatch.setattr(weights_module, "get_hf_file_metadata", lambda url: SimpleNamespace(size=2**40))
    monkeypatch.setattr(weights_module, "hf_hub_download", lambda *_, **__: pytest.fail("it was downloaded"))
    with pytest.raises(InputError, match="over the limit"):
        Backbone(model="someone/huge").prepare()
