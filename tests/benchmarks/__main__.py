"""Benchmarks, on one thread. Each public module here is a subject, with `add_arguments(parser)` and `run(args)`."""

import argparse
import importlib
import json
import os
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy reads these when it is imported


def main(argv=None):
    from cascadekit.parallel import use_one_thread

    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    subjects = parser.add_subparsers(required=True, metavar="SUBJECT")
    for path in sorted(Path(__file__).parent.glob("[!_]*.py")):
        if not path.stem.startswith("test_"):
            module = importlib.import_module(f"tests.benchmarks.{path.stem}")
            subject = subjects.add_parser(path.stem, help=module.__doc__, description=module.__doc__)
            subject.add_argument("--json", type=Path, metavar="FILE", help="also write the figures to this file")
            subject.set_defaults(run=module.run)
            module.add_arguments(subject)
    args = parser.parse_args(argv)
    use_one_thread()
    figures = args.run(args)
    if args.json:
        if figures is None:
            raise SystemExit("this subject only prints its figures")
        args.json.write_text(json.dumps(figures, indent=2) + "\n")


if __name__ == "__main__":
    main()
