"""Export DETR as an ONNX file with 8-bit convolutions, for the source `detector`. Needs cascadekit[sam,train].

usage: python export_detr.py PHOTOS OUT.onnx
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from onnxruntime.quantization.shape_inference import quant_pre_process
from PIL import Image
from transformers import DetrForObjectDetection

MEAN, DEVIATION = np.float32([[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]])


class Photos(CalibrationDataReader):
    """A few photographs, from which the ranges of the activations are taken."""

    def __init__(self, folder: Path) -> None:
        self.paths = iter(sorted(folder.rglob("*.jpg"))[::50][:16])

    def get_next(self) -> dict[str, np.ndarray] | None:
        if (path := next(self.paths, None)) is None:
            return None
        pixels = (np.float32(Image.open(path).convert("RGB").resize((448, 352))) - MEAN) / DEVIATION
        return {"pixel_values": pixels.transpose(2, 0, 1)[None]}


with tempfile.TemporaryDirectory() as scratch:
    exact = Path(scratch, "detr.onnx")
    torch.onnx.export(
        DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval(),
        (torch.zeros(1, 3, 64, 64),),
        exact,
        input_names=["pixel_values"],
        output_names=["logits", "pred_boxes"],
        dynamic_axes={"pixel_values": {2: "height", 3: "width"}},
        dynamo=False,
    )
    quant_pre_process(exact, exact, skip_symbolic_shape=True)
    options = {"per_channel": True, "activation_type": QuantType.QUInt8, "op_types_to_quantize": ["Conv"]}
    quantize_static(exact, sys.argv[2], Photos(Path(sys.argv[1])), **options)
