"""Applies a function to many images, in chunks that go to the workers a few at a time."""

import os
import sys
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import Any

from cascadekit.errors import ConfigError
from cascadekit.parallel import cluster
from cascadekit.parallel.processes import local_workers

LARGEST_CHUNK = 8
LARGEST_REMOTE_CHUNK = 32  # the function travels with each
AHEAD = 3  # chunks for each worker


def map_images[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    jobs: int = 1,
    description: str = "Images",
    *,
    fork: bool = False,
) -> Generator[Result]:
    """Yield `function(item)` for each item, in order, with a progress bar on a terminal.

    Args:
        function: It may be defined in a notebook.
        items: Those of an iterator are taken one by one, only a few ahead of the results.
        jobs: The number of worker processes, or -1 for one a core. Inside `joblib.parallel_config`, any number but 1
            uses that backend's workers.
        description: The bar's title.
        fork: On Linux, make the workers copies of this process, which start at once. That is for a program that knows
            that it has started no threads and uses no GPU.

    >>> list(map_images(abs, [-1, 2]))
    [1, 2]
    """
    check_jobs(jobs)
    count = len(items) if isinstance(items, Sized) else None
    is_few = count is not None and count < 2
    results = (function(item) for item in items) if jobs == 1 or is_few else _spread(function, items, count, jobs, fork)
    with closing(results):
        if not is_few and sys.stderr is not None and sys.stderr.isatty():
            from tqdm import tqdm

            yield from tqdm(results, description, count, leave=False, file=sys.stderr, unit="image")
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


def _spread[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], count: int | None, jobs: int, fork: bool
) -> Generator[Result]:
    apply, backend = partial(_apply, function), cluster.chosen_backend()
    if backend is None:
        workers = min(jobs if jobs > 0 else _cores(), count or sys.maxsize)
        with local_workers(apply, workers, fork and sys.platform == "linux") as submit:
            yield from _in_order(submit, _chunks(items, count, workers, LARGEST_CHUNK), lambda: workers)
    elif (client := getattr(backend, "client", None)) is not None and hasattr(client, "nthreads"):

        def threads() -> int:  # a cluster may grow
            return max(1, sum(client.nthreads().values()))

        with cluster.dask_workers(partial(_apply_on_one_thread, apply, os.getpid()), client) as submit:
            yield from _in_order(submit, _chunks(items, count, threads(), LARGEST_REMOTE_CHUNK), threads)
    else:
        import joblib

        chunks = _chunks(items, count, joblib.effective_n_jobs(jobs), LARGEST_REMOTE_CHUNK)
        parallel = joblib.Parallel(jobs, return_as="generator", batch_size=1)
        outputs = parallel(map(joblib.delayed(cluster.portable(apply)), chunks))
        try:
            yield from chain.from_iterable(outputs)
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib would advise against leaving results unused
                outputs.close()


def _in_order(submit: Callable[[Any], Any], chunks: Iterator[list[Any]], workers: Callable[[], int]) -> Iterator[Any]:
    pending: deque[Any] = deque()
    for chunk in chunks:
        pending.append(submit(chunk))
        if len(pending) > AHEAD * workers():
            yield from pending.popleft().result()
    while pending:
        yield from pending.popleft().result()


def _chunks[Item](items: Iterable[Item], count: int | None, workers: int, largest: int) -> Iterator[list[Item]]:
    """Chunks shrink towards the end, so that the workers finish together. A stream's items may be large frames."""
    rest, left = iter(items), count or 0
    while chunk := list(islice(rest, max(1, min(largest, left // (4 * workers))))):
        yield chunk
        left -= len(chunk)


def _cores() -> int:
    import joblib  # it knows a container's limit

    return int(joblib.cpu_count())


def _apply[Item, Result](function: Callable[[Item], Result], chunk: list[Item]) -> list[Result]:
    return [function(item) for item in chunk]


def _apply_on_one_thread[Item, Result](
    apply: Callable[[list[Item]], list[Result]], caller: int, chunk: list[Item]
) -> list[Result]:
    if os.getpid() != caller:
        use_one_thread()
    return apply(chunk)
