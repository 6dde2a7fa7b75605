"""Worker processes on this machine, which belong to one caller and end with it.

The pools of multiprocessing and joblib would import the host's main module or fix its start method, and joblib's
workers are shared with the host. Here each worker has its own pipes, so either side notices when the other dies.
"""

import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from queue import SimpleQueue
from typing import IO, Any

from cascadekit.errors import CascadekitError

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
# The caller answers Ctrl-C. What a worker prints goes to standard error, and not into its answers.
START = f"""
import os, pickle, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
answers = open(os.dup(1), "wb")
os.dup2(2, 1)
bytes(31 * 2**20)  # as in the command: glibc then keeps freed blocks
sys.path[:], sys.argv[:] = pickle.load(sys.stdin.buffer)
from {__name__} import serve
serve(None, sys.stdin.buffer, answers)
"""

_kept: ContextVar[list[_Worker] | None] = ContextVar("kept workers", default=None)


class WorkerLostError(CascadekitError):
    """A worker process ended without an answer."""


@contextmanager
def kept_workers() -> Iterator[None]:
    """Let the calls of `map_images` inside the block share their processes, which take seconds to start."""
    if _kept.get() is not None:
        yield
        return
    idle: list[_Worker] = []
    token = _kept.set(idle)
    try:
        yield
    finally:
        _kept.reset(token)
        for worker in idle:
            worker.kill()
            worker.close()


@contextmanager
def local_workers(function: Callable[[Any], Any], count: int, fork: bool) -> Iterator[Callable[[Any], Future[Any]]]:
    """Give a way to submit arguments of `function` to new processes, or with `fork` to copies of this one."""
    kept, packed = (None, None) if fork else (_kept.get(), _packed(function))
    workers: list[_Worker] = []
    idle: SimpleQueue[tuple[_Worker, bytes | None]] = SimpleQueue()

    def call(argument: Any) -> Any:
        worker, unsent = idle.get()
        try:
            return worker.ask(unsent, argument)
        finally:
            idle.put((worker, None))

    threads = ThreadPoolExecutor(count)
    try:
        for _ in range(count):
            workers.append(kept.pop() if kept else _forked(function, workers) if fork else _started())
            idle.put((workers[-1], packed))
        yield lambda argument: threads.submit(call, argument)
        if kept is not None:
            kept += workers
            workers = []
    finally:
        for worker in workers:
            worker.kill()
        threads.shutdown(cancel_futures=True)
        for worker in workers:
            worker.close()


def serve(function: Any, questions: IO[bytes], answers: IO[bytes]) -> None:
    """Answer the caller until it is gone. A question may bring another function."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            packed, argument = pickle.load(questions)
            try:
                function = function if packed is None else pickle.loads(packed)
                answer = _packed((function(pickle.loads(argument)), None))
            except Exception as error:
                answer = _packed((error, traceback.format_exc()))
            pickle.dump(answer, answers)
            answers.flush()
    os._exit(0)


class _Worker:
    def __init__(self, questions: IO[bytes], answers: IO[bytes], kill: Callable[[], None], wait: Callable[[], Any]):
        self.questions, self.answers, self.kill, self._wait = questions, answers, kill, wait

    def ask(self, function: bytes | None, argument: Any) -> Any:
        question = function, _packed(argument)
        try:
            pickle.dump(question, self.questions)
            self.questions.flush()
            answer = pickle.load(self.answers)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise WorkerLostError("a worker process was killed, perhaps for lack of memory") from error
        result, trace = pickle.loads(answer)
        if trace is not None:
            raise result from RuntimeError(f"in a worker process:\n{trace}")
        return result

    def close(self) -> None:
        for finish in (self.questions.close, self.answers.close, self._wait):
            with suppress(OSError):
                finish()


def _started() -> _Worker:
    environment = {**dict.fromkeys(THREAD_VARIABLES, "1"), **os.environ}
    command = [sys.executable, "-P", "-c", START]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
    assert child.stdin is not None
    assert child.stdout is not None
    pickle.dump((list(sys.path), sys.argv), child.stdin)
    child.stdin.flush()
    return _Worker(child.stdin, child.stdout, child.kill, child.wait)


def _forked(function: Callable[[Any], Any], others: list[_Worker]) -> _Worker:
    (far_in, near_out), (near_in, far_out) = os.pipe(), os.pipe()
    sys.stdout.flush()
    if (pid := os.fork()) == 0:
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            os.dup2(2, 1)
            _kept.set(None)
            for near in (near_in, near_out, *(end.fileno() for one in others for end in (one.questions, one.answers))):
                os.close(near)
            serve(function, os.fdopen(far_in, "rb"), os.fdopen(far_out, "wb"))
        finally:
            os._exit(1)
    os.close(far_in)
    os.close(far_out)
    pipes = os.fdopen(near_out, "wb"), os.fdopen(near_in, "rb")
    return _Worker(*pipes, lambda: os.kill(pid, signal.SIGKILL), lambda: os.waitpid(pid, 0))


def _packed(value: object) -> bytes:
    import cloudpickle  # it also takes what a notebook defines

    packed: bytes = cloudpickle.dumps(value)
    return packed
