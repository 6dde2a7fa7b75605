"""Fit a cascade on a dataset and write a model file.

Hydra overrides choose and change the cascade:

    cascadekit train DATASET --out mine.safetensors cascade=paper ranker=rr train.images=200

After an interruption, the same command goes on where it stopped.
"""

import argparse
import logging
from pathlib import Path

from cascadekit.cli import options
from cascadekit.configs.arguments import add_config_arguments, load_plugins_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_dataset_arguments(parser)
    add_config_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", required=True, help="the model file to write")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    options.add_jobs_argument(parser)


def run(args: argparse.Namespace) -> int:
    from cascadekit.assembly.model_file import save
    from cascadekit.assembly.spec import describe_cascade
    from cascadekit.configs.composition import compose
    from cascadekit.configs.recipe import read_recipe
    from cascadekit.training.workspace import workspace_for

    load_plugins_from(args)
    recipe = read_recipe(compose("train_command", args.overrides, args.config_dir))
    cascade = recipe.cascade()
    describe_cascade(cascade)  # what cannot be saved fails now, not after the training
    with workspace_for(args.out, args.dataset, overwrite=args.overwrite) as workspace:
        save(recipe.training.fit(cascade, options.dataset_from(args), args.jobs, workspace), args.out)
    logging.getLogger("cascadekit").info("Wrote %s", args.out)
    return 0
