"""SAM 2.1's encoding of the image (Ravi et al., 2024), from which its decoder answers prompts."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, NamedTuple

import numpy as np

from cascadekit import Component, Floats, Limits, Scene
from cascadekit.images import resize
from cascadekit_plugins.networks.sessions import IMAGENET, Device

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

Prompt = Literal["box", "centre"]

LABELS = {"box": np.array([2, 3]), "centre": np.array([1])}  # SAM's, for a box's corners and for a point on an object
STRIDE = 16
LEAST_MARGIN = 1.5  # cells
INPUTS = {"fine": 4, "middle": 2, "coarse": 1, "positions": 1}  # with their cells along one of the coarse map's


class Answer(NamedTuple):
    """A mask's logits, the box that they cover in shares of the image, and the IoU that SAM expects of the mask."""

    logits: Floats
    frame: np.ndarray
    quality: float


@dataclass(frozen=True, eq=False)
class Embedding:
    """The encoder's maps of one image."""

    maps: list[np.ndarray]
    _decoder: InferenceSession

    def decode(self, box: np.ndarray, margin: float, prompt: Prompt = "box") -> list[Answer]:
        """Return four answers to a box in shares of the image, from the cells within `margin` times its size of it.

        SAM is prompted with the box, or only with its centre.
        """
        cells = len(self.maps[-1])
        reach = margin * (box[2:] - box[:2]) + LEAST_MARGIN / cells
        wanted = np.clip([*(box[:2] - reach), *(box[2:] + reach)], 0, 1) * cells
        (x1, y1), (x2, y2) = np.floor(wanted[:2]).astype(int), np.ceil(wanted[2:]).astype(int)
        parts = {
            name: np.ascontiguousarray(own[y1 * scale : y2 * scale, x1 * scale : x2 * scale])
            for (name, scale), own in zip(INPUTS.items(), self.maps, strict=True)
        }
        points = (box * cells * STRIDE - (0, 0, 1, 1)).astype(np.float32).reshape(2, 2)  # SAM counts the last pixel in
        parts["points"], parts["labels"] = points if prompt == "box" else points.mean(axis=0)[None], LABELS[prompt]
        frame, answers = np.array([x1, y1, x2, y2]) / cells, self._decoder.run(None, parts)
        return [Answer(logits, frame, float(quality)) for logits, quality in zip(*answers, strict=True)]


@dataclass(frozen=True)
class SamEncoder(Component):
    """Runs the encoder of facebook/sam2.1-hiera-tiny, for the refiners `sam` and `sam_votes`. Needs `cascadekit[sam]`.

    Attributes:
        side: The image is stretched to this many pixels squared. Less is faster, and misses small objects.
        folder: Read config.json and model.safetensors from this folder, not from Hugging Face.
        device: "cpu", "cuda" or "cuda:N".
        precision: Of the matmuls on a CPU. A GPU computes in float32.
    """

    settings: ClassVar[tuple[str, ...]] = ("folder", "device", "precision")

    side: Annotated[int, Limits(ge=128, le=2048, multiple_of=32)] = 1024
    folder: str | None = None
    device: Device = "cpu"
    precision: Literal["int8", "float32"] = "int8"

    def prepare(self) -> None:
        """Fetch and start SAM now, so that what is missing is reported once and before any work."""
        _sessions(self)

    def compute(self, scene: Scene) -> Embedding:
        encoder, decoder = _sessions(self)
        pixels = (resize(scene.image, (self.side, self.side)) - IMAGENET[0]) / IMAGENET[1]
        return Embedding(encoder.run(None, {"pixels": np.ascontiguousarray(pixels.transpose(2, 0, 1)[None])}), decoder)


@lru_cache(maxsize=2)
def _sessions(sam: SamEncoder) -> tuple[InferenceSession, InferenceSession]:
    from cascadekit_plugins.backbones.sam_runner import start_sam

    return start_sam(sam.side, sam.precision if sam.device == "cpu" else "float32", sam.folder, sam.device)
