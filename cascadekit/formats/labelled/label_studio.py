"""Label Studio's tasks, with the objects as predictions: rectangles or, for masks, polygons."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from cascadekit.formats.conventions import XYWH
from cascadekit.formats.labelled.folder import CLASS, Labelled, origin
from cascadekit.formats.labelled.outlines import outlines
from cascadekit.formats.records import Record, Run

INTERFACE = f"""<View>
  <Image name="image" value="$image" zoom="true"/>
  <RectangleLabels name="box" toName="image"><Label value="{CLASS}"/></RectangleLabels>
  <PolygonLabels name="outline" toName="image"><Label value="{CLASS}"/></PolygonLabels>
</View>
"""


def write(labelled: Labelled, run: Run, folder: Path) -> None:
    """Write tasks.json, whose images are local files below the folder, and the labelling interface config.xml."""
    with (folder / "tasks.json").open("xb") as file:
        file.write(b"[")
        for number, (name, record) in enumerate(labelled):
            score = float(record.scores.mean()) if len(record.scores) else 0.0
            prediction = {"model_version": origin(run), "score": score, "result": _regions(record)}
            task = {"data": {"image": f"/data/local-files/?d=images/{quote(name)}"}, "predictions": [prediction]}
            file.write((b",\n" if number else b"\n") + msgspec.json.encode(task))
        file.write(b"\n]\n")
    (folder / "config.xml").write_text(INTERFACE)


def _regions(record: Record) -> list[dict[str, Any]]:
    """Coordinates are percentages of the image's sides."""
    width, height = size = record.entry.size
    values: list[dict[str, Any]]
    if polygons := outlines(record):
        tool, kind = "outline", "polygonlabels"
        values = [{"points": (100 * points / size).clip(0, 100).tolist(), "closed": True} for points in polygons]
    else:
        tool, kind = "box", "rectanglelabels"
        boxes = (100 * XYWH.from_xyxy(record.boxes) / (size * 2)).tolist()
        values = [{"x": x, "y": y, "width": w, "height": h, "rotation": 0} for x, y, w, h in boxes]
    common = {"type": kind, "from_name": tool, "to_name": "image", "original_width": width, "original_height": height}
    return [
        {"id": f"object{row}", **common, "image_rotation": 0, "score": score, "value": {**value, kind: [CLASS]}}
        for row, (value, score) in enumerate(zip(values, record.scores.tolist(), strict=True))
    ]
