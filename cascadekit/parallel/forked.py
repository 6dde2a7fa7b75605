"""Workers that are copies of this process, and so need no time to import modules and to load kernels."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, TypeVar

Argument = TypeVar("Argument")
Result = TypeVar("Result")


@contextmanager
def forked_workers(function: Callable[[Argument], Result], count: int) -> Iterator[Callable[[Argument], Result]]:
    """Give a function that runs `function` in an idle worker. Up to `count` threads may call it at once.

    Each worker has a pipe of its own, so either side notices when the other dies, even halfway through a message.
    """
    context = multiprocessing.get_context("fork")
    idle: SimpleQueue[Connection] = SimpleQueue()
    near_ends, workers = [], []

    def call(argument: Argument) -> Result:
        connection = idle.get()
        try:
            connection.send(argument)
            result: Result
            result, error = connection.recv()
        except (EOFError, OSError) as lost:
            raise BrokenExecutor from lost
        finally:
            idle.put(connection)
        if error is not None:
            raise error
        return result

    try:
        for _ in range(count):
            near, far = context.Pipe()
            near_ends.append(near)
            with far:
                worker = context.Process(target=_serve, args=(function, far, near_ends), daemon=True)
                worker.start()
            workers.append(worker)
            idle.put(near)
        yield call
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def _serve(function: Callable[[Any], Any], connection: Connection, inherited: Sequence[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    for other in inherited:
        other.close()
    with suppress(EOFError, OSError):  # the parent has died
        while True:
            argument = connection.recv()
            try:
                answer: tuple[Any, Exception | None] = function(argument), None
            except Exception as error:
                answer = None, error
            connection.send(answer)
