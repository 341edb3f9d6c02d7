"""Timing and printing for the benchmarks."""

import os
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

KILNFLOW = str(Path(sysconfig.get_path("scripts")) / "kilnflow")


@dataclass
class Cost:
    wall: float = 0.0  # s
    cpu: float = 0.0  # s
    megabytes: float = 0.0  # peak, of a command

    def __str__(self) -> str:
        return f"{self.wall:.2f} s, {self.cpu:.2f} CPU-s" + (f", {self.megabytes:.0f} MB" if self.megabytes else "")


@contextmanager
def timed() -> Iterator[Cost]:
    cost, wall, cpu = Cost(), time.perf_counter(), time.process_time()
    yield cost
    cost.wall, cost.cpu = time.perf_counter() - wall, time.process_time() - cpu


def command(*arguments: object, **environment: str) -> Cost:
    """Run a program to its end, with its output discarded. A small parent keeps ours out of its peak memory."""
    parent = (
        "import os, subprocess, sys, time; start = time.perf_counter();"
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL);"
        "_, status, use = os.wait4(child.pid, 0);"
        "print(time.perf_counter() - start, use.ru_utime + use.ru_stime, use.ru_maxrss / 1024); sys.exit(status != 0)"
    )
    report = subprocess.check_output([sys.executable, "-c", parent, *map(str, arguments)], env=os.environ | environment)
    return Cost(*map(float, report.split()))


def best_of(repeats: int, measure: Callable[[], Cost]) -> Cost:
    return min((measure() for _ in range(repeats)), key=lambda cost: cost.wall)


def report(label: str, *values: object) -> None:
    print(f"{label:<58}", *values, flush=True)
