"""The options that several commands share, and what they turn into."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cascadekit.core.cascade import Cascade
    from cascadekit.runs import Report

# Written out, as the formats' table would import NumPy for help.
FORMATS_HELP = (
    "results as coco (.json; the default), csv (.csv), native (.proposals), detectron2, mmdetection, pcl, wetectron,"
    " fast-rcnn (.mat), fast-rcnn-demo, fast-rcnn-ijcv, detreg or opencv; or a dataset's folder as yolo, coco-dataset,"
    " voc or label-studio"
)


def add_output_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add the options that say where proposals go."""
    group = parser.add_argument_group("output")
    group.add_argument(
        "--out", type=Path, metavar="PATH", help="the file or folder to write (default: standard output)"
    )
    group.add_argument("--format", metavar="F", help=FORMATS_HELP)
    group.add_argument("--overwrite", action="store_true", help="replace another run's output and pictures")
    return group


def exit_status(report: Report) -> int:
    """Name the images that failed, and return the status to exit with."""
    for failure in report.failures:
        print(f"cascadekit: error: {failure}", file=sys.stderr)
    if report.failures and report.images > 1:
        print(
            f"cascadekit: {len(report.failures)} of {report.images} images failed, and have no boxes", file=sys.stderr
        )
    return 1 if report.failures else 0


def add_jobs_argument(parser: argparse._ActionsContainer) -> None:
    """Add --jobs."""
    parser.add_argument("--jobs", type=int, metavar="N", default=1, help="workers, or -1 for one a core (default: 1)")


def add_model_arguments(parser: argparse._ActionsContainer) -> None:
    """Add --model, which is None unless given, and --set."""
    parser.add_argument("--model", metavar="NAME|FILE", help="a model's name or file (default: default)")
    add_settings_argument(parser)


def add_settings_argument(parser: argparse._ActionsContainer) -> None:
    """Add --set."""
    parser.add_argument(
        "--set",
        dest="settings",
        action="append",
        default=[],
        type=_setting,
        metavar="NAME=VALUE",
        help="a setting of the model for this machine, such as device=cuda (repeatable)",
    )


def model_from(args: argparse.Namespace) -> Cascade:
    """Load the model that `add_model_arguments` describes."""
    from cascadekit.assembly.models import DEFAULT_MODEL, load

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
