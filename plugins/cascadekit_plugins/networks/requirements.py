"""Says how to install what is optional."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from cascadekit import PluginError


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise PluginError(
            f"{purpose} needs {error.name}, which comes with the extra cascadekit[{extra}]: "
            f'run `pip install ".[{extra}]"` in a clone of cascadekit'
        ) from error


def needs_torch() -> AbstractContextManager[None]:
    """Guard the import of training code."""
    return needs_extra("train", "training a network")
