"""The BRACoD sampler against its published equations: by enumeration, and by their joint distribution."""

from dataclasses import replace

import numpy as np
import pytest
from outcome_support import (
    all_sets,
    assert_split_runs_agree,
    assert_tallies_match,
    briefly_and_closely,
    build_model,
    community,
    empty_tallies,
    outcome_study,
    set_log_priors,
)
from scipy import special, stats
from support import assert_breaks_joint_distribution, assert_keeps_joint_distribution, frames

from q2_dmsel._kernels.bracod import Kernel
from q2_dmsel._models.bracod import Prior, rotated


def enumerate_published(counts, y, options, sparsity):
    """Sum over every set of taxa, and grids of tau, the noise variance and the sum S of the effects."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    shares[shares == 0] = options["pseudocount"] * shares[shares > 0].min()
    x = np.log(shares / shares.sum(axis=1, keepdims=True)) + options["total_mean"]
    sd, y = y.std(), stats.zscore(y)
    spikes = np.exp(np.linspace(-13, 1.5, 44)) if options["spike_sd"] == "learn" else [options["spike_sd"]]
    noise = np.exp(np.linspace(-8, 2, 40))[:, None]
    sets, logs, moments = all_sets(x.shape[1]), [], []
    rate = 0 if options["prior_inclusion"] == "learn" else options["prior_inclusion"]
    for chosen, log_set in zip(sets, set_log_priors(sets, rate, sparsity)):
        for spike in spikes:
            variances = (spike * np.where(chosen, options["slab_ratio"], 1)) ** 2
            width, slope = np.sqrt(variances.sum()), variances / variances.sum()
            reach = min(6 * width, 2.5)
            total, step = np.linspace(-reach, reach, 101, retstep=True)
            given = np.diag(variances) - np.outer(variances, slope)  # the effects' covariance, given S
            values, vectors = np.linalg.eigh(x @ given @ x.T + options["intercept_sd"] ** 2)
            spread = values.clip(0) + (noise + options["total_variance"] * total**2)[..., None]
            residual = (y - total[:, None] * (x @ slope)) @ vectors
            log = -0.5 * (np.log(spread) + residual**2 / spread).sum(axis=-1) + log_set
            log += np.log(step / width) - 0.5 * (total / width) ** 2
            log += np.log(noise) - 0.5 * (noise / options["noise_scale"]) ** 2
            log += np.log(spike) - 0.5 * (spike / options["spike_scale"]) ** 2
            cross, weights = vectors.T @ x @ given, special.softmax(log, axis=None)[..., None]
            mean = total[:, None] * slope + (residual / spread) @ cross
            square = mean**2 + np.diag(given) - (1 / spread) @ cross**2
            logs.append(special.logsumexp(log))
            moments.append([chosen * (weights * value).sum(axis=(0, 1)) for value in (1, sd * mean, sd**2 * square)])
    return np.tensordot(special.softmax(logs), np.array(moments), 1)


@pytest.mark.parametrize(
    "priors",
    [
        {},
        {"spike_sd": 0.002, "prior_inclusion": "learn"},
        {"slab_ratio": 8, "spike_scale": 0.2, "noise_scale": 0.3, "intercept_sd": 2, "prior_inclusion": 0.5}
        | {"total_mean": 1, "total_variance": 3, "pseudocount": 0.5},
    ],
    ids=["published", "fixed spike", "every constant"],
)
def test_matches_enumeration(priors):
    rng = np.random.default_rng(1)
    counts, logs = community(rng, samples=14, taxa=3, depth=40)
    assert (counts == 0).any()
    y = 3 * (logs[:, 0] + 0.7 * rng.normal(size=14))
    model = build_model("bracod", *frames(counts, y=y), priors)
    assert_tallies_match(model, enumerate_published(counts, y, model.priors, model.prior.sparsity), 60_000)


def joint_trial(*, samples=9, taxa=4, block=None, distort=None, **changes):
    rng = np.random.default_rng(0)
    design = np.vstack([np.ones(samples), rng.normal(size=samples), 1 + rng.normal(size=(taxa, samples))])
    prior = replace(Prior(0.3, 2.0, True, 12.0, 0.1, 1.5, 0.7, 2.0), **changes)
    jump_rates = rng.uniform(0.15, 0.6, taxa)

    def describe(state, y):
        spike, variance, _, noise = state["scales"]
        beta, included = state["coefficients"], state["included"]
        spreads = spike * np.where(included, prior.slab_ratio**2, 1)
        values = {"size": included.sum(), "empty": not included.any(), "first": included[0], "last": included[-1]}
        values |= {"variance": np.log(variance), "noise": np.log(noise), "sum": np.log(abs(beta[2:].sum()))}
        values |= {"misfit": np.sum((y - beta @ design) ** 2) / variance, "intercept": beta[0] ** 2}
        values |= {"prior fit": np.sum(beta[2:] ** 2 / spreads)}
        return values | ({"spike": np.log(spike)} if prior.learns_spike else {})

    def trial(rng):
        included = rng.random(taxa) < (prior.rate or rng.beta(1, prior.sparsity))
        spike = abs(rng.normal(0, prior.spike_scale)) if prior.learns_spike else 0.05
        beta = rng.normal(size=taxa) * spike * np.where(included, prior.slab_ratio, 1)
        beta = np.r_[rng.normal(size=2) * np.sqrt(prior.standing_variance), beta]
        noise = abs(rng.normal(0, prior.noise_scale))
        variance = noise + prior.total_variance * beta[2:].sum() ** 2
        y = rng.normal(beta @ design, np.sqrt(variance))
        cap = np.sqrt(noise**2 + 2 * prior.noise_scale**2 * rng.exponential())
        state = {
            "included": included.astype(np.int8),
            "scales": np.array([spike**2, variance, cap, noise]),
            "coefficients": beta,
            "steps": np.array([1.5, 0.7]),
            "jump_rates": jump_rates,
            "adapted": np.zeros(3),
            **empty_tallies(taxa),
        }
        data = replace(rotated(design, y, 2, replace(prior, **distort or {})), widest_block=block or taxa)
        before = describe(state, y)
        Kernel(data, state, rng.bit_generator).advance(8)
        return before, describe(state, y)

    return trial


JOINT_OPTIONS = [
    {},
    {"learns_spike": False},
    {"rate": 0.0, "slab_ratio": 500.0, "spike_scale": 0.005},
    {"noise_scale": 0.1, "total_variance": 4.0},
    {"samples": 4, "taxa": 7, "block": 3},
]


@briefly_and_closely
@pytest.mark.parametrize("options", JOINT_OPTIONS, ids=str)
def test_keeps_the_joint_distribution(options, replicates, seed):
    assert_keeps_joint_distribution(joint_trial(**options), replicates, seed)


def test_leaving_out_the_total_abundance_is_noticed():
    assert_breaks_joint_distribution(joint_trial(distort={"total_variance": 1e-6}), 1000)


@pytest.mark.parametrize(("samples", "taxa"), [(30, 5), (12, 300)])
def test_a_run_can_be_split_anywhere(samples, taxa):
    assert_split_runs_agree(build_model("bracod", *outcome_study(samples=samples, taxa=taxa)))
