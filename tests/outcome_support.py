"""Data and checks shared by the tests of the outcome models."""

import itertools

import numpy as np
import pytest
from scipy import special
from support import UNFILTERED, frames

from q2_dmsel._design.prepare import prepare_study
from q2_dmsel._models import model_class
from q2_dmsel._options import Preparation

briefly_and_closely = pytest.mark.parametrize(
    ("replicates", "seed"), [(3000, 0), pytest.param(25_000, 1, marks=pytest.mark.slow)]
)


def community(rng, samples=80, taxa=30, depth=20_000):
    """Return counts and the true log abundances, about their means, of independent taxa."""
    logs = rng.normal(size=(samples, taxa))
    return rng.multinomial(depth, special.softmax(logs + rng.uniform(-1, 1, taxa), axis=1)), logs


def outcome_study(seed=0, samples=80, taxa=30, noise=1.0):
    """Return a table and metadata in which y = 10 + 2 log f0000 - 1.5 log f0001 + noise."""
    rng = np.random.default_rng(seed)
    counts, logs = community(rng, samples, taxa)
    return frames(counts, y=10 + 2 * logs[:, 0] - 1.5 * logs[:, 1] + noise * rng.normal(size=samples))


def build_model(name, table, metadata, priors=None, **preparation):
    study = prepare_study(table, metadata, Preparation(**UNFILTERED, **preparation), outcome=["y"])
    kind = model_class(name)
    return kind.for_study(study, {**kind.prior_defaults, **(priors or {})})[0]


def all_sets(taxa):
    return np.array(list(itertools.product([False, True], repeat=taxa)))


def set_log_priors(sets, rate, sparsity):
    size, taxa = sets.sum(axis=1), sets.shape[1]
    if rate:
        return size * np.log(rate) + (taxa - size) * np.log1p(-rate)
    return special.betaln(1 + size, sparsity + taxa - size)


def empty_tallies(taxa):
    return {"evidence": np.zeros((taxa, 1)), "moments": np.zeros((1, 3, taxa, 1))}


def assert_tallies_match(model, exact, sweeps, batches=40):
    """Compare each taxon's probability, and its effect's first two moments, within their Monte Carlo errors."""
    state = model.start(np.random.default_rng(1))
    kernel = model.kernel(state, np.random.SFC64(1))
    kernel.warm_up(500)
    totals = [np.zeros_like(exact)]
    for _ in range(batches):
        kernel.advance(sweeps // batches)
        totals.append(state["moments"][0, : len(exact), :, 0].copy())
    np.testing.assert_allclose(state["evidence"][:, 0], totals[-1][0])
    means = np.diff(totals, axis=0) / (sweeps // batches)
    errors = means.std(axis=0, ddof=1) / np.sqrt(batches)
    assert errors[0].max() < 0.01
    quadrature = 1e-3 * np.abs(exact).max(axis=1, keepdims=True)
    assert (np.abs(means.mean(axis=0) - exact) < 4.5 * errors + quadrature).all(), (means.mean(axis=0), exact, errors)


def assert_split_runs_agree(model):
    """A run must give the same bits however it is divided among kernels."""
    states = []
    for steps in ([30], [1, 9, 20]):
        state, generator = model.start(np.random.default_rng(0)), np.random.SFC64(0)
        for method in ("warm_up", "advance"):
            for step in steps:
                getattr(model.kernel(state, generator), method)(step)
        states.append(state)
    for name, values in states[0].items():
        np.testing.assert_array_equal(values, states[1][name], err_msg=name)
