"""Turns labels into examples, by comparing them with their images."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cascadekit.datasets.example import UNKNOWN_SIZE, Example
from cascadekit.datasets.frames import Frame, frames_of
from cascadekit.datasets.labels import Box, Entry, Labelled, composed
from cascadekit.datasets.reading import Reading
from cascadekit.errors import InputError
from cascadekit.images.files import read_header
from cascadekit.images.header import Header

ROUNDING = 0.5  # pixels by which a box may leave the image without a note
FAR_OUT = 0.1  # the share of a side by which a misread box leaves it
FEWEST_BOXES = 10  # to judge a dataset's units by


def examples_of(entries: Sequence[Entry], reading: Reading) -> list[Example]:
    """Return an example for each entry, with the objects that have an area inside the image."""
    for id, count in Counter(str(entry.id) for entry in entries).items():
        if count > 1:
            paths = " and ".join([str(entry.image) for entry in entries if str(entry.id) == id][:2])
            raise InputError(f"{paths} have the same id, {id!r}; name one label file or split")
    headers = [_header(entry, reading) for entry in entries]
    if reading.skip_missing:
        entries = [entry for entry, header in zip(entries, headers, strict=True) if header]
        headers = [header for header in headers if header]
    frames = frames_of(entries, headers, reading)
    if reading.needs_objects:
        _check_units(entries, frames)
    return [_example(entry, frame, reading) for entry, frame in zip(entries, frames, strict=True)]


def _header(entry: Entry, reading: Reading) -> Header | None:
    try:
        return read_header(entry.image)
    except InputError as error:
        case = f"{entry.image} ({error})"
    if reading.skip_missing:
        reading.note("images left out because they cannot be read", case)
    elif reading.needs_objects and not entry.labelled_size and any(one.is_relative for one in entry.objects):
        raise InputError(f"cannot read the image {case}, whose size its labels need: mend it, or pass --skip-missing")
    else:
        reading.note("images that cannot be read, so their labelled size is unchecked", case)
    return None


def _check_units(entries: Sequence[Entry], frames: Sequence[Frame]) -> None:
    """Refuse boxes that are plainly not what their format says, instead of clipping them all."""
    count = fractions = outside = 0
    for entry, (_, _, (width, height)) in zip(entries, frames, strict=True):
        for (_, _, right, bottom), *_, is_relative in entry.objects if width > 1 else ():
            if not is_relative:
                count += 1
                fractions += 0 < right <= 1 + FAR_OUT and 0 < bottom <= 1 + FAR_OUT
                outside += right > width * (1 + FAR_OUT) or bottom > height * (1 + FAR_OUT)
    if count and fractions == count:
        raise InputError(
            f"the boxes of {entries[0].image} and the rest are fractions of the image: they must be pixels"
        )
    if count >= FEWEST_BOXES and outside > count / 2:
        raise InputError(
            f"{outside} of {count} boxes reach far outside their images: were those resized after labelling, "
            "or are x2, y2 given where a width and height belong?"
        )


def _example(entry: Entry, frame: Frame, reading: Reading) -> Example:
    width, height = frame.size
    scale = (1.0, 1.0) if frame.size == frame.labelled else (width / frame.labelled[0], height / frame.labelled[1])
    unit = entry.labelled_size or (1, 1)
    factors = [(width / unit[0], height / unit[1]) if one.is_relative else scale for one in entry.objects]
    limits = (math.inf, math.inf) if frame.size == UNKNOWN_SIZE else frame.size
    kept: list[Labelled] = []
    boxes: list[Box] = []
    ignored: list[Box] = []
    for one, (across, down) in zip(entry.objects, factors, strict=True):
        x1, y1, x2, y2 = one.box[0] * across, one.box[1] * down, one.box[2] * across, one.box[3] * down
        box = max(x1, 0), max(y1, 0), min(x2, limits[0]), min(y2, limits[1])
        if box[2] <= box[0] or box[3] <= box[1]:
            reading.note("boxes dropped because they are empty or outside the image", entry.image)
        elif one.is_ignored:
            ignored.append(box)
        else:
            if max(-x1, -y1, x2 - limits[0], y2 - limits[1]) > ROUNDING:
                reading.note("boxes clipped to the image", entry.image)
            kept.append(one)
            boxes.append(box)
    coco = entry.coco
    if coco is not None and set(factors) - {(1, 1)}:
        coco = replace(coco, xywh=coco.xywh * np.tile(factors, 2), areas=coco.areas * np.prod(factors, axis=1))
    _, labels, difficult, truncated, *_ = zip(*kept, strict=True) if kept else ((),) * 4
    return Example(
        entry.id,
        entry.image,
        frame.size,
        np.array(boxes, np.float32),
        tuple(map(composed, labels)),
        difficult,
        truncated,
        frame.exif,
        coco,
        ignored=np.array(ignored, np.float32),
        value_range=reading.value_range,
    )
