"""Finds installed plugins and lets them fill a registry, through pluggy."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import EntryPoint, entry_points

import pluggy

from cascadekit.assembly.registry import Registry
from cascadekit.errors import one_line

PROJECT = "cascadekit"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


class Hooks:
    """The hooks that a plugin module may implement."""

    @hookspec
    def cascadekit_register(self, registry: Registry) -> None:
        """Add the plugin's components, configs and models to `registry`."""


@cache
def installed() -> Registry:
    """Return the registry that the installed plugins have filled. A program may add components of its own."""
    return load_plugins(entry_points(group=PROJECT))


def load_plugins(points: Iterable[EntryPoint]) -> Registry:
    """Load plugins one by one, so that a broken one is recorded and leaves nothing behind."""
    registry = Registry()
    for point in points:
        owner = point.dist.name if point.dist else point.module
        own = Registry(owner)
        try:
            manager = pluggy.PluginManager(PROJECT)
            manager.add_hookspecs(Hooks)
            manager.register(point.load())
            manager.check_pending()
            if not manager.hook.cascadekit_register.get_hookimpls():
                raise LookupError(f"{point.value} has no cascadekit_register marked with @cascadekit.hookimpl")
            manager.hook.cascadekit_register(registry=own)
        except (Exception, SystemExit) as error:
            registry.failures[owner] = one_line(error)
        else:
            registry.merge(own)
    return registry
