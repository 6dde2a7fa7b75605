"""A plugin whose source notes each image that it sees, and can hold a run at one of them."""

import os
import time
from pathlib import Path

from cascadekit import hookimpl
from tests.toys import Scatter


class Gate:
    def generate(self, scene):
        folder = Path(os.environ["GATE_FOLDER"])
        with (folder / "seen").open("a") as seen:
            print(scene.id, os.getpid(), file=seen)
        while (folder / f"hold-{scene.id}").exists():
            time.sleep(0.02)
        return Scatter().generate(scene)


@hookimpl
def cascadekit_register(registry):
    registry.add("source", "gate", Gate)
