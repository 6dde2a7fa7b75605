"""Runs the command line as `python -m cascadekit`."""

import sys

from cascadekit.cli import program

if __name__ == "__main__":
    sys.exit(program())
