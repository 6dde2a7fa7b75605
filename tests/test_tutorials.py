"""Runs each tutorial's code blocks in order, in a scratch folder and on a tiny dataset.

A block that starts with `# file: NAME` is written to that file, without that line. Python blocks share one process,
as a notebook's cells do, and each bash block gets a shell of its own.
"""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.tiny_voc import tiny_data  # noqa: F401

PAGES = sorted((Path(__file__).parents[1] / "docs/tutorials").glob("*.md"))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def script_of(page):
    steps = []
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if file := re.match(r"# file: (\S+)\n", code):
            steps.append(f"_pathlib.Path({file[1]!r}).parent.mkdir(parents=True, exist_ok=True)")
            steps.append(f"_pathlib.Path({file[1]!r}).write_text({code[file.end() :]!r}, 'utf-8')")
        elif language == "bash":
            steps.append(f"_subprocess.run(['bash', '-euo', 'pipefail', '-c', {code!r}], check=True)")
        elif language == "python":
            steps.append(code)
    assert steps, f"{page} has no code"
    return "\n".join(["import pathlib as _pathlib, subprocess as _subprocess", *steps])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_runs(page, tiny_data, tmp_path):  # noqa: F811
    environment = {
        **os.environ,
        "CASCADEKIT_DATA": str(tiny_data),
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
        "XDG_CACHE_HOME": str(tmp_path / "user-cache"),
    }
    (script := tmp_path / "tutorial.py").write_text(script_of(page), "utf-8")
    result = subprocess.run([sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
