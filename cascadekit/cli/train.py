"""Fit a cascade on datasets, or fine-tune a model, and write a model file.

    cascadekit train DATASET --from default --out mine.safetensors
    cascadekit train --unlabelled photos/ --teacher sam --from default --out mine.safetensors

Hydra overrides choose and change the cascade:

    cascadekit train DATASET --out mine.safetensors cascade=paper ranker=rr train.images=200

After an interruption, the same command resumes.
"""

import argparse
import logging
import os
from dataclasses import replace
from pathlib import Path

from cascadekit.cli import dataset_options, options
from cascadekit.configs.arguments import add_config_arguments, load_plugins_from
from cascadekit.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser, "DATASET|OVERRIDE")
    dataset_options.add_dataset_arguments(parser)
    options.add_settings_argument(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", required=True, help="the model file to write")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    parser.add_argument(
        "--unlabelled", action="append", default=[], metavar="DIR", help="images for the teachers to label (repeatable)"
    )
    parser.add_argument(
        "--teacher", action="append", default=[], metavar="NAME|FILE", help="a model that labels those (repeatable)"
    )
    cores = min(os.cpu_count() or 1, 4)
    parser.add_argument("--jobs", type=int, metavar="N", default=cores, help=f"workers; -1 for all (default: {cores})")


def run(args: argparse.Namespace) -> int:
    from cascadekit.assembly.models import load, save
    from cascadekit.assembly.settings import apply_settings
    from cascadekit.assembly.spec import describe_cascade
    from cascadekit.configs.composition import compose
    from cascadekit.configs.recipe import read_recipe
    from cascadekit.training.teaching import Teacher
    from cascadekit.training.workspace import workspace_for

    load_plugins_from(args)
    paths = [Path(word) for word in args.overrides if _is_path(word)]
    overrides = [word for word in args.overrides if not _is_path(word)]
    model = None if args.start is None else load(args.start, **dict(args.settings))
    recipe = read_recipe(compose("train_command", overrides, args.config_dir, model))
    if model is None:
        cascade, training = recipe.cascade(), recipe.training
        apply_settings(cascade, dict(args.settings))
    else:
        cascade, training = recipe.starting_from(model)
    unlabelled = (*training.unlabelled, *args.unlabelled)
    teachers = {name: Teacher(name, labelled=not unlabelled) for name in args.teacher}
    training = replace(
        training,
        unlabelled=unlabelled,
        value_range=args.value_range and tuple(args.value_range),
        teachers=training.teachers | teachers,
    )
    if not paths and not unlabelled:
        raise ConfigError("name a dataset to train on, or images with --unlabelled and --teacher")
    describe_cascade(cascade)  # what cannot be saved fails now, not after the training
    with workspace_for(args.out, [*paths, *map(Path, unlabelled)], overwrite=args.overwrite) as workspace:
        datasets = [dataset_options.dataset_from(args, path, training=True) for path in paths]
        save(training.fit(cascade, datasets, args.jobs, workspace), args.out)
    logging.getLogger("cascadekit").info("Wrote %s", args.out)
    return 0


def _is_path(word: str) -> bool:
    """An override has an equals sign, or begins with a tilde."""
    return Path(word).exists() or not ("=" in word or word.startswith("~"))
