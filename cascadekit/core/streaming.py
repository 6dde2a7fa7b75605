"""Takes a stream of images through worker threads, in batches."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

from cascadekit.errors import ConfigError, InputError
from cascadekit.images import ImageLike, read_image
from cascadekit.parallel import check_jobs


def stream[Result](
    function: Callable[[list[ImageLike]], list[Result]], images: Iterable[ImageLike], batch_size: int, jobs: int
) -> Iterator[Result]:
    """Yield the results of `function` on batches of images, in order.

    Threads serve here, as kernels and networks release the GIL, and frames would be slow to send to processes.
    """
    check_jobs(jobs)
    if batch_size < 1:
        raise ConfigError(f"batch_size must be at least 1, not {batch_size}")
    shape = getattr(images, "shape", (0,) * 4)
    is_one = len(shape) < 3 or (len(shape) == 3 and min(shape[0], shape[2]) <= 4)
    if is_one or isinstance(images, str | os.PathLike) or not isinstance(images, Iterable):
        raise InputError("propose_many takes several images: pass one image to propose, or put it in a list")
    return _streamed(function, iter(images), batch_size, jobs)


def _streamed[Result](
    function: Callable[[list[ImageLike]], list[Result]], images: Iterator[ImageLike], batch_size: int, jobs: int
) -> Iterator[Result]:
    if jobs != 1 or batch_size > 1:  # a camera may write its next frame into the same array
        images = (image if isinstance(image, str | os.PathLike) else read_image(image).copy() for image in images)
    batches = iter(lambda: list(islice(images, batch_size)), [])
    if jobs == 1:
        for batch in batches:
            yield from function(batch)
        return
    import joblib

    workers = joblib.cpu_count() if jobs == -1 else jobs
    pending: deque[Future[list[Result]]] = deque()
    # joblib would read the stream from its own threads, and ahead of the caller without a bound.
    with ThreadPoolExecutor(workers) as pool:
        for batch in batches:
            pending.append(pool.submit(function, batch))
            if len(pending) > 2 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
