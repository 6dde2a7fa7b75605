"""Join the shards of a job, and write them in any format."""

import argparse
from pathlib import Path

from cascadekit.cli import dataset_options, options


def add_arguments(parser: argparse.ArgumentParser, count: int | str = "+") -> None:
    parser.add_argument("paths", nargs=count, type=Path, metavar="FILE", help="what a run wrote in the native format")
    output = options.add_output_arguments(parser)
    output.add_argument(
        "--images", type=Path, metavar="PATH", help="for a dataset: the folder, video or dataset that the run was given"
    )
    dataset_options.add_exif_argument(output)


def run(args: argparse.Namespace) -> int:
    from cascadekit.runs import merge_files

    exif = dataset_options.exif_from(args)
    return options.exit_status(
        merge_files(args.paths, args.out, format=args.format, exif=exif, overwrite=args.overwrite, images=args.images)
    )
