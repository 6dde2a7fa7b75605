"""Measure the recall and precision of a model, or of a file of proposals, on a dataset."""

import argparse
import sys
from pathlib import Path

from cascadekit.cli import dataset_options, options
from cascadekit.errors import ConfigError, InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="a VOC, COCO or YOLO folder, or a COCO JSON file")
    dataset_options.add_dataset_arguments(parser)
    options.add_model_arguments(parser)
    parser.add_argument("--proposals", type=Path, metavar="FILE", help="score this file instead of a model")
    parser.add_argument("--format", metavar="F", help="the format of the proposals (default: by the file)")
    parser.add_argument(
        "--match",
        choices=("id", "file"),
        help="whether the proposals name images by id or by file, where both would fit",
    )
    parser.add_argument(
        "--top", type=options.positive, metavar="N", default=1000, help="boxes an image (default: 1000)"
    )
    parser.add_argument(
        "--min-size", type=float, metavar="PX", help="look closely enough, in tiles, for objects of so many pixels"
    )
    parser.add_argument(
        "--confidence",
        type=float,
        metavar="P",
        help="the cut for precision and recall (default: a model's own, and 0 for a file)",
    )
    parser.add_argument(
        "--protocol",
        choices=("best-overlap", "coco"),
        default="best-overlap",
        help="count each object's best overlap, or match one to one as pycocotools does (default: best-overlap)",
    )
    parser.add_argument("--json", action="store_true", help="print all figures and curves as one JSON object")
    parser.add_argument("--report", type=Path, metavar="FILE", help="also write a report to this .html file")
    parser.add_argument("--overwrite", action="store_true", help="replace the report if it exists")
    options.add_jobs_argument(parser)


def run(args: argparse.Namespace) -> int:
    import json

    from cascadekit.evaluation import evaluate, evaluate_proposals
    from cascadekit.evaluation.summary import summary

    _check(args)
    shared = {"protocol": args.protocol, "confidence": args.confidence}
    if args.proposals is None:
        cascade = options.model_from(args)
        dataset = dataset_options.dataset_from(args, args.dataset)
        fork = args.jobs != 1 and not args.settings  # a setting may choose a GPU, which a copy cannot use
        evaluation = evaluate(cascade, dataset, args.jobs, args.top, min_size=args.min_size, fork=fork, **shared)
    else:
        from cascadekit.formats import read_proposals

        dataset = dataset_options.dataset_from(args, args.dataset)
        proposals = read_proposals(args.proposals, args.format, dataset, match=args.match)
        evaluation = evaluate_proposals(proposals, dataset, args.top, **shared)
    if args.json or not sys.stdout.isatty():  # the summary shows them too
        for warning in evaluation.warnings:
            print(f"warning: {warning}", file=sys.stderr)
    metrics = evaluation.metrics()
    print(json.dumps(metrics) if args.json else summary(metrics))
    if args.report is not None:
        from cascadekit.report import write_report

        write_report(evaluation, args.report, _title(args))
    return 0


def _check(args: argparse.Namespace) -> None:
    """Refuse now what would otherwise fail, or do nothing, after a long run."""
    from cascadekit.core.cascade import check_confidence, check_min_size, check_top

    check_top(args.top)
    check_confidence(args.confidence)
    check_min_size(args.min_size)
    if args.proposals is not None and (args.model is not None or args.settings or args.min_size is not None):
        raise ConfigError("--proposals scores a file, so it cannot go with --model, --set or --min-size")
    if args.proposals is None and (args.format is not None or args.match is not None):
        raise ConfigError("--format and --match describe the file of --proposals, which is not given")
    if (report := args.report) is None:
        return
    if report.suffix.lower() not in (".html", ".htm"):  # so that --overwrite can never hit an input
        raise ConfigError(f"the report is an HTML page: name it {report.stem}.html, not {report.name}")
    if report.is_dir() or not report.parent.is_dir():
        raise InputError(f"cannot write {report}: it is a folder, or its own folder does not exist")
    if report.exists() and not args.overwrite:
        raise InputError(f"{report} exists: pass --overwrite to replace it")


def _title(args: argparse.Namespace) -> str:
    method = Path(args.proposals or args.model or "default").name
    return " ".join(filter(None, [method, "on", args.dataset.resolve().name, args.split]))
