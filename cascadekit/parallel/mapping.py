"""Spreads images over workers with joblib."""

import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing
from functools import cache, lru_cache, partial
from typing import Any, TypeVar

from cascadekit.errors import CascadekitError, ConfigError

Item = TypeVar("Item")
Result = TypeVar("Result")

LARGEST_CHUNK = 32
LARGEST_FORKED_CHUNK = 8  # the function does not travel with each, so small ones cost little


class WorkerLostError(CascadekitError):
    """A worker process ended without an answer."""


def map_images(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int = 1,
    description: str = "Images",
    *,
    fork: bool = False,
) -> Generator[Result, None, None]:
    """Yield `function(item)` for each item, in order, with a progress bar on a terminal.

    `jobs` is the number of workers, or -1 for one a core. The function may be defined in a notebook. The active
    joblib backend is used, unless `fork` is set and this is Linux: the workers are then copies of this process, which
    start at once. That is for a program that knows that it has started no threads and uses no GPU.
    """
    check_jobs(jobs)
    is_serial = jobs == 1 or len(items) < 2
    results = (function(item) for item in items) if is_serial else _spread(function, items, jobs, fork)
    with closing(results):
        if len(items) > 1 and sys.stderr is not None and sys.stderr.isatty():
            from tqdm import tqdm

            yield from tqdm(results, description, len(items), leave=False, file=sys.stderr, unit="image")
        else:
            yield from results


def check_jobs(jobs: int) -> None:
    """Refuse a number of workers that means nothing."""
    if jobs == 0 or jobs < -1:
        raise ConfigError(f"jobs must be at least 1, or -1 for all cores, not {jobs}")


def use_one_thread() -> None:
    """Keep OpenCV to one thread in this process. Parallel work goes by image."""
    import cv2

    cv2.setNumThreads(1)


def _spread(
    function: Callable[[Item], Result], items: Sequence[Item], jobs: int, fork: bool
) -> Generator[Result, None, None]:
    import cloudpickle
    import joblib

    workers = max(1, joblib.effective_n_jobs(jobs))
    with ExitStack() as stack:
        run: Callable[[list[Item]], list[Result]]
        if fork and sys.platform == "linux":
            from cascadekit.parallel.forked import forked_workers

            jobs = min(workers, len(items))
            run = stack.enter_context(forked_workers(partial(_apply, function), jobs))
            chunks, backend = _chunks(items, workers, LARGEST_FORKED_CHUNK), "threading"
        else:
            run = partial(_run_packed, cloudpickle.dumps(function), os.getpid())
            chunks, backend = _chunks(items, workers, LARGEST_CHUNK), None
        parallel = joblib.Parallel(jobs, backend, return_as="generator", batch_size=1, max_nbytes=None)
        outputs = parallel(map(joblib.delayed(run), chunks))
        stack.callback(_abandon, outputs)
        try:
            for results in outputs:
                yield from results
        except BrokenExecutor as error:
            raise WorkerLostError("a worker process was killed, perhaps for lack of memory") from error


def _chunks(items: Sequence[Item], workers: int, largest: int) -> Iterator[list[Item]]:
    """Chunks shrink towards the end, so that the workers finish together."""
    start = 0
    while start < len(items):
        size = max(1, min(largest, (len(items) - start) // (4 * workers)))
        yield list(items[start : start + size])
        start += size


def _abandon(outputs: Generator[Any, None, None]) -> None:
    with warnings.catch_warnings(action="ignore"):  # joblib would advise against leaving results unused
        outputs.close()


def _apply(function: Callable[[Item], Result], chunk: Iterable[Item]) -> list[Result]:
    return [function(item) for item in chunk]


def _run_packed(packed: bytes, caller: int, chunk: Sequence[Any]) -> list[Any]:
    if os.getpid() != caller:
        _become_worker(caller)
    return _apply(_unpacked(packed), chunk)


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> Any:
    """Unpickle once a worker, so that what components prepare on first use is kept between chunks."""
    return pickle.loads(packed)


@cache
def _become_worker(caller: int) -> None:
    use_one_thread()
    if os.getppid() == caller and threading.current_thread() is threading.main_thread():  # and not a cluster's
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller answers Ctrl-C
        threading.Thread(target=_end_with, args=(caller,), daemon=True).start()


def _end_with(parent: int) -> None:
    """joblib's workers would outlive a killed parent by minutes."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
