"""Fit, propose and evaluate as a Hydra config says, once or as a sweep.

    cascadekit experiment ranker=rr train.images=50
    cascadekit experiment --multirun --from default add_feature=none,mine train.images=50
    cascadekit experiment --multirun model=paper,default
    cascadekit experiment experiment=figure7c

The config groups are cascade, source, feature, add_feature, ranker, refiner, selector, dataset and experiment.
"""

import argparse
import os
import sys
from pathlib import Path

from cascadekit.cli import options
from cascadekit.configs.arguments import add_config_arguments, load_plugins_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("--multirun", "-m", action="store_true", help="sweep over values such as ranker=srk,rr")
    parser.add_argument("--cfg", "-c", choices=["job"], help="print the composed config and stop")
    parser.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        default=os.environ.get("CASCADEKIT_DATA") or None,
        help="the folder that holds the datasets (default: $CASCADEKIT_DATA)",
    )
    parser.add_argument("--dataset", type=Path, metavar="PATH", help="a dataset to use in place of dataset.path")
    parser.add_argument(
        "--test",
        dest="tests",
        action="append",
        default=[],
        type=Path,
        metavar="PATH",
        help="test on all of this dataset instead (repeatable: the table then has their mean)",
    )
    parser.add_argument("--model", metavar="NAME|FILE", help="evaluate this model and fit nothing")
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the results (default: new, below outputs/)")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in that folder")
    parser.add_argument("--cache", type=Path, metavar="DIR", help="for cached features (default: ~/.cache/cascadekit)")
    options.add_settings_argument(parser)
    options.add_jobs_argument(parser)


def run(args: argparse.Namespace) -> int:
    from omegaconf import OmegaConf

    from cascadekit.assembly.models import load
    from cascadekit.configs.composition import compose
    from cascadekit.experiment.application import ROOT, run_experiment
    from cascadekit.experiment.settings import Machine

    load_plugins_from(args)
    if args.cfg:
        start = None if args.start is None else load(args.start, **dict(args.settings))
        print(OmegaConf.to_yaml(compose(ROOT, args.overrides, args.config_dir, start)), end="")
        return 0
    cache = args.cache or Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "cascadekit")  # noqa: PTH111  no home is no error
    data, dataset = (path and path.absolute() for path in (args.data, args.dataset))
    tests = [path.absolute() for path in args.tests]
    table, outcomes = run_experiment(
        args.overrides,
        Machine(cache.absolute(), data, dataset, args.model, args.jobs, tests, args.start, dict(args.settings)),
        multirun=args.multirun,
        out=args.out,
        overwrite=args.overwrite,
        user_folder=args.config_dir,
    )
    print(table)
    failed = [outcome for outcome in outcomes if outcome.error]
    for outcome in failed:
        print(f"cascadekit: error in run {outcome.folder.name}:", *str(outcome.error).split(), file=sys.stderr)
    return 1 if failed else 0
