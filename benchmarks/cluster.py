"""Time a fit and a calibration on one and on two Dask worker processes. It needs two idle cores.

Usage: python benchmarks/cluster.py [SWEEPS_PER_CHAIN]
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

import pandas as pd
from distributed import LocalCluster

import q2_dmsel as dmsel

TARGET = 1.7


def main(draws: int = 20_000) -> int:
    warnings.simplefilter("ignore", dmsel.UnsettledWarning)
    table, metadata, _ = dmsel.simulate("wadsworth")
    fit = partial(dmsel.fit, table, metadata, ".", model="dm", progress=False)
    jobs: dict[str, Callable[..., dmsel.Posterior]] = {
        "fit, 4 chains": partial(fit, draws=draws),
        "calibrate, 10 refits": partial(dmsel.calibrate, fit(draws=500), draws=draws // 4, progress=False),
    }
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    results: dict[str, pd.DataFrame] = {}
    for workers in (1, 2):
        with LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
            for name, job in jobs.items():
                job(scheduler=cluster.scheduler_address, draws=10)  # the workers' imports are not timed
                began = time.perf_counter()
                posterior = job(scheduler=cluster.scheduler_address)
                seconds[name].append(time.perf_counter() - began)
                selection = dmsel.select(posterior)
                pd.testing.assert_frame_equal(selection, results.setdefault(name, selection), check_exact=True)
    for name, (one, two) in seconds.items():
        print(f"{name}: {one:.1f} s on one worker, {two:.1f} s on two: {one / two:.2f} times as fast (target {TARGET})")
    return any(one / two < TARGET for one, two in seconds.values())


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
