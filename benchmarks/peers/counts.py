"""One comparison of two groups, by our count models, ANCOM-BC and scCODA."""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from skbio.stats import composition

import q2_dmsel as dmsel
from q2_dmsel._models import COUNT_MODELS

from ..studies import SEED
from ..tables import Table, figure
from .exchange import UNFILTERED, counts_of, drive

TEMPLATE = Path(__file__).resolve().parents[2] / "data" / "rat" / "table.biom"
TAXA, FDR = 120, 0.1
SCCODA_WARMUP, SCCODA_DRAWS = 100, 100


def by_dmsel(study: dmsel.Simulation, model: str, **options: int) -> np.ndarray:
    posterior = dmsel.fit(
        study.table, study.metadata, "group", model=model, threads=1, progress=False, **UNFILTERED, **options
    )
    return dmsel.select(posterior, fdr=FDR).set_index("feature_id")["selected"][study.truth["feature_id"]].to_numpy()


def by_ancombc(study: dmsel.Simulation) -> np.ndarray:
    result = composition.ancombc(counts_of(study) + 1, study.metadata, "group", alpha=FDR, p_adjust="bh")
    return getattr(result, "result", result)["Signif"].drop("Intercept", level=1).to_numpy(bool)


def _timed(method: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    began = time.process_time()
    selected = method()
    return time.process_time() - began, selected


def _results(study: dmsel.Simulation, options: Namespace) -> Iterator[tuple[str, float, np.ndarray]]:
    """Each method in this process runs once before it is timed, to import its libraries."""
    for model in options.models:
        if model in COUNT_MODELS:
            by_dmsel(study, model, warmup=1, draws=8)
            yield f"`{model}`, to convergence", *_timed(partial(by_dmsel, study, model))
    if hasattr(composition, "ancombc"):  # since scikit-bio 0.7.1
        by_ancombc(study)
        yield "ANCOM-BC", *_timed(partial(by_ancombc, study))
    if options.pertpy:
        (seconds,), (selected,) = drive(options.pertpy, "run_sccoda.py", study, SCCODA_WARMUP, SCCODA_DRAWS, FDR)
        yield f"scCODA, {SCCODA_WARMUP} + {SCCODA_DRAWS} iterations", seconds, selected > 0


def peer_counts(options: Namespace) -> Table:
    study = dmsel.simulate("implant", TEMPLATE, features=TAXA, random_seed=SEED)
    truth = study.truth["associated"].to_numpy()
    table = Table("peer-counts", ["Method", "Seconds", f"Found, of {truth.sum()}", "False discoveries"])
    for name, seconds, selected in _results(study, options):
        table.add(name, figure(seconds, 2), str(np.sum(selected & truth)), str(np.sum(selected & ~truth)))
    return table
