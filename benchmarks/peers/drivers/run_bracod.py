"""Run BRACoD on counts.tsv and metadata.tsv. Each line of runs.txt has a run's CPU seconds, then its probabilities.

Usage: python run_bracod.py RUNS WARMUP DRAWS
"""

import sys
import time
from functools import partial

import BRACoD
import numpy as np
import pandas as pd
import pymc3

runs, warmup, draws = map(int, sys.argv[1:])
counts, metadata = (pd.read_csv(name, sep="\t", index_col=0) for name in ("counts.tsv", "metadata.tsv"))
shares, outcome = BRACoD.scale_counts(counts), metadata["outcome"]
sample, rows = pymc3.sample, []
for seed in range(runs):
    # BRACoD takes no seed and reports no time, and compiling and warming up are not to be counted.
    times = []
    pymc3.sample = partial(sample, random_seed=seed, callback=lambda log=times, **_: log.append(time.process_time()))
    trace = BRACoD.run_bracod(shares, outcome, n_sample=draws, n_burn=warmup, njobs=1)
    rows.append([times[-1] - times[warmup - 1], *trace.get_values("p").mean(axis=0)])
np.savetxt("runs.txt", rows)
