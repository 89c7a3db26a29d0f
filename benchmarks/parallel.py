"""What a second thread or a second Dask worker gains. Both need two idle cores."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import pandas as pd

import q2_dmsel as dmsel

from .measure import Stopwatch
from .studies import Shape, Study, load_libraries
from .sweeps import sweep_cost
from .tables import Table

SHAPE = Shape(200, 200)
CHAINS, REFITS = 4, 10
SECONDS = 5.0  # about the length of each job on one core


def _sweeps_in(seconds: float, study: Study) -> int:
    return round(seconds / sweep_cost(study)[0])


def _compared(one: Callable[[], dmsel.Posterior], two: Callable[[], dmsel.Posterior]) -> list[str]:
    seconds, selections = [], []
    for job in (one, two):
        watch = Stopwatch()
        posterior = job()
        seconds.append(watch.lap().wall)
        selections.append(dmsel.select(posterior))
    pd.testing.assert_frame_equal(*selections, check_exact=True)
    return [*(f"{wall:.1f} s" for wall in seconds), f"{seconds[0] / seconds[1]:.2f}"]


def threads(options: Namespace) -> Table:
    load_libraries(options.models)
    table = Table("threads", ["Model", "Sweeps per chain", "One thread", "Two threads", "Gain"], "wall")
    for model in options.models:
        study = Study.simulated(model, SHAPE)
        sweeps = _sweeps_in(SECONDS / CHAINS, study)
        fit = partial(study.fit, chains=CHAINS, warmup=sweeps // 5, draws=sweeps - sweeps // 5)
        table.add(f"`{model}`", f"{sweeps:,}", *_compared(partial(fit, threads=1), partial(fit, threads=2)))
    return table


def cluster(options: Namespace) -> Table:
    table = Table("cluster", ["Job", "One worker", "Two workers", "Gain"], "wall")
    if not find_spec("distributed"):
        return table
    from distributed import LocalCluster

    study = Study.simulated(options.models[0], SHAPE)
    sweeps = _sweeps_in(SECONDS, study)
    fit = partial(study.fit, chains=CHAINS, warmup=10, draws=sweeps // CHAINS)
    calibrate = partial(
        dmsel.calibrate, fit(draws=10), refits=REFITS, warmup=10, draws=sweeps // REFITS, progress=False
    )
    local = partial(LocalCluster, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with local(n_workers=1) as one, local(n_workers=2) as two:
        for name, job in {f"A fit of {CHAINS} chains": fit, f"`calibrate`, {REFITS} refits": calibrate}.items():
            on_each = [partial(job, scheduler=workers.scheduler_address) for workers in (one, two)]
            for run in on_each:
                run(draws=10)  # the workers' imports are not timed
            table.add(name, *_compared(*on_each))
    return table
