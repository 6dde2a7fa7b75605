"""Detectors as ONNX files: the real DETR, and files in the other layouts that return one known box."""

import numpy as np
import onnx
import pytest
import skimage.data
import torch
from onnx import TensorProto, helper, numpy_helper
from transformers import DetrForObjectDetection

import cascadekit
from cascadekit import Cascade, ConfigError, InputError, Layer
from cascadekit.boxes import overlaps
from cascadekit.testing import conformance_checks
from cascadekit_plugins.sources.detector import Detector


@pytest.mark.filterwarnings("ignore")  # the exporter's
def test_detr_finds_the_cup(tmp_path):
    detr = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
    names = {"input_names": ["pixel_values"], "output_names": ["logits", "pred_boxes"]}
    axes = {"pixel_values": {2: "height", 3: "width"}}
    torch.onnx.export(
        detr, (torch.zeros(1, 3, 64, 64),), tmp_path / "detr.onnx", dynamic_axes=axes, dynamo=False, **names
    )
    cascadekit.save(Cascade([Detector(side=384)], [Layer()]), tmp_path / "model")
    found = cascadekit.load(tmp_path / "model", path=str(tmp_path / "detr.onnx")).propose(skimage.data.coffee(), top=4)
    assert overlaps([170, 18, 412, 305], found.boxes).max() > 0.8
    assert np.exp(found.scores[0]) > 0.9


def constant_detector(path, **outputs):
    """Write a detector with a 64 × 64 input that always returns these arrays."""
    image = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 64, 64])
    values = {name: numpy_helper.from_array(np.float32(array)) for name, array in outputs.items()}
    nodes = [helper.make_node("Constant", [], [name], value=value) for name, value in values.items()]
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, value.dims) for name, value in values.items()]
    graph = helper.make_graph(nodes, "constant", [image], results)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path)
    return str(path)


@pytest.mark.parametrize(
    ("layout", "outputs"),
    [
        ("yolo", {"output0": np.transpose([[[20, 15, 20, 10, 0.1, 0.5], [1, 1, 2, 2, 0, 0]]], (0, 2, 1))}),
        ("yolov5", {"output0": [[[20, 15, 20, 10, 0.5, 0.9]]]}),
        ("rows", {"output0": [[[10, 10, 30, 20, 0.5, 17], [0, 0, 0, 0, 0, 0]]]}),
        (None, {"boxes": [[10, 10, 30, 20]], "labels": [3], "scores": [0.5]}),
    ],
)
def test_each_layout_gives_the_box_in_the_images_pixels(tmp_path, layout, outputs):
    detector = Detector(constant_detector(tmp_path / "net.onnx", **outputs), layout)
    found = Cascade([detector], [Layer()]).propose(np.zeros((320, 640), np.uint8))
    np.testing.assert_allclose(found.boxes, [[100, 100, 300, 200]], atol=0.5)
    np.testing.assert_allclose(np.exp(found.scores), [0.5])
    for check in conformance_checks("source", detector):
        check()


def test_what_cannot_be_read_is_named(tmp_path):
    path = constant_detector(tmp_path / "net.onnx", output0=np.full((1, 6, 9), 30))
    with pytest.raises(ConfigError, match="set its layout"):
        Detector(path).prepare()
    with pytest.raises(ConfigError, match="not of the layout"):
        Cascade([Detector(path, "rows")], [Layer()]).propose(np.zeros((9, 9)))
    (tmp_path / "text.onnx").write_text("not a model")
    with pytest.raises(InputError, match="cannot run"):
        Detector(str(tmp_path / "text.onnx")).prepare()
