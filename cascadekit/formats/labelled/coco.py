"""A COCO annotation file, with each object's confidence as `score` and its mask as RLE."""

from pathlib import Path

import msgspec

from cascadekit.formats.coco import Rle, segmentations
from cascadekit.formats.conventions import XYWH
from cascadekit.formats.labelled.folder import CLASS, Labelled, origin
from cascadekit.formats.records import Run


class _Annotation(msgspec.Struct, gc=False):
    id: int
    image_id: int
    bbox: list[float]
    area: float
    score: float
    segmentation: Rle | tuple[()]
    category_id: int = 1
    iscrowd: int = 0


def write(labelled: Labelled, run: Run, folder: Path) -> None:
    """Write instances.json. Ids count from 1, as pycocotools never finds an annotation whose id is 0."""
    head = {
        "info": {"description": origin(run)},
        "licenses": [],
        "categories": [{"id": 1, "name": CLASS, "supercategory": ""}],
    }
    images, count = [], 0
    with (folder / "instances.json").open("xb") as file:
        file.write(msgspec.json.encode(head)[:-1] + b',\n"annotations":[')
        for id, (name, record) in enumerate(labelled, 1):
            images.append({"id": id, "file_name": name, "width": record.entry.size[0], "height": record.entry.size[1]})
            boxes = XYWH.from_xyxy(record.boxes)
            areas = boxes[:, 2] * boxes[:, 3] if record.masks is None else record.masks.areas()
            masks = [mask or () for mask in segmentations(record)]
            rows = zip(boxes.tolist(), areas.tolist(), record.scores.tolist(), masks, strict=True)
            if own := [_Annotation(number, id, *row) for number, row in enumerate(rows, count + 1)]:
                file.write((b",\n" if count else b"\n") + msgspec.json.encode(own)[1:-1])
            count += len(own)
        file.write(b'\n],\n"images":' + msgspec.json.encode(images) + b"}\n")
