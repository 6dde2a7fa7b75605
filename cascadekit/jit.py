"""The decorator that turns a function into a compiled kernel."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
_COMPILER = ("numba", "llvmlite", "numpy")


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` with numba on first use: serial, without the GIL, and cached where a folder is writable.

    Kernels do not check bounds. One is compiled again when a function or a constant that it uses has changed.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    if compiled is not function:  # NUMBA_DISABLE_JIT leaves it as it is
        with suppress(RuntimeError):  # numba found no writable folder for the cache
            compiled._cache = cast(Any, _Cache)(function)
    return cast(F, compiled)


def names_in(code: CodeType) -> list[str]:
    """Return the global names and attributes that some code uses, with those of its inner functions."""
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in names_in(constant))
    return sorted({*code.co_names, *inner})


class _Cache(FunctionCache):
    """numba copies callees and constants into a kernel's machine code, but watches the kernel's own file only."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        parts = b"\0".join([_file_hash(__file__), *_ingredients(self._py_func, [], set())])
        return *cast(Any, super())._index_key(signature, codegen), hashlib.sha256(parts).hexdigest()


def _ingredients(value: Any, names: list[str], seen: set[object]) -> Iterator[bytes]:
    """Yield what the compiler takes from a value. Of a module, it takes the attributes in `names`."""
    if type(value).__module__.startswith("numba."):  # a kernel or an intrinsic
        value = getattr(value, "py_func", None) or getattr(value, "_defn", None)
    if isinstance(value, np.ndarray | np.generic):
        yield f"{value.dtype} {value.shape}".encode() + value.tobytes()
    elif isinstance(value, int | float | complex | str | bytes):
        yield repr(value).encode()
    elif isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item, names, seen)
    elif isinstance(value, CodeType):
        yield value.co_code
        yield from _ingredients(value.co_consts, names, seen)
    elif isinstance(value, ModuleType) and _is_new(value.__name__, (value, *names), seen):
        yield from _ingredients(tuple(map(vars(value).get, names)), names, seen)
    elif isinstance(value, FunctionType) and _is_new(value.__module__ or "", value, seen):
        yield _file_hash(value.__code__.co_filename)  # it may hold the function's overloads
        names, cells = names_in(value.__code__), [cell.cell_contents for cell in value.__closure__ or ()]
        used = value.__code__, value.__defaults__, *cells, *map(value.__globals__.get, names)
        yield from _ingredients(used, names, seen)


def _is_new(module: str, key: object, seen: set[object]) -> bool:
    if key in seen or module.partition(".")[0] in _COMPILER:
        return False
    seen.add(key)
    return True


@cache
def _file_hash(path: str) -> bytes:
    try:
        return hashlib.sha256(Path(path).read_bytes()).digest()
    except OSError:  # a notebook's cell
        return b""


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
