"""Exports SAM 2 from Transformers as two ONNX graphs. It runs as a process of its own, once on each machine."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor
from transformers import Sam2Config, Sam2Model


class Encoder(torch.nn.Module):
    """From (1, 3, side, side) pixels to channels-last maps at the strides 4, 8 and 16, and the last one's positions."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> list[Tensor]:
        maps = [*self.model.get_image_embeddings(pixels), self.model.get_image_wide_positional_embeddings()]
        return [own[0].permute(1, 2, 0) for own in maps]


class Decoder(torch.nn.Module):
    """From any part of those maps, and a prompt's points, to four masks' logits at stride 4 and their predicted IoU."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.prompts, self.decoder = model.prompt_encoder, model.mask_decoder
        self.decoder.dynamic_multimask_via_stability = False

    def forward(
        self, fine: Tensor, middle: Tensor, coarse: Tensor, positions: Tensor, points: Tensor, labels: Tensor
    ) -> list[Tensor]:
        fine, middle, coarse, positions = (own.permute(2, 0, 1)[None] for own in (fine, middle, coarse, positions))
        sparse, dense = self.prompts(points[None, None], labels[None, None], None, None)
        # The single mask, then the three for an ambiguous prompt. ONNX Runtime merges the two passes into one.
        both = [
            self.decoder(coarse, positions, sparse, dense[..., :1, :1], many, [fine, middle]) for many in (False, True)
        ]
        return [torch.cat([answer[index][0, 0] for answer in both]) for index in (0, 1)]


def load_model(config_file: Path, weights_file: Path, side: int) -> Any:
    """Return the library's model, for images of side × side pixels."""
    config = Sam2Config.from_json_file(config_file)
    config.prompt_encoder_config.image_size = side  # type: ignore[union-attr]
    config.vision_config.backbone_feature_sizes = [[side // stride] * 2 for stride in (4, 8, 16)]  # type: ignore[union-attr]
    return Sam2Model.from_pretrained(weights_file.parent, config=config, use_safetensors=True).eval()


def export(model: Any, side: int, int8: bool, folder: Path) -> None:
    """Write encoder.onnx and decoder.onnx."""
    maps = [torch.zeros(3 * scale, 5 * scale, depth) for scale, depth in ((4, 32), (2, 64), (1, 256), (1, 256))]
    names = ["fine", "middle", "coarse", "positions"]
    axes = {name: {0: f"{name} rows", 1: f"{name} columns"} for name in names}
    axes |= {"points": {0: "points"}, "labels": {0: "points"}}
    graphs: dict[str, tuple[Any, ...]] = {
        "encoder": (Encoder(model), (torch.zeros(1, 3, side, side),), ["pixels"], None),
        "decoder": (
            Decoder(model),
            (*maps, torch.zeros(2, 2), torch.tensor([2, 3])),
            [*names, "points", "labels"],
            axes,
        ),
    }
    for name, (module, example, inputs, open_axes) in graphs.items():
        with TemporaryDirectory() as scratch, torch.no_grad():
            path = Path(scratch if int8 else folder, f"{name}.onnx")
            torch.onnx.export(module.eval(), example, path, input_names=inputs, dynamic_axes=open_axes, dynamo=False)
            if int8:  # seven bits for the weights, as for our own networks
                options = {"per_channel": True, "reduce_range": True, "weight_type": QuantType.QInt8}
                quantize_dynamic(path, folder / path.name, ["MatMul"], **options)


if __name__ == "__main__":
    config_path, weights_path, length, precision, out = sys.argv[1:]
    export(load_model(Path(config_path), Path(weights_path), int(length)), int(length), precision == "int8", Path(out))
