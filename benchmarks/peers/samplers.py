"""CPU time to equal Monte Carlo error, beside dmbvs, BRACoD and BoomSpikeSlab, on the papers' simulations."""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import q2_dmsel as dmsel

from ..measure import command
from ..studies import SEED
from ..tables import Table, figure
from .exchange import UNFILTERED, Runs, counts_of, drive

RUNS = 24
PROBABILITY_ERROR = 0.01  # root mean square, over taxa
EFFECTIVE_DRAWS = 100
CONTRIBUTORS = 20
VARIANCE, INCLUSION = 10, 0.01  # the published priors of dm
DMBVS_SCANS = {"Gibbs scan": (1, 3_000), "stochastic search": (0, 20_000)}  # its switch, and iterations
DMBVS_THINNING, DMBVS_BATCHES, DMBVS_PROPOSAL = 10, 10, 0.5  # the first and the last as in its example

Cost = tuple[float, float]  # CPU seconds, and the standard error of their logarithm


def cost(runs: Runs, tolerated_variance: np.ndarray | float) -> Cost:
    """Return the time in which the estimates' variance falls to that tolerated, with a jackknife's error."""

    def seconds(kept: np.ndarray) -> float:
        return runs.seconds[kept].mean() * np.mean(runs.estimates[kept].var(axis=0, ddof=1) / tolerated_variance)

    every = np.arange(len(runs.seconds))
    left_out = np.log([seconds(np.delete(every, run)) for run in every])
    return seconds(every), left_out.std() * np.sqrt(len(every) - 1)


def own_runs(fit: Callable[..., dmsel.Posterior], **options: object) -> tuple[np.ndarray, list[pd.DataFrame]]:
    """Return the CPU seconds of whole calls, warm-up included, and their associations."""
    run = partial(fit, chains=1, threads=1, progress=False, **UNFILTERED, **options)
    run(draws=8)  # imports
    seconds, associations = [], []
    for seed in range(RUNS):
        began = time.process_time()
        associations.append(run(random_seed=seed).associations)
        seconds.append(time.process_time() - began)
    return np.array(seconds), associations


def dmbvs_runs(program: Path, study: dmsel.Simulation, scan: int, iterations: int) -> Runs:
    """Start one chain at the true effects, drop its first tenth, and treat batches of the rest as runs."""
    counts = counts_of(study).to_numpy()
    inputs = {
        "count_matrix": counts,
        "covariates": study.metadata,
        "init_alpha": np.log(100 * counts.sum(axis=0) / counts.sum()),
        "init_beta": study.truth["effect"],
        "proposal_alpha": np.full(counts.shape[1], DMBVS_PROPOSAL),
        "proposal_beta": np.full(len(study.truth), DMBVS_PROPOSAL),
    }
    for name, values in inputs.items():
        np.savetxt(f"{name}.txt", values, "%.10g")
    chain = [iterations, DMBVS_THINNING, iterations // 10]
    priors = [VARIANCE, VARIANCE, 2 * INCLUSION, 2 - 2 * INCLUSION]
    used = command(program, *chain, *priors, counts.shape[1], *study.metadata.shape, SEED, ".", scan)
    batches = np.array([batch.mean(axis=0) for batch in np.split(np.loadtxt("beta.out"), DMBVS_BATCHES)])
    return Runs(np.full(DMBVS_BATCHES, 0.9 * used.cpu / DMBVS_BATCHES), batches)


def against_dmbvs(program: Path) -> Iterator[tuple[str, Cost, Cost]]:
    study = dmsel.simulate("wadsworth", random_seed=SEED)
    priors = {"prior_inclusion": INCLUSION, "slab_variance": VARIANCE}
    seconds, tables = own_runs(partial(dmsel.fit, study.table, study.metadata, "."), model="dm", draws=5000, **priors)
    column = {
        name: np.array([table[name] for table in tables])
        for name in ("probability", "effect", "effect_low", "effect_high")
    }
    sure = column["probability"].mean(axis=0) > 0.99
    posterior_variance = ((column["effect_high"] - column["effect_low"])[:, sure].mean(axis=0) / 3.92) ** 2
    tolerated = posterior_variance / EFFECTIVE_DRAWS
    ours = cost(Runs(seconds, column["effect"][:, sure]), tolerated)
    for name, (scan, iterations) in DMBVS_SCANS.items():
        seconds, effects = dmbvs_runs(program, study, scan, iterations)
        yield f"dmbvs, {name}", ours, cost(Runs(seconds, effects[:, sure]), tolerated)


def against_outcome_peer(
    model: str, name: str, driver: str, arguments: list[int], interpreter: Path
) -> Iterator[tuple[str, Cost, Cost]]:
    study = dmsel.simulate("verster", associations=CONTRIBUTORS, random_seed=SEED)
    seconds, tables = own_runs(
        partial(dmsel.fit_outcome, study.table, study.metadata, "outcome"), model=model, draws=3000
    )
    ours = Runs(seconds, np.array([table["probability"] for table in tables]))
    theirs = drive(interpreter, driver, study, *arguments)
    yield name, cost(ours, PROBABILITY_ERROR**2), cost(theirs, PROBABILITY_ERROR**2)


def peer_samplers(options: Namespace) -> Table:
    boom = ("BoomSpikeSlab", "run_boom.R", [RUNS, 500, 10_000, CONTRIBUTORS])  # runs, warm-up, draws, expected size
    bracod = ("BRACoD", "run_bracod.py", [4, 500, 500])
    peers = {
        "dm": (options.dmbvs, against_dmbvs),
        "log-ratio": (options.rscript, partial(against_outcome_peer, "log-ratio", *boom)),
        "bracod": (options.bracod, partial(against_outcome_peer, "bracod", *bracod)),
    }
    table = Table(
        "peer-samplers", ["Model", "Peer", "Our seconds", "Its seconds", "Ratio", "± 2 standard errors"], keys=2
    )
    for model, (program, compare) in peers.items():
        if program and model in options.models:
            for name, (ours, our_error), (theirs, their_error) in compare(program):
                ratio, reach = theirs / ours, np.exp(2 * np.hypot(our_error, their_error))
                figures = [figure(value, 2) for value in (ours, theirs, ratio, ratio / reach, ratio * reach)]
                table.add(f"`{model}`", name, *figures[:3], " to ".join(figures[3:]))
    return table
