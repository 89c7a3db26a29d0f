"""The log-ratio sampler against enumeration and against its own joint distribution."""

from dataclasses import replace

import numpy as np
import pytest
from outcome_support import (
    all_sets,
    assert_split_runs_agree,
    assert_tallies_match,
    briefly_and_closely,
    build_model,
    empty_tallies,
    set_log_priors,
)
from scipy import special, stats
from support import assert_breaks_joint_distribution, assert_keeps_joint_distribution, frames

from q2_dmsel._kernels.log_ratio import Kernel
from q2_dmsel._models.log_ratio import Data, Prior


def tiny_model(priors=None, binary=False, samples=24, **preparation):
    """Four taxa, of which two are alike and one is often absent, with a weak effect."""
    rng = np.random.default_rng(3)
    logs = rng.normal(size=(samples, 4))
    logs[:, 1] = logs[:, 0] + 0.4 * logs[:, 1]
    counts = rng.poisson(np.exp(logs + np.array([5, 5, 4, -0.5])))
    mouse, age = np.arange(samples) * 2 // 5, rng.normal(size=samples)
    y = 0.7 * logs[:, 0] + 0.5 * age + rng.normal(size=samples) + 0.7 * rng.normal(size=samples)[mouse]
    y = np.where(y > 0, "yes", "no") if binary else 5 + 3 * y
    return build_model("log-ratio", *frames(counts, y=y, age=age, mouse=mouse, cage=mouse // 3), priors, **preparation)


def log_grid(bounds, log_density, points):
    edges = np.linspace(*np.log(bounds), points + 1)
    values = np.exp((edges[1:] + edges[:-1]) / 2)
    return values, log_density(values) + np.log(values)


def subject_log_prior(variance):
    return -2 * np.log1p(variance)


def enumerate_gaussian(model):
    """Sum over every set of taxa and a grid of variances, with the outcome's dense covariance."""
    data, prior = model.data, model.data.prior
    baseline, taxa, y = data.design[: model.baseline], data.design[-model.taxa :], data.outcome
    grids = [(np.array([model.priors["slab_variance"]]), np.zeros(1))]
    if prior.learns_slab:
        grids = [log_grid(prior.slab_range, stats.invgamma(prior.slab[0], scale=prior.slab[1]).logpdf, 150)]
    grids += [log_grid(prior.subject_range, subject_log_prior, 24) for _ in model.study.subjects]
    slab, *between = (axis.reshape(-1, 1, 1) for axis in np.meshgrid(*(values for values, _ in grids)))
    log_prior = sum(np.meshgrid(*(logs for _, logs in grids))).ravel()
    shared = np.diag(1 / data.weights) + prior.standing_variance * baseline.T @ baseline
    shared = shared + sum(v * np.equal.outer(codes, codes) for v, codes in zip(between, model.study.subjects))
    sets, logs, moments = all_sets(model.taxa), [], []
    for chosen, log_set in zip(sets, set_log_priors(sets, prior.rate, prior.sparsity)):
        x = taxa * chosen[:, None]
        covariance = shared + slab * (x.T @ x)
        precision = np.linalg.inv(covariance)
        shape, scale = prior.noise[0] + len(y) / 2, prior.noise[1] + precision @ y @ y / 2
        log_set += np.log(data.favour[-model.taxa :]) @ chosen
        logs.append(log_set + log_prior - np.linalg.slogdet(covariance)[1] / 2 - shape * np.log(scale))
        g = slab[:, 0]
        mean = g * (precision @ y @ x.T)
        variance = (scale / (shape - 1))[:, None] * (g * chosen - g**2 * np.einsum("ji,gik,jk->gj", x, precision, x))
        moments.append([chosen + 0 * mean, mean * data.units, (mean**2 + variance) * data.units**2])
    return np.einsum("sg,smgj->mj", special.softmax(np.array(logs), axis=None), np.array(moments))


@pytest.mark.parametrize(
    ("priors", "preparation"),
    [
        ({}, {}),
        ({"prior_inclusion": 0.3}, {"adjust": "age"}),
        ({"slab_variance": 0.5}, {"subject": ["mouse"], "adjust": "age"}),
        ({"slab_variance": 2.0, "prior_inclusion": 0.2}, {"subject": ["cage", "mouse"]}),
    ],
)
def test_matches_enumeration(priors, preparation):
    model = tiny_model(priors, **preparation)
    assert_tallies_match(model, enumerate_gaussian(model), 40_000)


def test_probit_matches_enumeration():
    model = tiny_model({"prior_inclusion": 0.3, "slab_variance": 0.5}, binary=True)
    data, sets = model.data, all_sets(model.taxa)
    # Quasi-random importance sampling of each set's coefficients, the intercept from a narrower normal than its prior.
    z = stats.norm.ppf(stats.qmc.Sobol(5, seed=0).random(2**15))
    correction = stats.norm.logpdf(z[:, 0], 0, np.sqrt(data.prior.standing_variance)) - stats.norm.logpdf(z[:, 0])
    effects = np.sqrt(0.5) * z[:, 1:] * sets[:, None]
    margins = (z[:, :1] + effects @ data.design[1:]) * (2 * data.outcome - 1)
    logs = special.log_ndtr(margins).sum(axis=2) + correction + set_log_priors(sets, 0.3, 0)[:, None]
    weights, effects = special.softmax(logs, axis=None), effects * data.units
    exact = np.array([np.einsum("sd,sdj->j", weights, values) for values in (effects != 0, effects, effects**2)])
    assert_tallies_match(model, exact, 40_000)


def draw_within(rng, bounds, draw):
    while not bounds[0] < (value := draw(rng)) < bounds[1]:
        pass
    return value


def joint_trial(*, rate=0.0, learns_slab=True, subjects=0, binary=False, samples=9, most=5, distort=lambda data: data):
    rng = np.random.default_rng(0)
    taxa = rng.normal(size=(5, samples))
    taxa[1] += 2 * taxa[0]
    mouse, cage = np.arange(samples) * 2 // 5, np.arange(samples) % 2
    further = [cage == 0, cage == 1] if subjects == 2 else []
    design = np.vstack([np.ones(samples), rng.normal(size=samples), *further, taxa])
    sources = np.array([-1, -1, *[2] * len(further)], np.intp)
    weights = np.ones(samples) if binary else rng.uniform(0.4, 2.5, samples)
    weights[2] = 0
    favour = np.r_[np.ones(len(sources)), 0.3, 2, 1, 0.6, 1.5]
    prior = Prior(rate, 2.0, learns_slab, (0.2, 6.0), 1.5, slab=(1.0, 0.5), noise=(3.0, 2.0), subject_range=(0.05, 8.0))
    sets = all_sets(5)[all_sets(5).sum(axis=1) <= most]
    chances = special.softmax(set_log_priors(sets, rate, 2.0) + sets @ np.log(favour[-5:]))
    subject_of = mouse.astype(np.intp) if subjects else np.zeros(0, np.intp)

    def describe(state):
        beta, size = state["coefficients"] / np.sqrt(state["noise"]), state["size"][0] - len(sources)
        misfit = weights @ (state["response"] - state["coefficients"] @ design) ** 2 / state["noise"][0]
        values = {"size": size, "empty": size == 0, "misfit": np.log(misfit), "intercept": beta[0] ** 2}
        values |= {f"included {j}": beta[-5 + j] != 0 for j in range(5)}
        values |= {"slab fit": np.log1p(beta[-5:] @ beta[-5:] / state["variances"][0])}
        values |= (
            {"latent": np.log(weights @ state["response"] ** 2)} if binary else {"noise": np.log(state["noise"][0])}
        )
        sampled = [0] * learns_slab + list(range(1, 1 + subjects))
        return values | {f"variance {k}": np.log(state["variances"][k]) for k in sampled}

    def trial(rng):
        chosen = sets[rng.choice(len(sets), p=chances)]
        variances = [draw_within(rng, prior.slab_range, lambda rng: 0.5 / rng.gamma(1)) if learns_slab else 0.8]
        for _ in range(max(subjects, 1)):
            variances.append(draw_within(rng, prior.subject_range, lambda rng: 1 / rng.random() - 1))
        noise = 1.0 if binary else 2 / rng.gamma(3)
        spreads = np.r_[1.5, 1.5, [variances[-1]] * len(further), variances[0] * chosen]
        beta = rng.normal(size=len(design)) * np.sqrt(noise * spreads)
        response = beta @ design + rng.normal(size=samples) * np.sqrt(noise / np.where(weights > 0, weights, 1))
        if subjects:
            response += rng.normal(size=samples)[mouse] * np.sqrt(noise * variances[1])
        members, active = np.zeros(len(sources) + most, np.intp), np.flatnonzero(spreads)
        members[: len(active)] = active
        state = {
            "members": members,
            "size": np.array([len(active)], np.intp),
            "response": response,
            "coefficients": beta,
            "noise": np.array([noise]),
            "variances": np.array(variances),
            **empty_tallies(5),
        }
        outcome = 1.0 * (response > 0) if binary else response.copy()
        data = Data(design, sources, favour, np.ones(5), outcome, binary, weights, subject_of, prior)
        before = describe(state)
        Kernel(distort(data), state, rng.bit_generator).advance(8)
        return before, describe(state)

    return trial


JOINT_OPTIONS = [
    {},
    {"rate": 0.4, "learns_slab": False},
    {"rate": 0.6, "samples": 4, "most": 3},
    {"subjects": 1},
    {"subjects": 2},
    {"binary": True},
    {"binary": True, "subjects": 2},
]


@briefly_and_closely
@pytest.mark.parametrize("options", JOINT_OPTIONS, ids=str)
def test_keeps_the_joint_distribution(options, replicates, seed):
    assert_keeps_joint_distribution(joint_trial(**options), replicates, seed)


def test_wrong_odds_are_noticed():
    assert_breaks_joint_distribution(joint_trial(distort=lambda data: replace(data, favour=1.3 * data.favour)), 3000)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("subject", [None, ["mouse"], ["mouse", "cage"]])
def test_a_run_can_be_split_anywhere(binary, subject):
    assert_split_runs_agree(tiny_model(binary=binary, subject=subject, adjust="age"))
