"""Call a participant's code so that no error, loop or reseeding affects the notebook.

This protects against mistakes. It is not a security boundary.
"""

import io
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from time import monotonic, thread_time
from types import FrameType
from typing import Any

import numpy as np
import torch

Namespace = dict[str, Any]  # a notebook's globals

UNTIMED_ITERATIONS = 20  # timing starts inside a loop, so a slow import is allowed
CPU_TIMEOUT_SECONDS = 0.5  # thread time, which other processes' load does not affect
WALL_TIMEOUT_SECONDS = 5.0


class LoopTimeoutError(BaseException):
    """Not an Exception, so that `except Exception` in the loop does not catch it."""


@dataclass
class Outcome:
    value: Any = None
    error: BaseException | None = None
    stdout: str = ""
    iteration_count: int = 0  # of all loops defined in the notebook


class Watchdog:
    """A trace function that raises LoopTimeoutError in loops defined in namespace."""

    def __init__(self, namespace: Namespace) -> None:
        self.namespace, self.iteration_count = namespace, 0

    def __call__(self, frame: FrameType, event: str, argument: object) -> Any:
        if frame.f_globals is not self.namespace:
            return None
        last_offset = -1

        def trace_line(frame: FrameType, event: str, argument: object) -> Any:
            nonlocal last_offset
            if event == "line":
                if frame.f_lasti <= last_offset:  # a backward jump
                    self.count_iteration()
                last_offset = frame.f_lasti
            return trace_line

        return trace_line

    def count_iteration(self) -> None:
        self.iteration_count += 1
        if self.iteration_count == UNTIMED_ITERATIONS:
            self.cpu_deadline = thread_time() + CPU_TIMEOUT_SECONDS
            self.wall_deadline = monotonic() + WALL_TIMEOUT_SECONDS
        elif self.iteration_count > UNTIMED_ITERATIONS and (
            thread_time() > self.cpu_deadline or monotonic() > self.wall_deadline
        ):
            raise LoopTimeoutError


def run_supervised(namespace: Namespace, function: Callable, *args: Any) -> Outcome:
    """Call function, and capture its result, exception and standard output."""
    outcome, watchdog, previous_trace = Outcome(), Watchdog(namespace), sys.gettrace()
    with redirect_stdout(io.StringIO()) as stdout, torch.enable_grad():
        sys.settrace(watchdog)
        try:
            outcome.value = function(*args)
        except BaseException as error:
            outcome.error = error
        finally:
            sys.settrace(previous_trace)
    outcome.stdout = stdout.getvalue()
    outcome.iteration_count = watchdog.iteration_count
    return outcome


@contextmanager
def isolate_random_state() -> Iterator[None]:
    """Seed every global generator and suppress warnings. Restore both on exit."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    kind, device_count = "cuda", torch.cuda.device_count() * torch.cuda.is_initialized()
    if torch.backends.mps.is_available():
        kind, device_count = "mps", 1
    try:
        with (
            torch.random.fork_rng(range(device_count), device_type=kind),
            warnings.catch_warnings(action="ignore"),
        ):
            torch.default_generator.manual_seed(0)
            random.seed(0)
            np.random.seed(0)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def override_names(namespace: Namespace, overrides: Namespace) -> Iterator[None]:
    """Bind overrides in namespace, and restore the previous bindings on exit."""
    previous = {name: namespace[name] for name in overrides if name in namespace}
    namespace.update(overrides)
    try:
        yield
    finally:
        for name in overrides.keys() - previous.keys():
            namespace.pop(name, None)
        namespace.update(previous)
