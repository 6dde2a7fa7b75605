"""PASCAL VOC's layout: an XML file for each image, with boxes in whole pixels that count from 1."""

from html import escape
from pathlib import Path

import numpy as np

from cascadekit.formats.conventions import MATLAB
from cascadekit.formats.labelled.folder import CLASS, Labelled, origin
from cascadekit.formats.labelled.outlines import outlines
from cascadekit.formats.records import Run

IMAGE = """<annotation>
  <folder>JPEGImages</folder>
  <filename>{name}</filename>
  <source><annotation>{origin}</annotation></source>
  <size><width>{size[0]}</width><height>{size[1]}</height><depth>3</depth></size>
  <segmented>0</segmented>
{objects}</annotation>
"""
OBJECT = f"""  <object>
    <name>{CLASS}</name><pose>Unspecified</pose><truncated>0</truncated><difficult>0</difficult>
    <bndbox><xmin>%d</xmin><ymin>%d</ymin><xmax>%d</xmax><ymax>%d</ymax></bndbox>
    <score>%.4f</score>%s
  </object>
"""


def write(labelled: Labelled, run: Run, folder: Path) -> None:
    """Write Annotations/, and the lists of images and classes that CVAT asks for."""
    (folder / "Annotations").mkdir()
    stems = []
    for name, record in labelled:
        size = record.entry.size
        boxes = np.minimum(MATLAB.from_xyxy(np.rint(record.boxes)), size * 2).tolist()
        polygons = [_polygon(points, size) for points in outlines(record) or ()] or [""] * len(boxes)
        rows = zip(boxes, record.scores.tolist(), polygons, strict=True)
        objects = "".join(OBJECT % (*box, score, polygon) for box, score, polygon in rows)
        text = IMAGE.format(name=escape(name), origin=escape(origin(run)), size=size, objects=objects)
        (folder / "Annotations" / name).with_suffix(".xml").write_text(text, "utf-8")
        stems.append(Path(name).stem)
    (folder / "ImageSets/Main").mkdir(parents=True)
    (folder / "ImageSets/Main/train.txt").write_text("".join(f"{stem}\n" for stem in stems), "utf-8")
    (folder / "labelmap.txt").write_text(f"{CLASS}:::\n")


def _polygon(points: np.ndarray, size: tuple[int, int]) -> str:
    """VOC has no polygons. These are written as supervision reads them."""
    pixels = enumerate(np.minimum(np.rint(points).astype(int) + 1, size).tolist(), 1)
    return "\n    <polygon>" + "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in pixels) + "</polygon>"
