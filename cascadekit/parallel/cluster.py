"""Workers elsewhere: those of a Dask scheduler, or of another joblib backend that the host has chosen."""

import logging
import pickle
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

from cascadekit.errors import ConfigError
from cascadekit.parallel.processes import WorkerLostError

CONNECT_WAIT = 30  # seconds


@contextmanager
def on_dask(address: str) -> Iterator[None]:
    """Send the work inside the block to the scheduler at `address`. Its workers must see the same files."""
    import joblib

    try:
        from distributed import Client
    except ImportError as error:
        raise ConfigError("a cluster needs the extra: pip install 'cascadekit[dask]'") from error
    for name in ("distributed", "distributed.client"):  # each logs tracebacks of the errors that are raised anyway
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    try:
        client = Client(address, timeout=CONNECT_WAIT)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot reach the Dask scheduler {address}: {error}") from error
    with client, joblib.parallel_config("dask"):
        yield


def chosen_backend() -> Any:
    """Return the backend of the `joblib.parallel_config` that is in force, unless that is joblib's default."""
    if "joblib" not in sys.modules:
        return None
    from joblib.parallel import LokyBackend, get_active_backend

    backend = get_active_backend()[0]
    return None if isinstance(backend, LokyBackend) else backend


def portable(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return `function` in a form that each worker unpickles once, and so keeps what it prepares on first use."""
    import cloudpickle

    return partial(_call, cloudpickle.dumps(function))


@contextmanager
def dask_workers(function: Callable[[Any], Any], client: Any) -> Iterator[Callable[[Any], Any]]:
    """Give a way to submit arguments of `function`. joblib would keep them here if the cluster had one thread."""
    from distributed import KilledWorker
    from distributed.comm.core import CommClosedError

    remote = portable(function)
    try:
        if not client.nthreads():
            logging.getLogger("cascadekit").warning("Waiting for the Dask scheduler's first worker.")
        yield lambda argument: client.submit(_call_with, partial(remote, argument), pure=False)
    except KilledWorker as error:
        raise WorkerLostError("several Dask workers died on the same images, perhaps for lack of memory") from error
    except Exception as error:  # which type it is depends on the call that notices the loss
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise WorkerLostError("the connection to the Dask scheduler is lost") from error


def _call_with(task: Callable[[], Any]) -> Any:
    """Dask would search a plain argument for tasks, and rebuild its lists and tuples."""
    return task()


def _call(packed: bytes, argument: Any) -> Any:
    return _unpacked(packed)(argument)


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> Any:
    return pickle.loads(packed)
