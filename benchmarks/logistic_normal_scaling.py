"""Time one sweep of the logistic-normal model as samples, taxa and terms grow. Half of all counts are zero.

Usage: python benchmarks/logistic_normal_scaling.py
"""

import time

import numpy as np
import pandas as pd

from q2_dmsel._design.prepare import prepare_study
from q2_dmsel._models.logistic_normal import LogisticNormal
from q2_dmsel._options import Preparation
from q2_dmsel._sampling.workers import serial_blas

SHAPES = [(120, 120, 1), (480, 120, 1), (1920, 120, 1), (120, 480, 1), (120, 1920, 1), (120, 120, 20), (120, 120, 320)]
SWEEPS = 50


def milliseconds_per_sweep(samples: int, taxa: int, terms: int) -> float:
    rng = np.random.default_rng(0)
    x, ids = rng.normal(size=(samples, terms)), [f"s{number}" for number in range(samples)]
    logs = rng.normal(3 + np.outer(x[:, 0], np.arange(taxa) < taxa // 10))
    table = pd.DataFrame(rng.poisson(np.exp(logs)) * (rng.random(logs.shape) < 0.5), ids).add_prefix("f")
    study = prepare_study(table, pd.DataFrame(x, ids).add_prefix("x"), Preparation(), formula=".")
    model = LogisticNormal(study, LogisticNormal.prior_defaults)
    kernel = model.kernel(model.start(rng), np.random.SFC64(0))
    kernel.warm_up(SWEEPS)
    began = time.process_time()
    kernel.advance(SWEEPS)
    return 1e3 * (time.process_time() - began) / SWEEPS


if __name__ == "__main__":
    with serial_blas():
        for shape in SHAPES:
            print("{} samples, {} taxa, {} terms:".format(*shape), f"{milliseconds_per_sweep(*shape):.1f} ms")
