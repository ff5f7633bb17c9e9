"""Measure training time."""

import time


class Timer:
    """Measures wall-clock time, excluding long intervals of system suspend."""

    def __init__(self) -> None:
        self.wall_time, self.cpu_time = time.perf_counter(), time.process_time()

    def measure_lap(self) -> float:
        """Return the seconds since the previous call, or since construction."""
        wall = time.perf_counter() - self.wall_time
        cpu = time.process_time() - self.cpu_time
        self.wall_time, self.cpu_time = self.wall_time + wall, self.cpu_time + cpu
        was_suspended = wall > 10 and cpu < wall / 10
        return cpu if was_suspended else wall
