"""A generated data folder for the tests of training and experiments."""

import numpy as np
import pytest
from PIL import Image

WIDTH, HEIGHT = 96, 64
SPLITS = {"train": range(8), "val": range(8, 12), "trainval": range(12), "test": range(12, 14)}
SMALL_CASCADE = """
sources: {sp123: {}, prior: {count: 300}}
layers:
  main:
    features: {ss: {}, be: {}}
    ranker: {name: rr, ridge: 1.0}
    selectors: {greedy: {}}
"""


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    """A folder with `voc2007`, whose images hold a red or a blue block, and the CSV file of its boxes."""
    root = tmp_path_factory.mktemp("data")
    voc = root / "voc2007"
    for folder in ("Annotations", "JPEGImages", "ImageSets/Main"):
        (voc / folder).mkdir(parents=True)
    rng, rows = np.random.default_rng(0), ["image,width,height,x1,y1,x2,y2"]
    for number in range(14):
        pixels = rng.integers(100, 120, (HEIGHT, WIDTH, 3), np.uint8)
        x1, y1 = rng.integers(6, 24, 2)
        x2, y2 = rng.integers(24, 36, 2) + np.array([x1, y1])
        name, colour = ("red", (230, 20, 20)) if number % 2 else ("blue", (20, 20, 230))
        pixels[y1:y2, x1:x2] = colour
        Image.fromarray(pixels).save(voc / f"JPEGImages/{number}.jpg", quality=95)
        (voc / f"Annotations/{number}.xml").write_text(
            f"<annotation><object><name>{name}</name><truncated>{int(number % 3 == 0)}</truncated><bndbox>"
            f"<xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
            "</bndbox></object></annotation>"
        )
        rows.append(f"{number},{WIDTH},{HEIGHT},{x1},{y1},{x2},{y2}")
    for split, numbers in SPLITS.items():
        (voc / f"ImageSets/Main/{split}.txt").write_text("\n".join(map(str, numbers)))
    (root / "voc2007-test-boxes.csv").write_text("\n".join(rows))
    return root


@pytest.fixture
def own_configs(tmp_path):
    """A user's config folder with `cascade=small`."""
    (tmp_path / "conf/cascade").mkdir(parents=True)
    (tmp_path / "conf/cascade/small.yaml").write_text(SMALL_CASCADE)
    return tmp_path / "conf"
