"""Parses a stranger's binary file in a process of its own.

Damaged data can crash SciPy's MATLAB reader, and a few bytes of pickle can ask for any amount of memory or time.
"""

import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

from cascadekit.errors import InputError
from cascadekit.files import files_below
from cascadekit.formats.table import Table

# What parsing may take: a base, and so much more for each byte of the file.
MEMORY = 2**30, 100
SECONDS = 30, 1e-6


def read_isolated(read: Callable[[Path], Table], path: Path) -> Table:
    """Return `read(path)`, or raise an InputError however that fails."""
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((read, path)),
        capture_output=True,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
    )
    if child.returncode:
        raise InputError(f"it is damaged: its parser ended with status {child.returncode}")
    answer: Table | str = pickle.loads(child.stdout)
    if isinstance(answer, str):
        raise InputError(answer)
    return answer


def _answer(read: Callable[[Path], Table], path: Path) -> Table | str:
    try:
        _limit(sum(file.stat().st_size for file in (files_below(path) if path.is_dir() else [path])))
        return read(path)
    except InputError as error:
        return str(error)
    except MemoryError:
        return "it is damaged, or asks for far more memory than its size explains"
    except Exception as error:  # parsers raise many types on damaged data
        return f"it is damaged or of another format ({type(error).__name__}: {error!s:.120})"


def _limit(size: int) -> None:
    if sys.platform == "linux":
        import resource

        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        memory, seconds = (int(base + rate * size) for base, rate in (MEMORY, SECONDS))
        limits = {resource.RLIMIT_AS: used + memory, resource.RLIMIT_CPU: seconds, resource.RLIMIT_CORE: 0}
        for kind, limit in limits.items():
            present, hard = resource.getrlimit(kind)
            resource.setrlimit(kind, (limit if present == resource.RLIM_INFINITY else min(limit, present), hard))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
