import itertools
import os
import subprocess
import sys

import joblib
import psutil
import pytest

from cascadekit.parallel import WorkerLostError, kept_workers, map_images

HOST = """
import multiprocessing, signal, joblib, psutil
from cascadekit.parallel import map_images

class Own:
    def __init__(self, value):
        print("noise")
        self.value = value

results = list(map_images(Own, range(5), 2))
assert [type(one) for one in results] == [Own] * 5 and not psutil.Process().children()
multiprocessing.set_start_method("spawn")
handlers = joblib.Parallel(2)(joblib.delayed(signal.getsignal)(signal.SIGINT) for _ in range(4))
print([one.value for one in results], signal.SIG_IGN in handlers)
"""


def test_the_host_stays_as_it_was(tmp_path):
    (script := tmp_path / "no_main_guard.py").write_text("import signal\nsignal.signal(2, lambda *_: None)" + HOST)
    assert subprocess.check_output([sys.executable, script], text=True) == "[0, 1, 2, 3, 4] False\n"


@pytest.mark.parametrize("fork", [False, True])
def test_an_endless_stream_is_read_only_a_little_ahead(fork):
    numbers, before = itertools.count(), psutil.Process().children()
    results = map_images(lambda number: number**2, numbers, 2, fork=fork)
    assert list(itertools.islice(results, 20)) == [number**2 for number in range(20)]
    results.close()
    assert next(numbers) < 30
    assert psutil.Process().children() == before


@pytest.mark.parametrize("fork", [False, True])
def test_errors_and_deaths_reach_the_caller(fork):
    with pytest.raises(ZeroDivisionError) as caught:
        list(map_images(lambda number: 1 / number, [2, 1, 0], 2, fork=fork))
    assert "in <lambda>" in str(caught.value.__cause__)
    with pytest.raises(WorkerLostError):
        list(map_images(os._exit, [1, 1, 1], 2, fork=fork))


def test_kept_workers_serve_other_functions_and_end_with_the_block():
    with kept_workers():
        first = set(map_images(lambda _: os.getpid(), range(9), 2))
        second = set(map_images(lambda _: -os.getpid(), range(9), 2))
    assert {-pid for pid in second} == first
    assert not any(map(psutil.pid_exists, first))


def test_the_hosts_choice_of_backend_holds():
    with joblib.parallel_config("threading"):
        assert list(map_images(lambda n: (n, os.getpid()), range(9), 2)) == [(n, os.getpid()) for n in range(9)]
