"""Which images a dataset and its splits have."""

import argparse
import logging

import cv2
import numpy as np
import pytest

from cascadekit import InputError
from cascadekit.cli.dataset_options import add_dataset_arguments, dataset_from
from cascadekit.datasets import is_dataset, read_dataset
from tests.label_files import CAT, XML, YOLO, coco, labelme, lay_out, voc, yolo


def lay_out_yolo(root, names, files=()):
    """Write a labelled image for each name such as images/val/a."""
    labels = {f"{name.replace('images', 'labels')}.txt": YOLO for name in names}
    return lay_out(root, labels | dict(files), [f"{name}.jpg" for name in names])


def ids(*arguments, **options):
    return [example.id for example in read_dataset(*arguments, **options)]


def from_command(path, *words, training=False):
    add_dataset_arguments(parser := argparse.ArgumentParser())
    return dataset_from(parser.parse_args(words), path, training=training)


@pytest.mark.parametrize(
    ("files", "image", "id"),
    [
        ({**voc(XML), "ImageSets/Main/val.txt": "a  1\r\nb -1\r\n"}, "JPEGImages/a.jpg", "a"),
        ({"valid/a_jpg.rf.1f.xml": XML}, "valid/a_jpg.rf.1f.jpg", "valid/a_jpg.rf.1f"),
        ({"valid/_annotations.coco.json": coco(), "train/_annotations.coco.json": coco()}, "valid/a.jpg", 0),
        ({"annotations/instances_val2017.json": coco()}, "val2017/a.jpg", 0),
        ({"valid/labels/a.txt": YOLO}, "valid/images/a.jpg", "a"),
        ({"labels/val/a.txt": YOLO}, "images/val/a.jpg", "a"),
        ({"obj_data/a.txt": YOLO, "val.txt": "data/obj_data/a.jpg"}, "obj_data/a.jpg", "a"),
        ({"validation/labels.json": coco(), "train/labels.json": coco()}, "validation/data/a.jpg", 0),
        ({"annotations/val_labels.json": coco()}, "images/valid/a.jpg", 0),
        ({"annotations/instances_Validation.json": coco()}, "images/Validation/a.jpg", 0),
        ({"val/a.json": labelme()}, "val/a.jpg", "val/a"),
    ],
)
def test_layouts_and_splits(tmp_path, files, image, id):
    (example,) = read_dataset(lay_out(tmp_path, files, image), "val")
    assert (example.id, example.path, example.boxes.tolist()) == (id, tmp_path / image, [[10, 20, 30, 40]])
    with pytest.raises(InputError, match=r"no split 'test'; known: .*[vV]al"):
        read_dataset(tmp_path, "test")


@pytest.mark.parametrize(
    "description",
    [
        "train: [images/train, images/val]\nval: images/holdout\ntest:",
        "path: ../datasets/old\ntrain: [./images/train/, ./images/val/]\nvalidation: ./images/holdout/",
        "path: /content/gone\ntrain: [../images/train, ../images/val]\nval: ../images/holdout\ntest: ../test/images",
        "train: ['C:\\me\\images\\train', 'C:\\me\\images\\val']\nval: C:\\me\\images\\holdout",
        "path: .\ntrain: lists/fit.txt\nval: check.txt",
    ],
)
@pytest.mark.parametrize("name", ["", "data.yaml"])
def test_data_yaml_says_what_the_splits_are(tmp_path, description, name):
    lists = {"lists/fit.txt": "../images/train/a.jpg\n../images/val/b.jpg", "check.txt": "data/images/holdout/c.jpg"}
    files = {"data.yaml": f"{description}\nnames: [cat]", **lists}
    path = lay_out_yolo(tmp_path, ["images/train/a", "images/val/b", "images/holdout/c"], files) / name
    assert (ids(path, "train"), ids(path, "val"), sorted(ids(path))) == (["a", "b"], ["c"], ["a", "b", "c"])
    assert (read_dataset(path, "val")[0].boxes.tolist(), read_dataset(path).classes) == (CAT, ["cat"])
    assert is_dataset(path)


def test_a_description_leads_elsewhere_only_if_it_is_named(tmp_path):
    lay_out_yolo(tmp_path / "datasets/cats", ["train/images/a", "valid/images/b"])
    description = "path: ../datasets/cats\ntrain: train/images\nval: valid/images\nnc: 1"
    lay_out_yolo(tmp_path / "project", ["images/c"], {"cats.yaml": description})
    assert ids(tmp_path / "project/cats.yaml", "val") == ["b"]
    with pytest.raises(InputError, match="not found; to follow paths out of its folder, name that file"):
        read_dataset(tmp_path / "project", "val")


def test_two_splits_are_not_taken_for_one_folder(tmp_path):
    lay_out_yolo(tmp_path, ["images/a"], {"data.yaml": "train: /day/images\nval: /night/images\nnc: 1"})
    with pytest.raises(InputError, match="cannot both be"):
        read_dataset(tmp_path, "val")


def test_orphans_of_another_split_do_not_matter(tmp_path):
    lay_out_yolo(tmp_path, ["images/val/a", "images/train/b"], {"labels/train/night/c.txt": YOLO})
    assert ids(tmp_path, "val") == ["a"]
    with pytest.raises(InputError, match=r"c\.txt"):
        read_dataset(tmp_path, "train")
    assert ids(tmp_path, "train", needs_objects=False) == ["b"]


def test_each_split_comes_from_the_labels_that_have_it(tmp_path):
    names = ["images/train2017/b", "images/train2017/c", "images/val2017/a"]
    lay_out_yolo(tmp_path, names, {"annotations/instances_val2017.json": coco()})
    lay_out(tmp_path, {}, "images/test2017/d.jpg")
    assert ids(tmp_path, "train2017") == ids(tmp_path, training=True) == ["b", "c"]
    assert (ids(tmp_path, "val"), ids(tmp_path)) == ([0], ["b", "c", "a"])
    assert "test split has no labels: 1" in read_dataset(tmp_path).notes[1]
    assert len(ids(tmp_path, needs_objects=False)) == 4


def test_coco_splits_that_each_count_from_zero_can_be_joined(tmp_path):
    files = {f"{split}/_annotations.coco.json": coco() for split in ("train", "valid")}
    assert ids(lay_out(tmp_path, files, ["train/a.jpg", "valid/a.jpg"]), "all") == ["train/0", "valid/0"]


def test_every_readable_suffix_counts_and_the_others_are_noted(tmp_path):
    images = ["images/a.jpg", "images/b.avif", "images/c.jp2", "images/d.mpo", "images/a.boxes.jpg"]
    dataset = read_dataset(lay_out(tmp_path, {**yolo(YOLO), "images/e.dng": ""}, images))
    assert [example.id for example in dataset] == ["a", "b", "c", "d"]
    assert "format cannot be read (convert them to PNG or TIFF): 1" in dataset.notes[0]


@pytest.mark.parametrize(
    ("files", "image", "other"),
    [
        ({"old/labels/a.txt": YOLO}, "old/images/a.jpg", "holiday.jpg"),
        ({"old/labels/a.txt": YOLO}, "old/images/a.jpg", "trip/images/b.jpg"),
        (yolo(YOLO), "images/a.jpg", "2024/b.jpg"),
        (voc(XML), "JPEGImages/a.jpg", "holiday.jpg"),
        ({"labels.json": coco()}, "a.jpg", "holiday.jpg"),
        ({"test/labels.json": coco()}, "test/images/a.jpg", "trip/images/b.jpg"),
    ],
)
def test_an_album_that_holds_a_dataset_is_a_plain_folder(tmp_path, caplog, files, image, other):
    assert is_dataset(
        lay_out(tmp_path, files, [image, "SegmentationClass/a.png", "drawn/a.boxes.jpg", "a.crop001.jpg"])
    )
    assert not is_dataset(lay_out(tmp_path, {}, other))
    assert other in caplog.text


@pytest.mark.parametrize("files", [voc(XML), {"a.json": coco()}, {"images/a.json": labelme()}])
def test_images_without_labels_are_counted(tmp_path, files):
    dataset = read_dataset(lay_out(tmp_path, files, ["images/a.jpg", "images/b.jpg"]))
    assert len(dataset) == 1
    assert dataset.notes[0].endswith(f": 1, in {tmp_path / 'images/b.jpg'}")


@pytest.mark.parametrize(
    ("splits", "chosen"),
    [(["train", "trainval", "val"], "a"), (["test", "trainval", "x"], "b"), (["day", "dusk", "night"], "abc")],
)
def test_training_takes_the_training_split(tmp_path, caplog, splits, chosen):
    lay_out_yolo(tmp_path, [f"images/{split}/{name}" for split, name in zip(splits, "abc", strict=True)])
    with caplog.at_level(logging.INFO, "cascadekit"):
        assert "".join(example.id for example in from_command(tmp_path, training=True)) == chosen
    assert ("Training on the split 'train" in caplog.text) == (len(chosen) == 1)
    assert len(from_command(tmp_path, "--split", "all", training=True)) == len(from_command(tmp_path)) == 3


def test_training_does_not_guess_among_held_out_splits(tmp_path):
    with pytest.raises(InputError, match="no training split: pass --split with adapt, test or all"):
        read_dataset(lay_out_yolo(tmp_path, ["images/adapt/a", "images/test/b"]), training=True)


def test_the_options_reach_the_examples(tmp_path):
    files = {"a.json": coco({"file_name": "a.png", "width": 160}, bbox=[20, 20, 40, 20], iscrowd=1)}
    cv2.imwrite(str(lay_out(tmp_path, files, ()) / "a.png"), np.full((50, 80), 1200, np.uint16))
    (example,) = from_command(tmp_path, "--range", "1000", "2000", "--crowds", "keep", "--labelled-size", "scale")
    assert (example.boxes.tolist(), example.image()[0, 0].tolist()) == (CAT, [51] * 3)
