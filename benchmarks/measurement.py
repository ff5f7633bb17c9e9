"""Time a call or a whole process, and print Markdown tables."""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from workshop_utils.checkpoint import LAST_FILE, read_header

WORKSHOP = (sys.executable, "-m", "workshop_utils")


@dataclass(frozen=True)
class Settings:
    data: str
    corpora: list[str]
    scale: float
    precision: str | None
    output_directory: Path


@dataclass(frozen=True)
class ProcessMeasurement:
    seconds: float
    megabytes: float  # peak resident memory, polled ten times a second


@dataclass(frozen=True)
class TrainingMeasurement:
    loss: float
    seconds: float  # from the first step to the last
    steps: int
    process: ProcessMeasurement


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def format_range(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.3f} ({min(values):.3f} to {max(values):.3f})"


def time_call(call: Callable[[], object], repeats: int = 3) -> float:
    """Return the median duration of several calls, in seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def run_workshop(*arguments: object) -> ProcessMeasurement:
    with tempfile.TemporaryFile() as log, tempfile.TemporaryDirectory() as runs:
        environment = os.environ | {"WORKSHOP_RUNS": runs}
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [*WORKSHOP, *map(str, arguments)], stdout=log, stderr=log, env=environment
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.1)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(log.read().decode(errors="replace"))
    return ProcessMeasurement(time.perf_counter() - start, peak / 1e6)


def run_training(out: Path | None = None, **options: object) -> TrainingMeasurement:
    """Run `workshop train` in a process of its own, as a user would."""
    flags = [
        f"--{name.replace('_', '-')}={value}"
        for name, value in options.items()
        if value is not None
    ]
    with tempfile.TemporaryDirectory() as temporary:
        directory = out or Path(temporary)
        process = run_workshop("train", "--out", directory, *flags)
        best, last = (
            read_header(p).metadata for p in (directory, directory / LAST_FILE)
        )
    assert best.val_loss is not None
    return TrainingMeasurement(best.val_loss, last.seconds, last.step, process)
