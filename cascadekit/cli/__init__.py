"""The command line. Each command is a module here with a docstring, `add_arguments(parser)` and `run(args)`.

Commands import what they need inside `run`, so that help is instant and thread counts are set before NumPy loads.
"""

import argparse
import gc
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

from cascadekit.errors import CascadekitError

INTERRUPTED = 130
HELPERS = ("dataset_options", "diagnostics", "options", "run_options")  # modules here that are not commands


def program() -> int:
    """Run the process's command, with the tuning that only the owner of a process may do."""
    gc.set_threshold(200_000)  # collections go through all of numba's objects in vain
    bytes(31 * 2**20)  # glibc keeps freed blocks up to the largest so far; without that, each image gets fresh pages
    status = main()
    gc.freeze()  # spares the collections at exit
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    try:
        status = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (CascadekitError, OSError) as error:
        return _fail(f"error: {error}", error, 1)
    except MemoryError as error:
        return _fail("error: out of memory", error, 1)
    except KeyboardInterrupt as interrupt:
        return _fail("interrupted", interrupt, INTERRUPTED)
    return status


def _run(arguments: list[str]) -> int:
    names = [module.name for module in pkgutil.iter_modules(__path__) if module.name not in HELPERS]
    name = arguments.pop(0) if arguments and arguments[0] in names else _overview(names).parse_args(arguments).command

    from cascadekit.parallel import THREAD_VARIABLES, kept_workers

    for variable in THREAD_VARIABLES:  # parallel work goes by image
        os.environ.setdefault(variable, "1")
    command = import_module(f"{__name__}.{name}")
    # A parser of its own, because a subparser cannot mix options with positional arguments.
    parser = argparse.ArgumentParser(
        f"cascadekit {name}", description=command.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    command.add_arguments(parser)
    args = parser.parse_intermixed_args(arguments)

    from cascadekit.jit import announce_compilation

    announce_compilation()
    logger, handler = logging.getLogger("cascadekit"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with kept_workers():
            return int(command.run(args))
    finally:
        logger.removeHandler(handler)


def _overview(names: list[str]) -> argparse.ArgumentParser:
    from importlib.metadata import version

    parser = argparse.ArgumentParser("cascadekit", description="Find boxes that are likely to hold an object.")
    parser.add_argument("--version", action="version", version=f"cascadekit {version('cascadekit')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name in names:
        commands.add_parser(name, help=(import_module(f"{__name__}.{name}").__doc__ or "").partition("\n")[0])
    return parser


def _fail(message: str, error: BaseException, status: int) -> int:
    print("cascadekit:", *"; ".join([message, *getattr(error, "__notes__", ())]).splitlines(), file=sys.stderr)
    return status
