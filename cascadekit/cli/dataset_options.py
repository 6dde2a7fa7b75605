"""The options that say how to read a dataset."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cascadekit.datasets import Dataset

EXIF_CHOICES = {"apply": True, "ignore": False}
CROWD_CHOICES = {"keep": True, "ignore": False}
SIZE_CHOICES = {"scale": True, "ignore": False}


def add_dataset_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how to read a dataset and which of its objects count."""
    group = add_layout_arguments(parser)
    group.add_argument("--no-difficult", dest="difficult", action="store_false", help="leave out difficult objects")
    group.add_argument("--no-truncated", dest="truncated", action="store_false", help="leave out truncated objects")
    group.add_argument("--class", dest="classes", action="append", metavar="NAME", help="keep this class (repeatable)")
    group.add_argument(
        "--crowds", choices=CROWD_CHOICES, help="COCO: whether crowds are objects (default: only CVAT's masks are)"
    )
    group.add_argument(
        "--origin",
        type=int,
        choices=(0, 1),
        help="VOC: the number of the first pixel (default: 0 for CVAT's and Label Studio's files, else 1)",
    )
    group.add_argument("--keypoints", action="store_true", help="YOLO: long rows are poses, not polygons")
    group.add_argument(
        "--labelled-size",
        choices=SIZE_CHOICES,
        help="what to do where labels state another size than the image's (default: scale, if the aspect agrees)",
    )
    group.add_argument("--skip-missing", action="store_true", help="leave out labels whose image is missing or damaged")
    add_range_argument(group)


def add_range_argument(parser: argparse._ActionsContainer) -> None:
    """Add --range, as `value_range`."""
    parser.add_argument(
        "--range",
        dest="value_range",
        nargs=2,
        type=float,
        metavar=("BLACK", "WHITE"),
        help="the values for black and white in 16-bit and float images (default: from each image's own values)",
    )


def add_layout_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add the options that say which images a dataset has, and which way up they are."""
    group = parser.add_argument_group("dataset")
    group.add_argument(
        "--split",
        metavar="S",
        help="a part of the dataset, such as val, or all (default: all; for train, the training split)",
    )
    group.add_argument(
        "--images", type=Path, metavar="DIR", help="COCO, labelme: the images' folder, if it is not found"
    )
    add_exif_argument(group)
    return group


def add_exif_argument(parser: argparse._ActionsContainer) -> None:
    """Add --exif."""
    parser.add_argument(
        "--exif",
        choices=EXIF_CHOICES,
        help="whether boxes refer to images turned by their EXIF orientation (default: by the labels or the format)",
    )


def dataset_from(args: argparse.Namespace, path: Path, *, training: bool = False) -> Dataset:
    """Read a dataset as the options of `add_dataset_arguments` say.

    With `training` and without --split, a dataset that has splits gives its training split, and the log says so.
    """
    from cascadekit.datasets import read_dataset

    names = ("images", "difficult", "truncated", "classes", "origin", "keypoints", "skip_missing", "value_range")
    return read_dataset(
        path,
        args.split,
        exif=exif_from(args),
        crowds=CROWD_CHOICES.get(args.crowds),
        scale=SIZE_CHOICES.get(args.labelled_size),
        training=training,
        **{name: getattr(args, name) for name in names},
    )


def exif_from(args: argparse.Namespace) -> bool | None:
    """Return whether to apply EXIF orientation, or None if the user did not say."""
    return EXIF_CHOICES.get(args.exif)
