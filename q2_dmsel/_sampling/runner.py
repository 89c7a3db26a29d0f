"""Running the chains of one or many models, in rounds, until each has enough sweeps.

The rounds' lengths follow from the draws alone, so threads, workers and interruptions never change a result.
"""

import math
import time
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future, wait
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._models.base import Model
from .._options import Resources, Sampling
from .chain import Chain, advance
from .diagnostics import Diagnosis, diagnose
from .progress import ProgressBar
from .workers import Workers, serial_blas, workers_for

CHECKPOINT_SECONDS = 10.0  # at least; longer if writing one would take over a thirtieth of the time
REMOTE_TASK_SECONDS = 10.0  # the most work that a lost or interrupted worker can cost


@dataclass
class Run:
    """The chains of one model, and the length at which they are next checked."""

    model: Model
    chains: list[Chain]
    warmup: int
    target: int
    diagnosis: Diagnosis | None = None  # set when the run is finished

    def aim_for(self, target: int) -> None:
        self.target = target
        self.chains = [chain.with_room_for(target) for chain in self.chains]


def start_runs(models: Sequence[Model], sampling: Sampling) -> list[Run]:
    runs = []
    for model in models:
        # An outcome's seed comes from its name, so its result does not depend on which others are fitted with it.
        name = zlib.crc32(model.terms[0].encode()) if model.study.outcomes else 0
        seeds = np.random.SeedSequence([sampling.random_seed, name]).spawn(sampling.chains)
        chains = [Chain.start(model, seed, sampling.chains, len(models)) for seed in seeds]
        warmup = model.warmup if sampling.warmup is None else sampling.warmup
        runs.append(Run(model, chains, warmup, sampling.draws or min(model.first_check, _cap(model, sampling))))
    return runs


def sample(
    runs: Sequence[Run], sampling: Sampling, resources: Resources, checkpoint: Callable[[], None] | None = None
) -> None:
    """Finish the runs. `checkpoint` is called now and then, and when they are interrupted."""
    due = time.monotonic() + CHECKPOINT_SECONDS if checkpoint else math.inf
    try:
        with workers_for(resources) as workers, ProgressBar(resources.progress) as bar:
            models = workers.share([run.model for run in runs])
            for run in runs:
                run.aim_for(run.target)
            while unfinished := [run for run in runs if run.diagnosis is None]:
                _advance_all(runs, models, workers, bar, due)
                for run in unfinished:
                    if all(chain.sweeps == run.target for chain in run.chains):
                        _finish_or_lengthen(run, sampling)
                if checkpoint and (began := time.monotonic()) > due:
                    checkpoint()
                    due = time.monotonic() + max(CHECKPOINT_SECONDS, 30 * (time.monotonic() - began))
    except (KeyboardInterrupt, CancelledError, BrokenExecutor):  # the last two when a cluster or a pool is lost
        if checkpoint:
            checkpoint()
        raise


def _cap(model: Model, sampling: Sampling) -> int:
    return sampling.max_draws or model.most_sweeps


def _finish_or_lengthen(run: Run, sampling: Sampling) -> None:
    diagnosis = diagnose(run.model, run.chains)
    if sampling.draws or diagnosis.converged or run.target >= _cap(run.model, sampling):
        run.diagnosis = diagnosis
        return
    longer = run.target * min(max(diagnosis.shortfall, 1.25), 2)
    batch = 2 * run.chains[0].series["totals"].stride  # whole batches, even if the stride now doubles
    run.aim_for(min(batch * math.ceil(longer / batch), _cap(run.model, sampling)))


def _advance_all(runs: Sequence[Run], models: Sequence[Model], workers: Workers, bar: ProgressBar, due: float) -> None:
    """Bring every chain to its target, or as far as it has come when a checkpoint is due."""
    stop = workers.stop
    task: Callable[..., Chain] = partial(advance, stop=stop) if stop else _advance_remotely
    tasks: dict[Future[Chain], tuple[Run, int, Chain]] = {}
    try:
        for run, model in zip(runs, models):
            for index, chain in enumerate(run.chains):
                if chain.sweeps < run.target:
                    fork = chain.fork()
                    tasks[workers.executor.submit(task, model, fork, run.warmup, run.target)] = run, index, fork
        while tasks:
            _collect(tasks, timeout=0.1)
            latest = {(id(run), index): chain for run in runs for index, chain in enumerate(run.chains)}
            latest |= {(id(run), index): fork for run, index, fork in tasks.values()}
            done = sum(chain.warmed + chain.sweeps for chain in latest.values())
            bar.show(done, sum(len(run.chains) * (run.warmup + run.target) for run in runs))
            if stop and time.monotonic() > due:
                stop.set()
    except KeyboardInterrupt:
        if stop:
            stop.set()
            _collect(tasks, timeout=0.5)
        raise
    finally:
        for future in tasks:
            future.cancel()
    if stop:
        stop.clear()


def _collect(tasks: dict[Future[Chain], tuple[Run, int, Chain]], timeout: float) -> None:
    for future in wait(tasks, timeout).done:
        run, index, _ = tasks.pop(future)
        run.chains[index] = run.chains[index].joined(future.result())


def _advance_remotely(model: Model, chain: Chain, warmup: int, target: int) -> Chain:
    with serial_blas():  # on a copy, in case the task is run again
        return advance(model, chain.fork(), warmup, target, seconds=REMOTE_TASK_SECONDS)
