from types import SimpleNamespace

from cascadekit.core import stopwatch


def test_nested_time_counts_once(monkeypatch):
    monkeypatch.setattr(stopwatch, "time", SimpleNamespace(perf_counter=iter([0, 1, 4, 5, 7, 10]).__next__))
    watch = stopwatch.Stopwatch()
    with watch.stage("outer"):
        for _ in range(2):
            with watch.stage("inner"):
                pass
    assert watch.seconds == {"inner": 5, "outer": 5}
    assert watch.inclusive == {"inner": 5, "outer": 10}
