"""Parameters and learned state: the optional base classes, and what the framework reads from any component."""

import copyreg
import inspect
from annotationlib import Format, ForwardRef
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from types import MappingProxyType
from typing import Any, get_type_hints

import msgspec
import numpy as np
from numpy.typing import DTypeLike

from cascadekit.boxes import as_boxes
from cascadekit.core.interfaces import METHODS
from cascadekit.core.scene import Scene
from cascadekit.core.windows import Windows
from cascadekit.errors import ConfigError, InputError, NotFittedError

# As in `count: Annotated[int, Limits(ge=1, le=1000)]`.
Limits = msgspec.Meta
# A notebook's class travels to workers whole, annotations included, and msgspec does not pickle these itself.
copyreg.pickle(Limits, lambda limits: (partial(Limits, **dict(limits.__rich_repr__())), ()))


class Component:
    """Base for dataclasses that check their parameters against their annotations when built.

    A subclass may name parameters in `settings`. They belong to a machine, as a path or a device does, so model
    files never hold them and `load` takes them as keywords. It may name in `uses` the parameters that hold the name of
    a shared analysis, so that a cascade without that analysis is refused when it is built.
    """

    def __post_init__(self) -> None:
        for name, value in checked_parameters(type(self), parameters(self)).items():
            object.__setattr__(self, name, value)


class Learner(Component):
    """Base for components that learn. `fit` assigns `state`, and model files store it.

    A `fit` that finds a `state` may start from it.
    """

    state: Mapping[str, np.ndarray] = MappingProxyType({})

    def learned(self, name: str, shape: tuple[int | None, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
        """Return one learned array, checked because it may come from a file. None in `shape` allows any length."""
        owner = type(self).__name__
        if not self.state:
            raise NotFittedError(f"{owner} has not been fitted: train the cascade first")
        array = self.state.get(name)
        if array is None or array.dtype != dtype or not _fits(array.shape, shape):
            found = "missing" if array is None else f"{array.dtype} {array.shape}"
            raise InputError(f"{owner} needs its array {name!r} as {np.dtype(dtype)} {shape}, but it is {found}")
        return array


@dataclass(frozen=True)
class Function:
    """Base of the wrappers that let a plain function serve as a component."""

    function: Callable[..., Any]


class FunctionSource(Function):
    """A function of a scene that returns `Windows` or (N, 4) boxes."""

    def generate(self, scene: Scene) -> Windows:
        found = self.function(scene)
        return found if isinstance(found, Windows) else Windows(as_boxes(found))


class FunctionFeature(Function):
    """A function of a scene and its windows."""

    def compute(self, scene: Scene, windows: Windows) -> Any:
        return self.function(scene, windows)


class FunctionRanker(Function):
    """A function of the (N, k) columns."""

    def score(self, columns: np.ndarray) -> Any:
        return self.function(columns)


WRAPPERS = {"source": FunctionSource, "feature": FunctionFeature, "ranker": FunctionRanker}
ARGUMENTS = {"source": ("scene",), "feature": ("scene", "windows"), "ranker": ("columns",)}


def as_component(kind: str, given: Any) -> Any:
    """Wrap a plain function where the kind allows one, and return anything else as it is."""
    if kind not in WRAPPERS or isinstance(given, type) or not callable(given) or hasattr(given, METHODS[kind]):
        return given
    wrapped = WRAPPERS[kind](given)
    try:
        inspect.signature(given, annotation_format=Format.FORWARDREF).bind(*ARGUMENTS[kind])
    except TypeError:
        raise ConfigError(f"as a {kind}, {label(wrapped)} must take ({', '.join(ARGUMENTS[kind])})") from None
    except ValueError:  # a built-in function may not tell
        pass
    return wrapped


def origin(component: object) -> Any:
    """Return the class or function that defines a component."""
    return component.function if isinstance(component, Function) else type(component)


def label(component: object) -> str:
    """Return a component's name for messages and timings."""
    defined = origin(component)
    return getattr(defined, "__name__", type(defined).__name__)


def signature(factory: Any) -> Mapping[str, inspect.Parameter]:
    """Return the named parameters of a component's class. A plain function has none."""
    return _class_signature(factory) if isinstance(factory, type) else {}


def parameters(component: object) -> dict[str, Any]:
    """Return the arguments that build a component, which it keeps as attributes of the same names."""
    names = signature(origin(component))
    if missing := [name for name in names if not hasattr(component, name)]:
        raise ConfigError(f"{label(component)} must keep its parameter {missing[0]!r} as an attribute")
    return {name: getattr(component, name) for name in names}


def state_of(component: object) -> dict[str, np.ndarray]:
    """Return what a component has learned, if anything."""
    return {name: np.asarray(array, order="C") for name, array in getattr(component, "state", {}).items()}


def needs_fitting(component: object) -> bool:
    """Whether a component learns and has not done so yet."""
    return hasattr(component, "fit") and not getattr(component, "state", None)


def checked_parameters(factory: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """Convert plain values to the types that `factory` declares, or say which one is wrong."""
    known = signature(factory)
    checked = {}
    for name, value in values.items():
        if name not in known:
            raise ConfigError(f"{factory.__name__} has no parameter {name!r}; known: {', '.join(known) or 'none'}")
        try:
            plain = value.item() if isinstance(value, np.generic) else value
            checked[name] = msgspec.convert(plain, _hints(factory).get(name, Any))
            _reject_ignored_keys(value, checked[name])
        except msgspec.ValidationError as error:
            raise ConfigError(f"{factory.__name__}: bad value {value!r} for {name!r}: {error}") from None
    return checked


@cache
def _class_signature(factory: type) -> Mapping[str, inspect.Parameter]:
    found = inspect.signature(factory, annotation_format=Format.FORWARDREF).parameters
    return {name: p for name, p in found.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


@cache
def _hints(factory: Any) -> dict[str, Any]:
    annotated = factory if hasattr(factory, "__dataclass_fields__") else factory.__init__
    hints = get_type_hints(annotated, include_extras=True, format=Format.FORWARDREF)
    # A type that is imported for type checkers alone cannot be checked here.
    return {name: hint for name, hint in hints.items() if not isinstance(hint, ForwardRef)}


def _reject_ignored_keys(given: Any, converted: Any) -> None:
    """msgspec drops unknown keys when it fills a nested dataclass, which would hide a typing error."""
    if isinstance(given, list | tuple) and isinstance(converted, list | tuple):
        for pair in zip(given, converted, strict=True):
            _reject_ignored_keys(*pair)
    elif isinstance(given, Mapping) and hasattr(converted, "__dataclass_fields__"):
        checked_parameters(type(converted), given)
    elif isinstance(given, Mapping) and isinstance(converted, Mapping):
        _reject_ignored_keys(list(given.values()), list(converted.values()))


def _fits(shape: tuple[int, ...], wanted: tuple[int | None, ...]) -> bool:
    return len(shape) == len(wanted) and all(want in (None, have) for have, want in zip(shape, wanted, strict=True))
