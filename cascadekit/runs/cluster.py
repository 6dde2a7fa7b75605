"""Runs joblib's work on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from cascadekit.errors import ConfigError

CONNECT_WAIT = 30  # seconds


@contextmanager
def on_dask(address: str) -> Iterator[None]:
    """Send the work inside the block to the scheduler at `address`. Its workers must see the same files."""
    import joblib

    try:
        from distributed import Client
    except ImportError as error:
        raise ConfigError("a cluster needs the extra: pip install 'cascadekit[dask]'") from error
    try:
        client = Client(address, timeout=CONNECT_WAIT)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot reach the Dask scheduler {address}: {error}") from error
    with client, joblib.parallel_config("dask", wait_for_workers_timeout=CONNECT_WAIT):
        yield
