import json
import os
import signal
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")


def finish(bench):
    report = bench.propose()
    assert 0 < report.resumed < bench.count
    assert bench.out.read_bytes() == bench.expected()


@pytest.mark.parametrize("blow", ["ctrl-c", "kill", "worker"])
def test_a_stopped_run_goes_on_to_the_same_result(bench, blow):
    bench.hold("20")
    process = bench.command("--jobs", 2, start_new_session=True)
    bench.wait_for(lambda: "20" in bench.seen())
    if blow == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        os.kill(process.pid if blow == "kill" else int(bench.seen()["20"]), signal.SIGKILL)
    process.wait(60)
    bench.release("20")
    message = process.communicate(timeout=60)[1]  # returns only once no worker is left
    assert process.returncode == {"ctrl-c": 130, "kill": -9, "worker": 1}[blow]
    assert blow == "kill" or "run the same command" in message.splitlines()[-1]
    assert "Traceback" not in message
    assert not bench.out.exists()
    finish(bench)


def test_a_run_that_cannot_write_any_more_loses_nothing(bench):
    import resource

    bench.cascade.propose(bench.images / "00.png")  # the kernels' cache is written now, and not under the limit
    process = bench.command(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)))
    assert "run the same command" in process.communicate(timeout=120)[1]
    assert process.returncode == 1
    finish(bench)


def test_dask_with_one_worker_a_lost_worker_and_a_lost_scheduler(bench):
    pytest.importorskip("distributed")
    contact, quiet = bench.folder / "scheduler.json", {"stderr": None}
    common = ("--host", "127.0.0.1", "--scheduler-file", contact, "--no-dashboard")
    common += ("--dashboard-address", "127.0.0.1:0")

    def start_worker():
        return bench.start("-m", "distributed.cli.dask_worker", *common, "--no-nanny", "--nthreads", 1, **quiet)

    scheduler = bench.start("-m", "distributed.cli.dask_scheduler", *common, "--port", 0, **quiet)
    first = start_worker()
    bench.wait_for(lambda: contact.exists() and contact.read_text().strip().endswith("}"))
    bench.hold("08")
    bench.hold("20")
    process = bench.command("--dask", json.loads(contact.read_text())["address"])
    bench.wait_for(lambda: "08" in bench.seen() or process.poll() is not None)
    assert int(bench.seen()["08"]) == first.pid
    first.kill()
    (bench.folder / "hold-08").unlink()
    second = start_worker()
    bench.wait_for(lambda: bench.seen().get("20") == str(second.pid) or process.poll() is not None)
    scheduler.kill()
    message = process.communicate(timeout=120)[1]
    second.kill()
    assert (process.returncode, "Traceback" in message) == (1, False), message
    assert "Dask scheduler is lost; what is done is kept" in message
    bench.release("20")
    finish(bench)
