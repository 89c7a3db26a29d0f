"""Time and peak memory of a function or a command, on Linux."""

import multiprocessing
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

Result = TypeVar("Result")

# A command's peak memory starts from its parent's, so it gets a parent that holds nothing.
_SMALL_PARENT = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(status)
"""


class Usage(NamedTuple):
    wall: float = 0
    cpu: float = 0
    megabytes: float = 0  # the peak of the whole process

    def seconds(self, clock: str) -> float:
        return getattr(self, clock)

    def text(self, clock: str) -> str:
        return f"{self.seconds(clock):.2f} s, {self.megabytes:,.0f} MB"

    def then(self, later: "Usage") -> "Usage":
        return Usage(self.wall + later.wall, self.cpu + later.cpu, max(self.megabytes, later.megabytes))


class Stopwatch:
    """Gives this process's usage from one lap to the next."""

    def __init__(self) -> None:
        self._restart()

    def _restart(self) -> None:
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        self._wall, self._cpu = time.perf_counter(), time.process_time()

    def lap(self) -> Usage:
        usage = Usage(
            time.perf_counter() - self._wall, time.process_time() - self._cpu, counter("status", "VmHWM") / 1024
        )
        self._restart()
        return usage


def counter(file: str, name: str) -> int:
    """Read one of the counters that Linux keeps for this process."""
    return int(re.findall(rf"^{name}:\s*(\d+)", Path("/proc/self", file).read_text(), re.M)[0])


def call(job: Callable[[], object]) -> Usage:
    watch = Stopwatch()
    job()
    return watch.lap()


def command(*words: object) -> Usage:
    done = subprocess.run([sys.executable, "-Sc", _SMALL_PARENT, *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, words))} failed:\n{done.stderr}")
    return Usage(*map(float, done.stdout.split()))


def apart(function: Callable[..., Result], *arguments: object, start: str = "fork") -> Result:
    """Run a function in a process of its own, so that the memory it leaves behind counts toward nothing else."""
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        return pool.submit(function, *arguments).result()
