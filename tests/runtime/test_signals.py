import signal
from types import SimpleNamespace

import pytest

from tests.helpers import POSIX_ONLY
from workshop_utils.runtime import defer_stop_signals, signals


def fake_arrival_times(monkeypatch, *times):
    clock = SimpleNamespace(monotonic=iter(times).__next__)
    monkeypatch.setattr(signals, "time", clock)


def test_second_sigint_raises_unless_it_is_debounced(monkeypatch, request):
    # A shell starts a background job with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    fake_arrival_times(monkeypatch, 10.0, 10.01, 12.0)
    with defer_stop_signals() as arrivals:
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        assert arrivals == [10.0, 10.01]
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


@POSIX_ONLY
def test_repeated_sighup_stays_deferred(monkeypatch):
    fake_arrival_times(monkeypatch, 10.0, 20.0)
    delivered = []
    previous = signal.signal(signal.SIGHUP, lambda *_: delivered.append(True))
    try:
        with defer_stop_signals() as arrivals:
            signal.raise_signal(signal.SIGHUP)
            signal.raise_signal(signal.SIGHUP)
    finally:
        signal.signal(signal.SIGHUP, previous)
    assert arrivals == [10.0, 20.0] and not delivered
