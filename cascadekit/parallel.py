"""Spreads images over workers with joblib."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from tqdm import tqdm

from cascadekit.errors import ConfigError

Item = TypeVar("Item")
Result = TypeVar("Result")

LARGEST_CHUNK = 32


def map_images(
    function: Callable[[Item], Result], items: Sequence[Item], jobs: int = 1, description: str = "Images"
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order, with a progress bar on a terminal.

    `jobs` is the number of workers, or -1 for one a core. The function may be defined in a notebook. The active
    joblib backend is used.
    """
    if jobs == 0 or jobs < -1:
        raise ConfigError(f"jobs must be at least 1, or -1 for all cores, not {jobs}")
    results = map(function, items) if jobs == 1 or len(items) < 2 else _spread(function, items, jobs)
    yield from tqdm(results, description, len(items), leave=False, file=sys.stderr, disable=None, unit="image")


def use_one_thread() -> None:
    """Keep OpenCV to one thread in this process. Parallel work goes by image."""
    import cv2

    cv2.setNumThreads(1)


def _spread(function: Callable[[Item], Result], items: Sequence[Item], jobs: int) -> Iterator[Result]:
    import cloudpickle
    import joblib

    packed = cloudpickle.dumps(function)
    size = max(1, min(LARGEST_CHUNK, len(items) // (4 * joblib.effective_n_jobs(jobs))))
    chunks = (items[start : start + size] for start in range(0, len(items), size))
    calls = (joblib.delayed(_run_chunk)(packed, chunk, os.getpid()) for chunk in chunks)
    for results in joblib.Parallel(jobs, return_as="generator", batch_size=1, max_nbytes=None)(calls):
        yield from results


def _run_chunk(packed: bytes, chunk: Sequence[Any], parent: int) -> list[Any]:
    if os.getpid() != parent:
        use_one_thread()
    function = _unpacked(packed)
    return [function(item) for item in chunk]


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> Any:
    """Unpickle once a worker, so that what components prepare on first use is kept between chunks."""
    return pickle.loads(packed)
