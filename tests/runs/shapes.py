"""A calibrated model that finds the bright shapes on a dark ground, with their masks, and pictures for it."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np
import pytest

import cascadekit
from cascadekit import Cascade, Component, Layer, Windows
from cascadekit.core.curves import Calibration

SIZE = (120, 80)
BOXES = [[8, 16, 40, 48], [64, 8, 96, 72], [104, 48, 112, 56]]
CONFIDENCES = [1, 0.8, 0.4]  # the last is below the cut


@dataclass(frozen=True)
class Bright(Component):
    working_columns: ClassVar = ("scratch",)
    masks: bool = True

    def generate(self, scene):
        grey = scene.image[..., 0]
        _, labels, stats, _ = cv2.connectedComponentsWithStats((grey > 50).astype(np.uint8))
        boxes = np.hstack([stats[1:, :2], stats[1:, :2] + stats[1:, 2:4]])
        parts = [(labels[y1:y2, x1:x2] == n, grey[y1:y2, x1:x2]) for n, (x1, y1, x2, y2) in enumerate(boxes, 1)]
        columns = {
            "score": [np.median(values[inside]) for inside, values in parts],
            "corner": boxes[:, :2],
            "scratch": boxes[:, 0],
        }
        if self.masks:
            grids = [cv2.resize(inside * np.float32(2) - 1, (32, 32)) for inside, _ in parts]
            columns["masks"] = np.reshape(grids, (-1, 32 * 32))
        return Windows(boxes, columns)


def picture():
    """An L, a tall block and a small dim one."""
    pixels = np.zeros((*SIZE[::-1], 3), np.uint8)
    for (x1, y1, x2, y2), confidence in zip(BOXES, CONFIDENCES, strict=True):
        pixels[y1:y2, x1:x2] = 255 * confidence
    pixels[16:32, 24:40] = 0
    return pixels


def bitmaps():
    return [picture()[..., 0] == 255 * confidence for confidence in CONFIDENCES]


def model(**options):
    return Cascade([Bright(**options)], [Layer()], calibration=Calibration((0, 255), (0, 1), cut=0.5))


@pytest.fixture
def shapes(tmp_path, monkeypatch):
    """Work in a folder with photos/a.png, the empty photos/b.png and the models, and give a way to run commands."""
    from cascadekit.cli import main
    from tests.pictures import save_picture

    monkeypatch.chdir(tmp_path)
    cascadekit.installed().add("source", "bright", Bright)
    cascadekit.save(model(), "masks.model")
    cascadekit.save(model(masks=False), "boxes.model")
    save_picture(tmp_path / "photos/a.png", picture())
    save_picture(tmp_path / "photos/b.png", 0 * picture())

    def run(line, model="masks.model"):
        words = line.split()
        return main(words + ["--model", model] * (words[0] in ("find", "propose")))

    yield run
    cascadekit.installed.cache_clear()
