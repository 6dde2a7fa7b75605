"""The options that several commands share, and what they turn into."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cascadekit.core.cascade import Cascade
    from cascadekit.datasets import Dataset
    from cascadekit.runs import Report

EXIF_CHOICES = {"apply": True, "ignore": False}


def add_dataset_arguments(parser: argparse.ArgumentParser) -> None:
    """Add DATASET and the options that say how to read it and which of its objects count."""
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="a VOC, COCO or YOLO folder, or a COCO JSON file")
    group = add_layout_arguments(parser)
    group.add_argument("--no-difficult", dest="difficult", action="store_false", help="leave out difficult objects")
    group.add_argument("--no-truncated", dest="truncated", action="store_false", help="leave out truncated objects")
    group.add_argument("--class", dest="classes", action="append", metavar="NAME", help="keep this class (repeatable)")
    group.add_argument(
        "--origin", type=int, choices=(0, 1), default=1, help="VOC: the number of the first pixel (default: 1)"
    )
    group.add_argument("--keypoints", action="store_true", help="YOLO: long rows are poses, not polygons")


def add_layout_arguments(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    """Add the options that say which images a dataset has, and which way up they are."""
    group = parser.add_argument_group("dataset")
    group.add_argument("--split", metavar="S", help="a part of the dataset, such as val (default: all of it)")
    group.add_argument("--images", type=Path, metavar="DIR", help="COCO: the images' folder, if it is not found")
    add_exif_argument(group)
    return group


def add_exif_argument(parser: "argparse._ActionsContainer") -> None:
    """Add --exif."""
    parser.add_argument(
        "--exif",
        choices=EXIF_CHOICES,
        help="whether boxes refer to images turned by their EXIF orientation (default: by the labels or the format)",
    )


def add_output_arguments(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    """Add the options that say where proposals go."""
    from cascadekit.formats.catalog import SUFFIXES, WRITABLE

    group = parser.add_argument_group("output")
    group.add_argument("--out", type=Path, metavar="FILE", help="where to write (default: standard output)")
    by_suffix = ", ".join(f"{name} for {suffix}" for suffix, name in SUFFIXES.items())
    group.add_argument("--format", metavar="F", help=f"{', '.join(WRITABLE)} (default: {by_suffix})")
    group.add_argument("--overwrite", action="store_true", help="replace a finished output")
    return group


def exit_status(report: "Report") -> int:
    """Name the images that failed, and return the status to exit with."""
    for failure in report.failures:
        print(f"cascadekit: error: {failure}", file=sys.stderr)
    if report.failures and report.images > 1:
        print(
            f"cascadekit: {len(report.failures)} of {report.images} images failed, and have no boxes", file=sys.stderr
        )
    return 1 if report.failures else 0


def dataset_from(args: argparse.Namespace) -> "Dataset":
    """Read the dataset that `add_dataset_arguments` describes."""
    from cascadekit.datasets import read_dataset

    names = ("images", "difficult", "truncated", "classes", "origin", "keypoints")
    return read_dataset(args.dataset, args.split, exif=exif_from(args), **{name: getattr(args, name) for name in names})


def exif_from(args: argparse.Namespace) -> bool | None:
    """Return whether to apply EXIF orientation, or None if the user did not say."""
    return EXIF_CHOICES.get(args.exif)


def add_jobs_argument(parser: "argparse._ActionsContainer") -> None:
    """Add --jobs."""
    parser.add_argument("--jobs", type=int, metavar="N", default=1, help="workers, or -1 for one a core (default: 1)")


def add_model_arguments(parser: "argparse._ActionsContainer") -> None:
    """Add --model, which is None unless given, and --set."""
    parser.add_argument("--model", metavar="NAME|FILE", help="a model's name or file (default: default)")
    parser.add_argument(
        "--set",
        dest="settings",
        action="append",
        default=[],
        type=_setting,
        metavar="NAME=VALUE",
        help="a setting of the model for this machine, such as device=cuda (repeatable)",
    )


def model_from(args: argparse.Namespace) -> "Cascade":
    """Load the model that `add_model_arguments` describes."""
    from cascadekit.assembly.model_file import DEFAULT_MODEL, load

    return load(DEFAULT_MODEL if args.model is None else args.model, **dict(args.settings))


def positive(text: str) -> int:
    """Parse a whole number of at least 1."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)


def _setting(text: str) -> tuple[str, Any]:
    import json

    name, separator, value = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"must be NAME=VALUE, not {text!r}")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
