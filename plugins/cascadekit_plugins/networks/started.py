"""Keeps what a component has started for its present weights."""

from collections.abc import Callable
from typing import Any

from cascadekit import Learner, NotFittedError


class NetworkLearner(Learner):
    """Base for components whose state is a network. Sessions are started on first use, and never pickled."""

    def started[T](self, start: Callable[[], T], *settings: object) -> T:
        """Return the result of `start`, which is called again when the state or the settings have changed."""
        if not self.state:
            raise NotFittedError(f"{type(self).__name__} has not been fitted: train the cascade first")
        kept = vars(self).get("_started")
        if kept is None or kept[0] is not self.state or kept[1] != settings:
            kept = vars(self)["_started"] = self.state, settings, start()
        result: T = kept[2]
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_started"}
