"""Someone's detector, as an ONNX file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np

from cascadekit import Component, ConfigError, Floats, InputError, Limits, Scene, Windows
from cascadekit.images import resize
from cascadekit.ordering import best_first
from cascadekit_plugins.networks.sessions import IMAGENET, Device, start_session

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

Layout = Literal["detr", "yolo", "yolov5", "rows", "boxes"]
Outputs = Mapping[str, np.ndarray]

STRIDE = 32
LETTERBOX_GREY = 114


@dataclass(frozen=True)
class Detector(Component):
    """Gives a detector's boxes, blind to class, with the logarithm of their confidence as the column `score`.

    Attributes:
        path: An ONNX file that takes (1, 3, H, W) float32 RGB pixels. It is a setting: pass it to `load`.
        layout: What it returns. "detr" is `logits` and `pred_boxes`, as Transformers names them, and "boxes" is `boxes`
            and `scores`; both are told by those names. "yolo" is (1, 4 + classes, N) as from YOLOv8 and YOLO11,
            "yolov5" is (1, N, 5 + classes), and "rows" is (1, N, 6) corners, confidence and class.
        side: The long side of its input, where the file leaves that open.
        pixels: Their scale: "imagenet" for its mean and deviation, "unit" for 0 to 1, or "bytes". By default "imagenet"
            for DETR, and else "unit".
        count: The most boxes.
        device: "cpu", "cuda" or "cuda:N".
    """

    settings: ClassVar[tuple[str, ...]] = ("path", "device")

    path: str | None = None
    layout: Layout | None = None
    side: Annotated[int, Limits(ge=STRIDE, le=4096)] = 640
    pixels: Literal["imagenet", "unit", "bytes"] | None = None
    count: Annotated[int, Limits(ge=1)] = 2000
    device: Device = "cpu"

    def prepare(self) -> None:
        """Open the file now, so that what is wrong with it is reported before any work."""
        self._opened()

    def generate(self, scene: Scene) -> Windows:
        session, layout = self._opened()
        image, *masks = session.get_inputs()
        canvas, size = self._sizes(image.shape, layout, scene)
        pixels = np.full((*canvas[::-1], 3), LETTERBOX_GREY, np.float32)
        pixels[: size[1], : size[0]] = resize(scene.image, size)
        scale = self.pixels or ("imagenet" if layout == "detr" else "unit")
        mean, deviation = IMAGENET if scale == "imagenet" else (0, 255 if scale == "unit" else 1)
        planes = ((pixels - mean) / deviation).transpose(2, 0, 1)[None].astype(np.float32, order="C")
        inputs = {image.name: planes} | {mask.name: np.ones((1, *canvas[::-1]), np.int64) for mask in masks}
        names = [output.name for output in session.get_outputs()]
        boxes, confidences = READERS[layout](dict(zip(names, session.run(None, inputs), strict=True)))
        rows = best_first(confidences, self.count)
        rows = rows[confidences[rows] > 0]  # padding
        units = np.array([scene.width, scene.height]) / (1 if layout == "detr" else size)
        return Windows(boxes[rows] * np.tile(units, 2), {"score": np.log(confidences[rows])})

    def _sizes(self, shape: list[object], layout: Layout, scene: Scene) -> tuple[tuple[int, int], tuple[int, int]]:
        """Return the input's size and the part that the image fills. DETR is stretched, and the others letterboxed."""
        height, width = shape[2:]
        sides = np.array([scene.width, scene.height])
        if not (isinstance(width, int) and isinstance(height, int)):
            width, height = (np.ceil(sides * self.side / sides.max() / STRIDE).astype(int) * STRIDE).tolist()
        filled = np.maximum(np.rint(sides * min(width / scene.width, height / scene.height)), 1).astype(int)
        return (width, height), (width, height) if layout == "detr" else tuple(filled.tolist())

    def _opened(self) -> tuple[InferenceSession, Layout]:
        if self.path is None:
            raise ConfigError("the source 'detector' needs an ONNX file: pass --set path=FILE, or load(..., path=FILE)")
        if not Path(self.path).is_file():
            raise InputError(f"the detector {self.path} does not exist")
        file = Path(self.path).stat()
        session = _session(self.path, self.device, (file.st_ino, file.st_size, file.st_mtime_ns))
        image, *others = session.get_inputs()
        if len(image.shape) != 4 or image.type != "tensor(float)" or {other.name for other in others} - {"pixel_mask"}:
            raise InputError(f"the detector {self.path} must take only (1, 3, H, W) float32 pixels")
        shapes = {output.name: output.shape for output in session.get_outputs()}
        named = [layout for layout, names in NAMES.items() if names <= shapes.keys()]
        if self.layout in named or self.layout not in (None, *NAMES):
            return session, self.layout  # type: ignore[return-value]
        if named and self.layout is None:
            return session, named[0]
        raise ConfigError(f"the detector {self.path} returns {shapes}: set its layout to yolo, yolov5 or rows")


@lru_cache(maxsize=2)
def _session(path: str, device: str, version: tuple[int, ...]) -> InferenceSession:
    """`version` is part of the key, so that a changed file is read again."""
    return start_session(Path(path), device)


def _corners(centred: Floats) -> Floats:
    return np.hstack([centred[:, :2] - centred[:, 2:4] / 2, centred[:, :2] + centred[:, 2:4] / 2])


def _table(outputs: Outputs, *, transposed: bool = False) -> Floats:
    table: Floats = next(iter(outputs.values()))[0]
    table = table.T if transposed else table
    if table.ndim != 2 or table.shape[1] < 5 or table[:, 4].max(initial=0) > 1:
        raise ConfigError(f"the detector returns (1, {table.shape}), which is not of the layout that was set")
    return table


def _detr(outputs: Outputs) -> tuple[Floats, Floats]:
    logits = outputs["logits"][0]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return _corners(outputs["pred_boxes"][0]), odds[:, :-1].sum(axis=1) / odds.sum(axis=1)  # the last is "no object"


def _yolo(outputs: Outputs) -> tuple[Floats, Floats]:
    table = _table(outputs, transposed=True)
    return _corners(table), table[:, 4:].max(axis=1)


def _yolov5(outputs: Outputs) -> tuple[Floats, Floats]:
    table = _table(outputs)
    return _corners(table), table[:, 4]


def _rows(outputs: Outputs) -> tuple[Floats, Floats]:
    table = _table(outputs)
    return table[:, :4], table[:, 4]


def _boxes(outputs: Outputs) -> tuple[Floats, Floats]:
    return outputs["boxes"].reshape(-1, 4), outputs["scores"].ravel()


NAMES: dict[Layout, set[str]] = {"detr": {"logits", "pred_boxes"}, "boxes": {"boxes", "scores"}}
READERS: dict[Layout, Callable[[Outputs], tuple[Floats, Floats]]] = {
    "detr": _detr,
    "yolo": _yolo,
    "yolov5": _yolov5,
    "rows": _rows,
    "boxes": _boxes,
}
