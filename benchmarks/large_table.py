"""Time and peak memory (Linux) for reading and filtering a BIOM table of 100,000 features x 10,000 samples.

Usage: python benchmarks/large_table.py [SHARE_OF_NON_ZERO_CELLS]
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from q2_dmsel._design.prepare import prepare_study
from q2_dmsel._options import Preparation

FEATURES, SAMPLES = 100_000, 10_000
SAMPLE_IDS = [f"sample{number}" for number in range(SAMPLES)]


def write_table(path: Path, density: float) -> None:
    """Prevalences are log-normal, so that most features are rare."""
    import biom
    import h5py
    from scipy.sparse import csr_matrix

    rng = np.random.default_rng(0)
    prevalence = rng.lognormal(0, 1.6, FEATURES)
    present = rng.binomial(SAMPLES, np.minimum(density * prevalence / prevalence.mean(), 0.9))
    samples = np.concatenate([np.sort(rng.choice(SAMPLES, count, replace=False)) for count in present])
    matrix = csr_matrix((rng.integers(1, 50, len(samples)), samples, np.r_[0, present.cumsum()]), (FEATURES, SAMPLES))
    with h5py.File(path, "w") as file:
        biom.Table(matrix, [f"feature{number}" for number in range(FEATURES)], SAMPLE_IDS).to_hdf5(file, "benchmark")
    print(f"{matrix.nnz:,} non-zero cells")


def main() -> None:
    metadata = pd.DataFrame({"dose": np.arange(SAMPLES)}, SAMPLE_IDS)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.biom"
        # Another process writes the table, so that its memory does not count.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write_table, path, float(sys.argv[1]) if sys.argv[1:] else 0.01).result()
        start = time.process_time()
        study = prepare_study(path, metadata, Preparation(), formula="dose")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{len(study.feature_ids):,} features kept, {time.process_time() - start:.1f} CPU seconds, {peak:.2f} GB")


if __name__ == "__main__":
    main()
