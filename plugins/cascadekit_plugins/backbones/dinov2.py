"""Builds an ONNX graph from DINOv2's published weights, so that running it needs no deep-learning framework."""

from collections.abc import Mapping

import cv2
import numpy as np

from cascadekit import ConfigError, Floats
from cascadekit_plugins.networks.lowering import quantised
from cascadekit_plugins.networks.onnx_writer import MICROSOFT, OnnxWriter

HEAD_WIDTH = 64
PATCH = "embeddings.patch_embeddings.projection"


class Dinov2:
    """The first `blocks` transformer blocks of a DINOv2 in the layout of Hugging Face Transformers."""

    def __init__(self, weights: Mapping[str, Floats], blocks: int | None, quantise: bool) -> None:
        depth = sum(name.endswith("layer_scale1.lambda1") for name in weights)
        if not depth or "encoder.layer.0.mlp.fc1.weight" not in weights or "embeddings.register_tokens" in weights:
            raise ConfigError("of safetensors backbones only plain DINOv2 is understood; export others to ONNX")
        if blocks is not None and blocks > depth:
            raise ConfigError(f"the backbone has {depth} blocks, not {blocks}")
        self.weights, self.blocks, self.quantise = weights, blocks or depth, quantise
        self.width, _, self.patch, _ = weights[f"{PATCH}.weight"].shape
        self.writer = OnnxWriter()
        self._node = self.writer.node

    def position_table(self) -> Floats:
        """Return the patches' position embeddings as (channels, rows, columns)."""
        table = self.weights["embeddings.position_embeddings"][0, 1:]
        side = round(len(table) ** 0.5)
        return np.ascontiguousarray(table.T.reshape(-1, side, side))

    def graph(self) -> bytes:
        """Return a model from `image` (1, 3, H, W) and `positions` (1, C, rows, columns) to (1, C, rows, columns)."""
        w, node = self.weights, self._node
        for name in ("image", "positions"):
            self.writer.input(name, [1, None, None, None])
        patches = node("Conv", "image", w[f"{PATCH}.weight"], w[f"{PATCH}.bias"], strides=[self.patch] * 2)
        flat = node("Reshape", node("Add", patches, "positions"), np.array([1, self.width, -1]))
        summary = w["embeddings.cls_token"] + w["embeddings.position_embeddings"][:, :1]
        tokens = node("Concat", summary, node("Transpose", flat, perm=[0, 2, 1]), axis=1)
        for block in range(self.blocks):
            tokens = self._block(tokens, f"encoder.layer.{block}")
        # The published final gains suit the last block only; the network that reads the map learns its own.
        tokens = node("LayerNormalization", tokens, np.ones(self.width, np.float32), epsilon=1e-6)
        tokens = node("Slice", tokens, np.array([1]), np.array([2**31]), np.array([1]))
        out = node("Reshape", node("Transpose", tokens, perm=[0, 2, 1]), node("Shape", "positions"))
        return self.writer.finish([out])

    def _block(self, tokens: str, name: str) -> str:
        node = self._node
        normed = self._norm(tokens, f"{name}.norm1")
        parts = [self._linear(normed, f"{name}.attention.attention.{part}") for part in ("query", "key", "value")]
        mixed = node("MultiHeadAttention", *parts, num_heads=self.width // HEAD_WIDTH, domain=MICROSOFT)
        tokens = node("Add", tokens, self._linear(mixed, f"{name}.attention.output.dense", f"{name}.layer_scale1"))
        hidden = self._linear(self._norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1")
        # The quick form's error is far below that of rounding to 8 bits.
        hidden = node("FastGelu", hidden, domain=MICROSOFT) if self.quantise else node("Gelu", hidden)
        return node("Add", tokens, self._linear(hidden, f"{name}.mlp.fc2", f"{name}.layer_scale2"))

    def _norm(self, x: str, name: str) -> str:
        gain, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self._node("LayerNormalization", x, gain, bias, epsilon=1e-6)

    def _linear(self, x: str, name: str, scale: str | None = None) -> str:
        gain = self.weights[f"{scale}.lambda1"] if scale else np.float32(1)
        matrix, bias = self.weights[f"{name}.weight"].T * gain, self.weights[f"{name}.bias"] * gain
        if not self.quantise:
            return self._node("Add", self._node("MatMul", x, matrix), bias)
        whole, steps = quantised(matrix.T)
        return self._node("DynamicQuantizeMatMul", x, whole.T, steps, "", bias, domain=MICROSOFT)


def positions(table: Floats, columns: int, rows: int) -> Floats:
    """Stretch the position embeddings to an image's grid of patches, as DINOv2 does."""
    return np.stack([cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_CUBIC) for plane in table])[None]
