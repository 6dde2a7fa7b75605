"""A convolutional network, trained on the cascade's data, that other components read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from cascadekit import ConfigError, Limits, Scene, TrainingSet
from cascadekit_plugins.networks.architecture import Weights
from cascadekit_plugins.networks.looks import NetworkView, Runtime
from cascadekit_plugins.networks.migration import migrate_network
from cascadekit_plugins.networks.requirements import needs_torch
from cascadekit_plugins.networks.schedule import Schedule
from cascadekit_plugins.networks.sessions import Device
from cascadekit_plugins.networks.started import NetworkLearner

Share = Annotated[float, Limits(ge=0, le=1)]
Zoom = Annotated[float, Limits(ge=1, le=4)]

GPU_BATCH = 16
TUNING_VIEWS = 500  # times the square root of the number of images
TUNING_RATE = 0.004
START_WEIGHT = 2.2  # of the old weights, where the tuned ones have the square root of the number of images


@dataclass
class Network(NetworkLearner):
    """Scores and regresses a dense grid of anchors, and learns channels from which its head can judge any box.

    A fitted network is fine-tuned: it keeps its graph, so `encoder` and the three widths shape a new one only.

    Attributes:
        side: The image is stretched to about this many pixels squared. It is also the size of the training views.
        zoom: Look a second time at so many times that side, for the small objects. A list adds further looks, which
            share the work and so even out each other's mistakes.
        encoder: A pretrained convolutional network from timm, by name. Without one, a plain encoder is trained.
        width: The feature pyramid's channels at stride 8; the coarser levels grow with it.
        channels: Channels of the map that is pooled around boxes.
        head_width: Units of the head's first layer.
        backbone: The name of a shared analysis whose (rows, columns, channels) map is a second input.
        epochs: Training views for each training image. Training needs PyTorch.
        rate: The peak learning rate.
        decay: The weight decay.
        variety: The share of training pictures that are turned, or get colours that no camera gives.
        scenes: The share of training pictures that are made up of drawn shapes and pasted cut-outs.
        schedule: A fitted network is trained briefly and gently with "tune", and as a new one would be with "full".
        tune_epochs: The epochs of "tune". By default 500 divided by the square root of the number of images.
        retained: The share of its old weights that a fitted network keeps, averaged with the new ones. By default
            none with "full", and with "tune" the more the fewer images there are: about a third with 20.
        prune: Before a fitted network trains on, remove the channels that it needs least, and with them this share
            of its time.
        device: "cpu", "cuda" or "cuda:N". Training uses a GPU if there is one.
        precision: Of the arithmetic on a CPU. A GPU computes in float32.
    """

    settings: ClassVar[tuple[str, ...]] = ("schedule", "tune_epochs", "retained", "prune", "device", "precision")
    uses: ClassVar[tuple[str, ...]] = ("backbone",)

    side: Annotated[int, Limits(ge=64, le=1024)] = 304
    zoom: Zoom | Annotated[tuple[Zoom, ...], Limits(min_length=1, max_length=4)] | None = None
    width: Annotated[int, Limits(ge=16, le=256)] = 48
    channels: Annotated[int, Limits(ge=1, le=128)] = 16
    head_width: Annotated[int, Limits(ge=16, le=1024)] = 128
    backbone: str | None = None
    epochs: Annotated[int, Limits(ge=1)] = 40
    rate: Annotated[float, Limits(gt=0)] = 0.005
    decay: Annotated[float, Limits(ge=0)] = 0.1
    encoder: Annotated[str, Limits(pattern=r"^\w[\w.-]*$")] | None = None
    variety: Share = 0.0
    scenes: Annotated[float, Limits(ge=0, le=0.9)] = 0.0
    schedule: Literal["tune", "full"] = "tune"
    tune_epochs: Annotated[int, Limits(ge=1)] | None = None
    retained: Share | None = None
    prune: Annotated[float, Limits(ge=0, le=0.9)] = 0.0
    device: Device = "cpu"
    precision: Literal["int8", "float32"] = "int8"

    @staticmethod
    def migrate(format: int, parameters: dict[str, Any], state: dict[str, np.ndarray]) -> None:
        migrate_network(parameters, state)

    @property
    def batch_size(self) -> int:
        """How many images `propose_many` should hand over at once."""
        return 1 if self.device == "cpu" else GPU_BATCH

    def prepare(self) -> None:
        """Check and start the network now, so that a fault in it or in the device is reported before any work."""
        self._runtime()

    def fit(self, data: TrainingSet) -> None:
        with needs_torch():
            from cascadekit_plugins.networks.training.trainer import fit_network
        start = Weights.from_state(self.state) if self.state else self.encoder
        widths, plan = (self.width, self.channels, self.head_width), self.plan(len(data.images))
        self.state = fit_network(start, widths, self.backbone, plan, data, self.device).to_state()

    def plan(self, count: int) -> Schedule:
        """Return how `fit` would train on so many images."""
        plan = Schedule(self.epochs * count, self.rate, self.decay, self.variety, self.scenes, self._sides, False)
        if not self.state:
            return plan
        if self.schedule == "tune":
            views = self.tune_epochs * count if self.tune_epochs else round(TUNING_VIEWS * count**0.5)
            # A few images are soon learned by heart. Averaging with the old weights keeps what holds for any image.
            plan = Schedule(views, TUNING_RATE, 0, 0, 0, self._sides, True, START_WEIGHT / (START_WEIGHT + count**0.5))
        return plan._replace(retained=plan.retained if self.retained is None else self.retained, prune=self.prune)

    def compute(self, scene: Scene) -> NetworkView:
        return self.compute_many([scene])[0]

    def compute_many(self, scenes: Sequence[Scene]) -> list[NetworkView]:
        backbones = [scene.shared(self.backbone) if self.backbone else None for scene in scenes]
        return self._runtime().views([scene.image for scene in scenes], backbones, self._sides)

    @property
    def _sides(self) -> tuple[float, ...]:
        return self.side, *(round(self.side * zoom) for zoom in sorted(np.ravel(self.zoom or ()).tolist()))

    def _runtime(self) -> Runtime:
        int8 = self.precision == "int8"
        return self.started(lambda: Runtime(Weights.from_state(self.state), self.device, int8), self.device, int8)


def network_view(scene: Scene, name: str) -> NetworkView:
    """Return the result of the cascade's network called `name`."""
    view = scene.shared(name)
    if not isinstance(view, NetworkView):
        raise ConfigError(f"the analysis {name!r} must be a network")
    return view
