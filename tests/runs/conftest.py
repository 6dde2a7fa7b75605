"""A folder of images and a model, for runs in this process and in others."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import cascadekit
from tests.pictures import noise, save_picture
from tests.runs.gate import Gate
from tests.runs.shapes import shapes  # noqa: F401


class Bench:
    count = 24

    def __init__(self, folder):
        self.folder, self.images, self.out = folder, folder / "images", folder / "out.proposals"
        self.cascade, self.model = cascadekit.Cascade([Gate()], [cascadekit.Layer()]), folder / "gate.safetensors"
        self.processes = []
        for number in range(self.count):
            save_picture(self.images / f"{number:02}.png", noise(number))
        (info := folder / "gate-1.dist-info").mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: gate\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[cascadekit]\ngate = tests.runs.gate\n")

    def propose(self, out=None, paths=None, **options):
        from cascadekit.runs import propose_files

        return propose_files(self.cascade, paths or self.images, out or self.out, model_name=self.model.name, **options)

    def expected(self, name="expected.proposals"):
        """What an undisturbed run with one worker writes."""
        self.propose(self.folder / name)
        return (self.folder / name).read_bytes()

    def start(self, *arguments, **options):
        places = os.pathsep.join([str(self.folder), str(Path(__file__).parents[2])])
        options = {"env": {**os.environ, "PYTHONPATH": places}, "stderr": subprocess.PIPE, "text": True, **options}
        self.processes.append(subprocess.Popen([sys.executable, *map(str, arguments)], **options))
        return self.processes[-1]

    def command(self, *arguments, **options):
        common = ("-m", "cascadekit", "propose", self.images, "--model", self.model, "--out", self.out)
        return self.start(*common, *arguments, **options)

    def seen(self):
        """The process that last saw each image, by id."""
        path = self.folder / "seen"
        return dict(line.split() for line in path.read_text().splitlines()) if path.exists() else {}

    def hold(self, id):
        (self.folder / "seen").unlink(missing_ok=True)
        (self.folder / f"hold-{id}").touch()

    def release(self, id):
        (self.folder / "seen").unlink()
        (self.folder / f"hold-{id}").unlink()

    def wait_for(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setenv("GATE_FOLDER", str(tmp_path))
    made = Bench(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    cascadekit.installed.cache_clear()
    cascadekit.save(made.cascade, made.model)
    yield made
    cascadekit.installed.cache_clear()
    for process in made.processes:
        if process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.kill()
            process.kill()
        process.communicate()
