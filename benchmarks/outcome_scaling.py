"""Time one sweep of each outcome model as samples and taxa grow, with five contributors throughout.

Usage: python benchmarks/outcome_scaling.py
"""

import time

import numpy as np
import pandas as pd

from q2_dmsel._design.prepare import prepare_study
from q2_dmsel._models import model_class
from q2_dmsel._options import Preparation
from q2_dmsel._sampling.workers import serial_blas

SHAPES = {
    "log-ratio": [(200, 250), (200, 1000), (200, 4000), (800, 250), (3200, 250)],
    "bracod": [(100, 250), (100, 1000), (100, 4000)],
}
SWEEPS = {"log-ratio": 1000, "bracod": 30}


def microseconds_per_sweep(name: str, samples: int, taxa: int) -> float:
    rng = np.random.default_rng(0)
    logs, ids = rng.normal(size=(samples, taxa)), [f"s{number}" for number in range(samples)]
    table = pd.DataFrame(rng.poisson(np.exp(4 + logs)), ids).add_prefix("f")
    metadata = pd.DataFrame({"y": logs[:, :5].sum(axis=1) + rng.normal(size=samples)}, ids)
    kind = model_class(name)
    (model,) = kind.for_study(prepare_study(table, metadata, Preparation(), outcome=["y"]), kind.prior_defaults)
    kernel = model.kernel(model.start(rng), np.random.SFC64(0))
    kernel.warm_up(SWEEPS[name])
    began = time.process_time()
    kernel.advance(SWEEPS[name])
    return 1e6 * (time.process_time() - began) / SWEEPS[name]


if __name__ == "__main__":
    with serial_blas():
        for name, shapes in SHAPES.items():
            for samples, taxa in shapes:
                print(f"{name}, {samples} samples x {taxa} taxa: {microseconds_per_sweep(name, samples, taxa):.0f} µs")
