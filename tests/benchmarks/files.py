"""Each dataset reader and writer and each proposals format, also with masks, at one and at ten times the size."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cascadekit import Cascade, Layer, installed
from cascadekit.datasets import read_dataset
from cascadekit.formats import read_proposals
from cascadekit.formats.catalog import DATASETS, WRITABLE
from cascadekit.runs import merge_files, propose_files
from tests.pictures import noise, save_picture
from tests.toys import Scatter, toys_registered

OBJECTS = 5
OBJECT = "<object><name>cat</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object>"


@dataclass(frozen=True)
class Discs:
    """Twenty boxes with a round mask in each."""

    def generate(self, scene):
        disc = 30 - np.hypot(*np.mgrid[-31.5:32, -31.5:32])
        return Scatter(20).generate(scene).with_columns(masks=np.tile(disc.ravel(), (20, 1)))


def add_arguments(parser):
    parser.add_argument("--images", type=int, default=200, help="so many, then ten times as many (default: 200)")


def run(args):
    small, large = (dict(measure(count)) for count in (args.images, 10 * args.images))
    print(f"{'CPU seconds, 1,000 boxes an image':36}{args.images:8}{10 * args.images:8}")
    for step in small:
        print(f"{step:36}{small[step]:8.2f}{large[step]:8.2f}")
    return {step: [small[step], large[step]] for step in small}


def measure(count):
    with TemporaryDirectory() as name, toys_registered():
        folder = Path(name)
        lay_out(folder, count)
        for layout in ("voc", "coco", "yolo"):
            yield f"read a {layout} dataset", seconds(read_dataset, folder / layout)
        native, dataset = folder / "all.proposals", read_dataset(folder / "voc")
        propose_files(Cascade([Scatter(1000)], [Layer()]), folder / "voc", native)
        for format in WRITABLE:
            out = folder / f"{format} output"
            yield f"write {format}", seconds(merge_files, [native], out, format=format)
            yield f"read {format}", seconds(read_proposals, out, format, dataset)
        installed().add("source", "discs", Discs)
        for name, source in [("20 boxes", Scatter(20)), ("20 masks", Discs())]:
            propose_files(Cascade([source], [Layer()]), folder / "voc", native, overwrite=True)
            for format in ("native", "coco", *DATASETS):
                out = folder / f"{format} with {name}"
                options = {"format": format, "images": folder / "voc" if format in DATASETS else None}
                yield f"write {format}, {name}", seconds(merge_files, [native], out, **options)
                if format not in DATASETS:
                    yield f"read {format}, {name}", seconds(read_proposals, out, format, dataset)


def lay_out(folder, count):
    picture = save_picture(folder / "picture.jpg", noise(size=(100, 75)))
    for part in ("voc/images", "voc/Annotations", "coco/images", "yolo/images", "yolo/labels"):
        (folder / part).mkdir(parents=True)
    for id in range(count):
        for layout in ("voc", "coco", "yolo"):
            os.link(picture, folder / f"{layout}/images/{id}.jpg")
        (folder / f"voc/Annotations/{id}.xml").write_text(f"<annotation>{OBJECT * OBJECTS}</annotation>")
        (folder / f"yolo/labels/{id}.txt").write_text("".join(f"{n} 0.5 0.5 0.2 0.2\n" for n in range(OBJECTS)))
    images = [{"id": id, "file_name": f"{id}.jpg"} for id in range(count)]
    annotations = [{"image_id": id, "bbox": [0, 0, 9, 9]} for id in range(count)] * OBJECTS
    (folder / "coco/instances.json").write_text(json.dumps({"images": images, "annotations": annotations}))


def seconds(function, *arguments, **options):
    """CPU time, with that of the process that parses binary files."""
    before = sum(os.times()[:4])
    function(*arguments, **options)
    return sum(os.times()[:4]) - before
