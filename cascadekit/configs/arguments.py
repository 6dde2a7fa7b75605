"""The command-line arguments of the commands that compose configs."""

import argparse
from pathlib import Path


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    """Add Hydra's overrides and --config-dir."""
    parser.add_argument("overrides", nargs="*", default=[], metavar="OVERRIDE", help="such as cascade=paper or seed=1")
    parser.add_argument("--config-dir", "-cd", type=Path, metavar="DIR", help="your own configs, as in DIR/cascade/")
