"""Reading and filtering a sparse BIOM table of 100,000 features x 10,000 samples."""

from argparse import Namespace

import biom
import h5py
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from q2_dmsel._design.prepare import prepare_study
from q2_dmsel._options import Preparation

from .measure import Stopwatch, apart
from .tables import Table

FEATURES, SAMPLES = 100_000, 10_000
DENSITY = 0.01
PATH = "sparse.biom"
SAMPLE_IDS = [f"sample{number}" for number in range(SAMPLES)]


def write_table() -> None:
    """Prevalences are log-normal, so that most features are rare."""
    rng = np.random.default_rng(0)
    prevalence = rng.lognormal(0, 1.6, FEATURES)
    present = rng.binomial(SAMPLES, np.minimum(DENSITY * prevalence / prevalence.mean(), 0.9))
    samples = np.concatenate([np.sort(rng.choice(SAMPLES, count, replace=False)) for count in present])
    matrix = csr_matrix((rng.integers(1, 50, len(samples)), samples, np.r_[0, present.cumsum()]), (FEATURES, SAMPLES))
    with h5py.File(PATH, "w") as file:
        biom.Table(matrix, [f"feature{number}" for number in range(FEATURES)], SAMPLE_IDS).to_hdf5(file, "benchmark")


def read_table() -> list[str]:
    metadata, watch = pd.DataFrame({"dose": np.arange(SAMPLES)}, SAMPLE_IDS), Stopwatch()
    study = prepare_study(PATH, metadata, Preparation(), formula="dose")
    return [f"{len(study.feature_ids):,}", watch.lap().text("cpu")]


def large_table(options: Namespace) -> Table:
    table = Table("large-table", ["Non-zero cells", "Features kept", "Reading and filtering"])
    apart(write_table)
    table.add(f"{DENSITY:.0%}", *apart(read_table))
    return table
