"""A cascadekit plugin: objects tend to differ in colour from what surrounds them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np

from cascadekit import Component, Limits, Registry, Scene, Windows, hookimpl
from cascadekit.boxes import areas, clipped


@dataclass(frozen=True)
class LabSums:
    """An analysis: the integral image of the scene's Lab colours. All features that ask for it share one."""

    def compute(self, scene: Scene) -> np.ndarray:
        return cv2.integral(cv2.cvtColor(scene.image, cv2.COLOR_RGB2Lab), sdepth=cv2.CV_64F)


@dataclass(frozen=True)
class ColourContrast(Component):
    """The distance between the mean colours of a window and of a ring around it; 0 where there is no ring.

    Attributes:
        margin: The ring's thickness, as a share of the window's side.
    """

    margin: Annotated[float, Limits(gt=0, le=4)] = 0.25

    def compute(self, scene: Scene, windows: Windows) -> np.ndarray:
        sums = scene.get(LabSums())
        margins = self.margin * (windows.boxes[:, 2:] - windows.boxes[:, :2])
        grown = windows.boxes + np.hstack([-margins, margins])
        inner, outer = (clipped(boxes.round(), scene.width, scene.height) for boxes in (windows.boxes, grown))
        inside, ring_areas = _totals(sums, inner), areas(outer) - areas(inner)
        ring_means = (_totals(sums, outer) - inside) / np.maximum(ring_areas, 1)[:, None]
        distances = np.linalg.norm(inside / areas(inner)[:, None] - ring_means, axis=1)
        return np.where(ring_areas > 0, distances / 255, 0)


def _totals(sums: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    left, top, right, bottom = boxes.astype(int).T
    return np.asarray(sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left])


@hookimpl
def cascadekit_register(registry: Registry) -> None:
    registry.add("feature", "colour-contrast", ColourContrast)
    registry.add_configs(Path(__file__).with_name("conf"))
