"""The cost of one sweep: how it grows with the study, and what the processor's vector instructions save."""

import math
import sys
import time
import tracemalloc
import warnings
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import q2_dmsel as dmsel

from .measure import apart
from .studies import Shape, Study, load_libraries
from .tables import Table, figure

BASE = Shape(200, 200)
MORE_BASES = {"bracod": [Shape(60, 600)]}  # from which the smaller side grows
FIRST_FIT = {"chains": 1, "warmup": 40, "draws": 16}
SECONDS = 0.7  # about how long the timed sweeps take


class ChainClock(ThreadPoolExecutor):
    """An executor for one chain, which counts the CPU time that the chain takes."""

    seconds = 0.0

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future[Any]:
        def timed() -> Any:
            began = time.thread_time()
            result = function(*arguments)
            self.seconds += time.thread_time() - began
            return result

        return super().submit(timed)


def sweep_cost(study: Study) -> tuple[float, float]:
    """Return the CPU seconds of a sweep after warm-up, and the most bytes that a short fit holds at once."""
    tracemalloc.start()
    with ChainClock(1) as clock:
        posterior = study.fit(executor=clock, **FIRST_FIT)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    sweeps = math.ceil(SECONDS / clock.seconds * (FIRST_FIT["warmup"] + FIRST_FIT["draws"]))
    with ChainClock(1) as clock:
        dmsel.extend(posterior, sweeps, executor=clock, progress=False)
    return clock.seconds / sweeps, peak


def growth(options: Namespace) -> Table:
    load_libraries(options.models)
    header = ["Model", "Samples × taxa", "Sweep, memory", *(f"10 × {axis}" for axis in Shape._fields)]
    table = Table("growth", header, keys=2)
    for model in options.models:
        for base in [BASE, *MORE_BASES.get(model, [])]:
            shapes = [base, *(base._replace(**{axis: 10 * length}) for axis, length in base._asdict().items())]
            (seconds, peak), *larger = (apart(sweep_cost, Study.simulated(model, shape)) for shape in shapes)
            ratios = [f"{longer / seconds:.1f}, {higher / peak:.1f}" for longer, higher in larger]
            table.add(f"`{model}`", str(base), f"{_milliseconds(seconds)}, {peak / 2**20:.1f} MB", *ratios)
    return table


def _seconds_in_build(studies: list[Study], build: Path) -> list[float]:
    if not Path(dmsel.__file__).is_relative_to(build):
        raise RuntimeError(f"{build} holds no q2_dmsel.")
    warnings.simplefilter("ignore", dmsel.UnsettledWarning)
    return [sweep_cost(study)[0] for study in studies]


def portable(options: Namespace) -> Table:
    table = Table("portable", ["Model", "Default build", "Portable build", "Ratio"])
    if not options.portable:
        return table
    studies, seconds = [Study.simulated(model, BASE) for model in options.models], []
    for build in (Path(dmsel.__file__).parents[1], options.portable):
        with mock.patch.object(sys, "path", [str(build), *sys.path]):
            seconds.append(apart(_seconds_in_build, studies, build, start="spawn"))
    for model, vector, plain in zip(options.models, *seconds):
        table.add(f"`{model}`", _milliseconds(vector), _milliseconds(plain), f"{plain / vector:.1f}")
    return table


def _milliseconds(seconds: float) -> str:
    return f"{figure(1000 * seconds, 2)} ms"
