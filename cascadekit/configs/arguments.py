"""The command-line arguments of the commands that compose configs."""

import argparse
from pathlib import Path

# What users of Hydra write out of habit. Hydra itself would refuse it, as these groups are in the defaults already.
SYNONYMS = {"+experiment": "experiment", "+feature": "add_feature"}


def add_config_arguments(parser: argparse.ArgumentParser, words: str = "OVERRIDE") -> None:
    """Add Hydra's overrides, --from, --config-dir and --plugin."""
    parser.add_argument(
        "overrides",
        nargs="*",
        default=[],
        type=_override,
        metavar=words,
        help="overrides such as cascade=paper or seed=1",
    )
    parser.add_argument("--from", dest="start", metavar="NAME|FILE", help="start from this model and its weights")
    parser.add_argument("--config-dir", "-cd", type=Path, metavar="DIR", help="your own configs, as in DIR/cascade/")
    parser.add_argument(
        "--plugin",
        dest="plugins",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="the Python file of a plugin that is not installed (repeatable)",
    )


def load_plugins_from(args: argparse.Namespace) -> None:
    """Load the files that --plugin names."""
    from cascadekit.configs.plugin_files import load_plugin_file

    for path in args.plugins:
        load_plugin_file(path)


def _override(text: str) -> str:
    key, separator, value = text.partition("=")
    return SYNONYMS.get(key, key) + separator + value
