"""Made-up COCO files, and what pycocotools makes of them."""

import contextlib
import io
import json

import numpy as np
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

COUNTS = [10, 100, 1000]
WIDTH, HEIGHT = 640, 480


def write_dataset(path, images, seed=0):
    """Write annotations with crowds, empty boxes, boxes past the border, and areas that are not the box's."""
    rng, annotations = np.random.default_rng(seed), []
    Image.new("L", (WIDTH, HEIGHT)).save(path.with_name("blank.png"))
    for image in range(images):
        centre = rng.uniform(0, 400, 2)
        for _ in range(rng.integers(15)):
            size = (rng.choice([0, 20, 35, 95, 200], p=[0.02, 0.3, 0.2, 0.28, 0.2]) * rng.uniform(0.8, 1.2, 2)).round()
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image,
                    "category_id": int(rng.integers(1, 4)),
                    "bbox": [*(centre + rng.normal(0, 8, 2)).round(), *size],
                    "area": rng.choice([size.prod() * 0.7, 32**2, 96**2], p=[0.9, 0.05, 0.05]),
                    "iscrowd": int(rng.random() < 0.1),
                }
            )
    content = {
        "images": [{"id": id, "file_name": "blank.png", "width": WIDTH, "height": HEIGHT} for id in range(images)],
        "annotations": annotations,
        "categories": [{"id": id, "name": f"class {id}"} for id in (1, 2, 3)],
    }
    path.write_text(json.dumps(content))


def write_results(annotations, path, count, seed=0):
    """Write `count` boxes an image around its objects, unsorted, with tied scores and overlaps on thresholds."""
    rng, truth = np.random.default_rng(seed), {}
    content = json.loads(annotations.read_bytes())
    for annotation in content["annotations"]:
        truth.setdefault(annotation["image_id"], []).append(annotation["bbox"])
    with path.open("w") as file:
        for number, image in enumerate(content["images"]):
            near = rng.choice(np.array(truth.get(image["id"], [[0, 0, 50, 50]]), float), count)
            boxes = np.maximum((near + rng.normal(0, 0.3, near.shape) * near[:, [2, 3, 2, 3]]).round(), 1)
            rows = [
                {"image_id": image["id"], "category_id": 1, "bbox": box, "score": score}
                for box, score in zip(boxes.tolist(), rng.random(count).round(2).tolist(), strict=True)
            ]
            file.write(("," if number else "[") + json.dumps(rows)[1:-1])
        file.write("]")


def load(annotations, results):
    """Return pycocotools' evaluator, set for proposals."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(annotations)
        evaluator = COCOeval(truth, truth.loadRes(str(results)), "bbox")
    evaluator.params.useCats, evaluator.params.maxDets = 0, COUNTS
    return evaluator


def average_recalls(evaluator):
    """Return AR as (all, small, medium, large) by COUNTS."""
    with contextlib.redirect_stdout(io.StringIO()):
        evaluator.evaluate()
        evaluator.accumulate()
    return evaluator.eval["recall"][:, 0].mean(axis=0)


def same_table(metrics):
    """Arrange cascadekit's figures as `average_recalls` does."""
    return np.array([[group[f"ar@{count}"] for count in COUNTS] for group in (metrics, *metrics["by_size"].values())])
