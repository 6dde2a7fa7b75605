"""A pretrained network's map of the image, for any component to read."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, ClassVar

from cascadekit import Component, Floats, Limits, Scene
from cascadekit_plugins.networks.architecture import grid_size
from cascadekit_plugins.networks.requirements import needs_extra
from cascadekit_plugins.networks.sessions import Device

if TYPE_CHECKING:
    from cascadekit_plugins.backbones.runner import Runner


DINOV2 = "facebook/dinov2-small"
DINOV2_COMMIT = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
DINOV2_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"


@dataclass(frozen=True)
class Backbone(Component):
    """Gives a (rows, columns, channels) float32 map that covers the scene. Needs `cascadekit[deep]`.

    Attributes:
        model: The repository on Hugging Face.
        revision: Its branch or commit. For the default file, "main" stands for the commit that has the default hash.
        file: A DINOv2 as safetensors, or any network as ONNX that turns (1, 3, H, W) pixels, normalised as for
            ImageNet, into a (1, channels, rows, columns) map.
        sha256: The file's hash. No other file is accepted.
        cells: The image is stretched to about this many cells squared.
        stride: Pixels a cell: a transformer's patch size.
        blocks: Run only so many of a DINOv2's blocks.
        folder: Read the file from this folder, not from Hugging Face.
        device: "cpu", "cuda" or "cuda:N".
    """

    settings: ClassVar[tuple[str, ...]] = ("folder", "device")

    model: Annotated[str, Limits(pattern=r"^\w[\w.-]*/\w[\w.-]*$")] = DINOV2
    revision: Annotated[str, Limits(pattern=r"^\w[\w.-]*$")] = "main"
    file: Annotated[str, Limits(pattern=r"^(\w[\w.-]*/)*\w[\w.-]*\.(safetensors|onnx)$")] = "model.safetensors"
    sha256: str = DINOV2_SHA256
    cells: Annotated[int, Limits(ge=2, le=64)] = 20
    stride: Annotated[int, Limits(ge=1, le=64)] = 14
    blocks: Annotated[int, Limits(ge=1)] | None = None
    folder: str | None = None
    device: Device = "cpu"

    def prepare(self) -> None:
        """Fetch and start the backbone now, so that what is missing is reported once and before any work."""
        _runner(self)

    def compute(self, scene: Scene) -> Floats:
        return _runner(self).maps(scene.image, *grid_size(scene.width, scene.height, self.cells), self.stride)


@lru_cache(maxsize=2)
def _runner(backbone: Backbone) -> Runner:
    with needs_extra("deep", "a pretrained backbone"):
        from cascadekit_plugins.backbones.runner import Runner
        from cascadekit_plugins.backbones.weights import find_weights
    is_default = (backbone.model, backbone.revision, backbone.sha256) == (DINOV2, "main", DINOV2_SHA256)
    path = find_weights(
        backbone.model,
        DINOV2_COMMIT if is_default else backbone.revision,
        backbone.file,
        backbone.sha256,
        backbone.folder,
    )
    return Runner(path, backbone.file.endswith(".onnx"), backbone.blocks, backbone.device)
