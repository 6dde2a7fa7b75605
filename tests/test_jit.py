import importlib
import sys

import pytest

from cascadekit import jit

FILES = {
    "caller": "import callee\nfrom cascadekit import kernel\nfrom constants import GAIN\n"
    "@kernel\ndef outer(x):\n    return GAIN * callee.inner(x)",
    "callee": "from cascadekit import kernel\n@kernel\ndef inner(x):\n    return x + 1",
    "constants": "GAIN = 1",
}


@pytest.mark.skipif(jit.numba.config.DISABLE_JIT, reason="nothing is compiled")
def test_a_kernel_is_compiled_again_only_when_what_it_uses_has_changed(tmp_path, monkeypatch):
    def run():
        """Return the result and the number of cache hits, as in a new process."""
        jit._file_hash.cache_clear()
        for name in FILES:
            monkeypatch.delitem(sys.modules, name, raising=False)
        outer = importlib.import_module("caller").outer
        return outer(1), outer.stats.cache_hits.total()

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in FILES.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    assert [run(), run()] == [(2, 0), (2, 1)]
    (tmp_path / "callee.py").write_text(FILES["callee"].replace("+ 1", "+ 2"))
    assert run() == (3, 0)
    (tmp_path / "constants.py").write_text("GAIN = 5")
    assert run() == (15, 0)
