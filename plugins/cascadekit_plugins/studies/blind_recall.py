"""The recall of sources that never look at the pixels, from annotations alone."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cascadekit import Component, InputError
from cascadekit.boxes import as_boxes, best_matches

if TYPE_CHECKING:
    from cascadekit.experiment import Run

CORNERS = ("x1", "y1", "x2", "y2")
LARGEST_SIDE = 2**14


@dataclass(frozen=True)
class BlindRecall(Component):
    """Runs the sources on blank images, and gives the average recall of all their windows.

    Attributes:
        boxes: A CSV file below the data folder, with a row for each object: its image's width and height, and x1, y1,
            x2 and y2, 0-based and half-open.
    """

    boxes: str = "voc2007-test-boxes.csv"

    def run(self, run: Run) -> dict[str, Any]:
        from cascadekit.evaluation import average_recall

        overlaps: list[np.float32] = []
        for (width, height), objects in _objects_by_image_size(run.machine.locate(self.boxes)).items():
            scene = run.cascade.scene(np.zeros((height, width, 3), np.uint8))
            windows = run.cascade.pools(scene, depth=0)[0]
            overlaps.extend(best_matches(as_boxes(objects), scene.to_original(windows.boxes))[0])
        return {"objects": len(overlaps), "ar": average_recall(overlaps)}


def _objects_by_image_size(path: Path) -> dict[tuple[int, int], list[list[float]]]:
    objects = defaultdict(list)
    with path.open(newline="", encoding="utf-8-sig") as file:
        rows = csv.DictReader(file)
        try:
            for row in rows:
                size, box = (int(row["width"]), int(row["height"])), [float(row[corner]) for corner in CORNERS]
                if not 0 < min(size) <= max(size) <= LARGEST_SIDE or not np.isfinite(box).all():
                    raise ValueError("a value is out of range")
                objects[size].append(box)
        except (KeyError, TypeError, ValueError, csv.Error) as error:
            raise InputError(f"{path}, line {rows.line_num}: needs width, height, x1, y1, x2, y2 ({error})") from error
    return objects
