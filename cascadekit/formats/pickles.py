"""The pickles of Detectron2, MMDetection, and Detectron, PCL and wetectron."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.errors import InputError
from cascadekit.formats.conventions import INCLUSIVE, XYWH, XYXY
from cascadekit.formats.pickle_reading import load_plain
from cascadekit.formats.pickle_writing import Items, write_dict
from cascadekit.formats.records import Key, Results
from cascadekit.formats.table import Table

BOX_MODES = {0: XYXY, 1: XYWH}  # Detectron2's XYXY_ABS and XYWH_ABS


def write_detectron2(results: Results, keys: Sequence[Key], file: BinaryIO) -> None:
    """Write parallel lists. Detectron2 sorts by score again, which would reverse the order of equal ones."""
    boxes = Items(record.boxes for record in results.records())
    logits = Items(strictly_falling(record.scores) for record in results.records())
    write_dict([("ids", Items(keys)), ("boxes", boxes), ("objectness_logits", logits)], file)


def write_inclusive(id_field: str, results: Results, keys: Sequence[Key], file: BinaryIO) -> None:
    """Write parallel lists for Detectron's descendants, whose ids must all be of one type to be sorted."""
    ids = keys if all(isinstance(key, int) for key in keys) else [name.id for name in results.names]
    boxes = Items(INCLUSIVE.from_xyxy(record.boxes) for record in results.records())
    scores = Items(record.scores for record in results.records())
    write_dict([(id_field, Items(ids)), ("boxes", boxes), ("scores", scores)], file)


def write_mmdetection(results: Results, keys: Sequence[Key], file: BinaryIO) -> None:
    """Write a dict by file name."""
    values = ({"bboxes": record.boxes, "scores": record.scores} for record in results.records())
    write_dict(zip(keys, values, strict=True), file)


def strictly_falling(scores: Floats) -> Floats:
    """Lower each score that equals the one before it by the smallest step that float32 has."""
    bits = scores.view(np.int32).astype(np.int64)
    steps = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)  # neighbouring floats are neighbouring integers
    ranks = np.arange(len(scores))
    steps = np.minimum.accumulate(steps + ranks) - ranks
    return np.where(steps < 0, -steps | 0x80000000, steps).astype(np.uint32).view(np.float32)


def read(format: str | None, path: Path) -> Table:
    """Read any of these pickles. Without a format, its keys tell which it is."""
    content = load_plain(path)
    format = format or _format_of(content)
    table = _read_mmdetection(content) if format == "mmdetection" else _read_lists(content, format)
    table.format = format
    return table


def _format_of(content: Any) -> str:
    if not isinstance(content, dict) or "boxes" not in content:
        return "mmdetection"
    if "objectness_logits" in content or "bbox_mode" in content:
        return "detectron2"
    return "pcl" if "indexes" in content else "wetectron"


def _read_lists(content: Any, format: str) -> Table:
    if not isinstance(content, dict) or "boxes" not in content or not {"ids", "indexes"} & set(content):
        raise InputError(f"it is not a {format} file, which is a dict with `boxes` and `ids` or `indexes`")
    ids, boxes = list(content["indexes" if "indexes" in content else "ids"]), list(content["boxes"])
    score_field = "objectness_logits" if "objectness_logits" in content else "scores"
    scores = list(content[score_field]) if score_field in content else [None] * len(ids)
    if not len(ids) == len(boxes) == len(scores):
        raise InputError(f"it has {len(ids)} ids, {len(boxes)} arrays of boxes and {len(scores)} of scores")
    convention = BOX_MODES.get(content.get("bbox_mode", 0)) if format == "detectron2" else INCLUSIVE
    if convention is None:
        raise InputError("its bbox_mode is neither XYXY_ABS nor XYWH_ABS")
    table = Table()
    for id, own_boxes, own_scores in zip(ids, boxes, scores, strict=True):
        table.add(id, own_boxes, own_scores, convention)
    return table


def _read_mmdetection(content: Any) -> Table:
    if isinstance(content, list):  # version 2
        table = Table(keyed_by="position")
        for position, boxes in enumerate(content):
            table.add(position, boxes)
        return table
    if not isinstance(content, dict) or not all(isinstance(row, dict) and "bboxes" in row for row in content.values()):
        raise InputError("it has neither `boxes` and `ids`, nor `bboxes` for each file name")
    table = Table(keyed_by="file")
    for name, row in content.items():
        table.add(name, row["bboxes"], row.get("scores"))
    return table
