"""Timing that the benchmarks share. CPU time is the whole process's, so background jobs count."""

import time
from statistics import fmean, median


class Timer:
    """Collects calls, so that the work of several contenders can take turns and meet the same
    machine.
    """

    def __init__(self):
        self.cpu, self.wall, self.deferred = [], [], 0.0

    def __call__(self, work, *arguments, **keywords):
        cpu, wall = time.process_time(), time.perf_counter()
        result = work(*arguments, **keywords)
        self.cpu.append(time.process_time() - cpu)
        self.wall.append(time.perf_counter() - wall)
        return result

    def spread(self, work):
        """Work that was put off, such as extending the log's tree.

        Its CPU time is shared among the calls.
        """
        cpu = time.process_time()
        work()
        self.deferred += time.process_time() - cpu

    def figures(self):
        """Milliseconds a call: the mean of CPU time, and the median of wall time."""
        cpu = fmean(self.cpu) + self.deferred / len(self.cpu)
        return {"cpu_ms": round(1000 * cpu, 2), "wall_ms": round(1000 * median(self.wall), 2)}
