"""Convergence statistics against ArviZ and against processes whose answers are known."""

import numpy as np
import pytest
from scipy import signal

from q2_dmsel._sampling.statistics import effective_size, error_of_mean, geweke_z, split_r_hat


def autoregressive(correlation, shape, seed=0):
    """Unit-variance AR(1) series along axis 1."""
    noise = np.random.default_rng(seed).normal(size=(shape[0], shape[1] + 200, *shape[2:]))
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise, axis=1)[:, 200:]


@pytest.mark.parametrize("correlation", [0, 0.5, 0.95])
@pytest.mark.parametrize("offset", [0, 1])
def test_against_arviz(correlation, offset):
    arviz = pytest.importorskip("arviz")
    draws = autoregressive(correlation, (4, 1000)) + offset * np.arange(4)[:, None]
    assert split_r_hat(draws) == pytest.approx(float(arviz.rhat(draws, method="split")))
    assert effective_size(draws) == pytest.approx(float(arviz.ess(draws, method="mean")), rel=0.05)


def test_effective_size_of_a_known_process():
    assert effective_size(autoregressive(0.8, (4, 20_000))) == pytest.approx(80_000 / 9, rel=0.1)


def test_geweke_z_is_standard_normal_for_a_settled_chain_and_large_for_a_drifting_one():
    scores = [geweke_z(autoregressive(0.7, (4, 250), seed)) for seed in range(300)]
    assert np.std(scores) == pytest.approx(1, abs=0.15)
    assert geweke_z(autoregressive(0.7, (4, 250)) + 3 * np.exp(-np.arange(250) / 20)) > 4


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_error_of_mean_is_the_spread_of_the_mean(correlation):
    batches = autoregressive(correlation, (4, 32, 2000))
    assert error_of_mean(batches).mean() == pytest.approx(batches.mean(axis=(0, 1)).std(), rel=0.12)


def test_chains_stuck_apart_are_noticed():
    stuck = np.repeat([[0.0], [1.0], [1.0], [1.0]], 32, axis=1)
    assert error_of_mean(stuck) > 0.15
    assert split_r_hat(stuck) == np.inf


def test_a_lasting_offset_between_chains_is_not_hidden_by_noise():
    batches = autoregressive(0, (4, 32, 200)) * 0.06 + np.array([-0.08, -0.02, 0.03, 0.07])[:, None, None]
    assert np.median(error_of_mean(batches)) > 0.025


def test_a_series_that_never_changes_has_no_statistics():
    assert np.isnan([statistic(np.ones((2, 100))) for statistic in (split_r_hat, effective_size, geweke_z)]).all()
