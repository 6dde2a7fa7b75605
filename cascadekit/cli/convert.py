"""Write a native proposals file in another format, without proposing again."""

import argparse

from cascadekit.cli import merge


def add_arguments(parser: argparse.ArgumentParser) -> None:
    merge.add_arguments(parser, 1)  # a whole file is a job of one shard


run = merge.run
