"""Runs a backbone with ONNX Runtime."""

from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import safetensors.numpy

from cascadekit import ConfigError, Floats, Pixels
from cascadekit.images import resize
from cascadekit_plugins.backbones.dinov2 import Dinov2, positions
from cascadekit_plugins.networks.sessions import IMAGENET, start_session


class Runner:
    """Holds a session on one thread, which is safe to share and to fork."""

    def __init__(self, path: Path, is_onnx: bool, blocks: int | None, device: str) -> None:
        self.positions = None
        model: Path | bytes = path
        if not is_onnx:
            # The 8-bit products exist for the processor only, and a GPU does not need them.
            dinov2 = Dinov2(safetensors.numpy.load_file(path), blocks, quantise=device == "cpu")
            model, self.positions = dinov2.graph(), lru_cache(16)(partial(positions, dinov2.position_table()))
        self.session = start_session(model, device)

    def maps(self, image: Pixels, columns: int, rows: int, stride: int) -> Floats:
        """Return the (rows, columns, channels) map of an image stretched to that many cells of `stride` pixels."""
        pixels = resize(image, (columns * stride, rows * stride)).transpose(2, 0, 1).astype(np.float32, order="C")
        pixels -= IMAGENET[0, :, None, None]
        pixels /= IMAGENET[1, :, None, None]
        inputs = {self.session.get_inputs()[0].name: pixels[None]}
        if self.positions is not None:
            inputs["positions"] = self.positions(columns, rows)
        out = self.session.run(None, inputs)[0]
        if out.ndim != 4:
            raise ConfigError(
                f"a backbone must return a (1, channels, rows, columns) map, not one of shape {out.shape}"
            )
        return np.ascontiguousarray(out[0].transpose(1, 2, 0), np.float32)
