"""What `propose` and `find` share: their inputs, outputs and workers."""

import argparse
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cascadekit.cli import dataset_options, options

if TYPE_CHECKING:
    from cascadekit.runs import Report

PASSED_ON = (
    "format",
    "min_size",
    "every",
    "split",
    "images",
    "value_range",
    "draw",
    "crops",
    "shard",
    "overwrite",
    "restart",
)


def add_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add the shared options, and return the group of those for the output."""
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="images, videos and folders, or one dataset"
    )
    options.add_model_arguments(parser)
    parser.add_argument(
        "--min-size", type=float, metavar="PX", help="look closely enough, in tiles, for objects of so many pixels"
    )
    parser.add_argument(
        "--every", type=options.positive, metavar="N", help="do every N-th frame of videos (default: 1)"
    )
    dataset_options.add_range_argument(parser)
    output = options.add_output_arguments(parser)
    output.add_argument("--draw", type=Path, metavar="DIR", help="save each image or video with its boxes drawn")
    output.add_argument("--crops", type=Path, metavar="DIR", help="save what is in each box as an image")
    dataset_options.add_layout_arguments(parser)
    large = parser.add_argument_group("large runs")
    options.add_jobs_argument(large)
    large.add_argument("--dask", metavar="ADDRESS", help="use all the workers of this Dask scheduler")
    large.add_argument("--shard", type=_shard, default=(1, 1), metavar="K/N", help="do part K of N, counted from 1")
    large.add_argument("--restart", action="store_true", help="discard an unfinished run for this output")
    return output


def run(function: Callable[..., Report], args: argparse.Namespace, **own: Any) -> int:
    """Call `propose_files` or `find_files` with the shared options and its own, and return the exit status."""
    from cascadekit.assembly.models import DEFAULT_MODEL, model_path
    from cascadekit.parallel.cluster import on_dask

    cascade, model = options.model_from(args), args.model or DEFAULT_MODEL
    with on_dask(args.dask) if args.dask else nullcontext():
        report = function(
            cascade,
            args.paths,
            args.out,
            exif=dataset_options.exif_from(args),
            jobs=-1 if args.dask else args.jobs,
            fork=not args.dask and not args.settings,  # a setting may choose a GPU, which a copy cannot use
            model_name=Path(model).name,
            protected=[model_path(model)],
            **{name: getattr(args, name) for name in PASSED_ON},
            **own,
        )
    return options.exit_status(report)


def _shard(text: str) -> tuple[int, int]:
    part, separator, count = text.partition("/")
    if not separator:
        raise argparse.ArgumentTypeError(f"must be K/N, such as 1/8, not {text!r}")
    return options.positive(part), options.positive(count)
