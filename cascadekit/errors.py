"""The errors that cascadekit raises on purpose. Each message is one line that names the cause."""


class CascadekitError(Exception):
    """Base of the errors below."""


class InputError(CascadekitError, ValueError):
    """An image, dataset, model or proposals file cannot be used."""


class ConfigError(CascadekitError, ValueError):
    """A name or a parameter is wrong."""


class PluginError(CascadekitError):
    """A plugin is missing, clashes with another or breaks its contract."""


class NotFittedError(CascadekitError):
    """A component that learns was used before training."""


def one_line(error: BaseException) -> str:
    """Return the type and message of an error in someone else's code."""
    return " ".join([f"{type(error).__name__}:", *str(error).split()])
