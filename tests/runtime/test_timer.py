from types import SimpleNamespace

from workshop_utils.runtime import Timer, timer


def test_timer_excludes_system_suspend(monkeypatch):
    wall, cpu = iter([0, 1, 3601, 3631]), iter([0, 2, 2.5, 60])
    clocks = SimpleNamespace(perf_counter=wall.__next__, process_time=cpu.__next__)
    monkeypatch.setattr(timer, "time", clocks)
    measure_lap = Timer().measure_lap
    assert [measure_lap() for _ in range(3)] == [1, 0.5, 30]
