"""Runs a backbone with ONNX Runtime."""

from functools import lru_cache, partial
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime
import safetensors.numpy

from cascadekit import ConfigError, Floats, Pixels
from cascadekit.images import resize
from cascadekit_plugins.backbones.dinov2 import Dinov2, positions

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


class Runner:
    """Holds a session on one thread, which is safe to share and to fork."""

    def __init__(self, content: bytes, is_onnx: bool, blocks: int | None, device: str) -> None:
        self.positions = None
        if not is_onnx:
            # The 8-bit products exist for the processor only, and a GPU does not need them.
            model = Dinov2(safetensors.numpy.load(content), blocks, quantise=device == "cpu")
            content, self.positions = model.graph(), lru_cache(16)(partial(positions, model.position_table()))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        with TemporaryDirectory() as empty:  # a graph may name files of weights; it must find none
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", empty)
            self.session = onnxruntime.InferenceSession(content, options, [_provider(device)])
        if _provider(device)[0] not in self.session.get_providers():
            raise ConfigError(f"ONNX Runtime could not start the device {device!r}: check CUDA and cuDNN")

    def maps(self, image: Pixels, columns: int, rows: int, stride: int) -> Floats:
        """Return the (rows, columns, channels) map of an image stretched to that many cells of `stride` pixels."""
        pixels = resize(image, (columns * stride, rows * stride)).transpose(2, 0, 1).astype(np.float32, order="C")
        pixels -= IMAGENET_MEAN[:, None, None]
        pixels /= IMAGENET_DEVIATION[:, None, None]
        inputs = {self.session.get_inputs()[0].name: pixels[None]}
        if self.positions is not None:
            inputs["positions"] = self.positions(columns, rows)
        out = self.session.run(None, inputs)[0]
        if out.ndim != 4:
            raise ConfigError(
                f"a backbone must return a (1, channels, rows, columns) map, not one of shape {out.shape}"
            )
        return np.ascontiguousarray(out[0].transpose(1, 2, 0), np.float32)


def _provider(device: str) -> tuple[str, dict[str, str]]:
    if device == "cpu":
        return "CPUExecutionProvider", {}
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        raise ConfigError(f"the device {device!r} needs the package onnxruntime-gpu in place of onnxruntime")
    return "CUDAExecutionProvider", {"device_id": device.partition(":")[2] or "0"}
