"""Defer Ctrl-C, a shutdown or a closed terminal until a run has saved."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

DEBOUNCE_SECONDS = 0.5
SIGHUP = getattr(signal, "SIGHUP", None)  # Windows has none


@contextmanager
def defer_stop_signals() -> Iterator[list[float]]:
    """Yield a list that collects the arrival times of SIGINT, SIGTERM and SIGHUP.

    A second SIGINT or SIGTERM has its normal effect, unless it comes within
    DEBOUNCE_SECONDS: launchers such as `timeout` forward a signal that the process
    has also received itself.
    """
    arrivals: list[float] = []
    numbers = []
    if threading.current_thread() is threading.main_thread():
        numbers = [signal.SIGINT, signal.SIGTERM]
        if SIGHUP and signal.getsignal(SIGHUP) != signal.SIG_IGN:  # as `nohup` sets it
            numbers.append(SIGHUP)
    previous = {n: signal.getsignal(n) or signal.SIG_DFL for n in numbers}

    def restore_handlers() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def record_signal(number: int, frame: object) -> None:
        arrivals.append(time.monotonic())
        if number != SIGHUP and arrivals[-1] - arrivals[0] > DEBOUNCE_SECONDS:
            restore_handlers()
            signal.raise_signal(number)

    for number in previous:
        signal.signal(number, record_signal)
    try:
        yield arrivals
    finally:
        restore_handlers()
