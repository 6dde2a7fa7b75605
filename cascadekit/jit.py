"""The decorator that turns a function into a compiled kernel."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def kernel(function: F) -> F:
    """Compile `function` with numba on first use: serial, without the GIL, and cached where a folder is writable.

    Kernels do not check bounds. The cache sees edits to the kernel's own file only, so keep its callees there.
    """
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # numba found no writable folder for the cache
        return cast(F, numba.njit(**_OPTIONS)(function))


class CompilationNotice(event.Listener):
    """Logs one line when the first kernel starts compiling, which otherwise looks like a hang."""

    def __init__(self) -> None:
        self.told = False

    def on_start(self, event: event.Event) -> None:
        if not self.told:
            self.told = True
            logging.getLogger("cascadekit").warning("Compiling kernels; later runs reuse them.")

    def on_end(self, event: event.Event) -> None:
        pass


def announce_compilation() -> None:
    """Say so when this process has to compile. For commands: it registers a listener with numba."""
    event.register("numba:compile", CompilationNotice())
