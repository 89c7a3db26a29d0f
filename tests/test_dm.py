"""The Dirichlet-multinomial kernel against answers that do not come from it."""

import dataclasses
import itertools

import numpy as np
import pytest
from scipy import optimize, special, stats
from support import UNFILTERED, assert_breaks_joint_distribution, assert_keeps_joint_distribution, frames, small_study

import q2_dmsel as dmsel
from q2_dmsel._design.prepare import prepare_study
from q2_dmsel._models.dm import INCLUSION_PRIOR, SLAB_PRIOR, DirichletMultinomial
from q2_dmsel._options import Preparation
from q2_dmsel._sampling.statistics import error_of_mean


def build(table, metadata, formula, inclusion=0.3, slab=1.0, **preparation):
    study = prepare_study(table, metadata, Preparation(**UNFILTERED, **preparation), formula=formula)
    return DirichletMultinomial(study, {"prior_inclusion": inclusion, "slab_variance": slab})


def started(model, seed=0):
    generator = np.random.SFC64(seed)
    state = model.start(np.random.Generator(generator))
    return state, generator


def log_likelihood(counts, log_concentrations):
    """Without the multinomial coefficients, over any leading axes."""
    c = np.exp(log_concentrations)
    cells = special.gammaln(counts + c) - special.gammaln(c)
    totals = special.gammaln(counts.sum(-1) + c.sum(-1)) - special.gammaln(c.sum(-1))
    return cells.sum((-1, -2)) - totals.sum(-1)


@pytest.mark.parametrize("options", [{}, {"adjust": "noise", "subject": ["mouse"]}])
def test_cached_likelihood_is_that_of_the_state(options):
    model = build(*small_study(), "dose + group", **options)
    state, generator = started(model)
    kernel = model.kernel(state, generator)
    for step in (kernel.warm_up, kernel.advance, kernel.advance):
        step(40)
        expected = log_likelihood(model.study.counts, model.log_concentrations(state))
        assert kernel.log_likelihood() == pytest.approx(expected, rel=1e-12)


@pytest.mark.skipif(not hasattr(stats, "dirichlet_multinomial"), reason="SciPy before 1.11 lacks the distribution")
def test_likelihood_is_the_dirichlet_multinomial():
    model = build(*small_study(), "dose")
    state, generator = started(model)
    counts = model.study.counts
    depths = counts.sum(axis=1)
    expected = stats.dirichlet_multinomial.logpmf(counts, np.exp(model.log_concentrations(state)), depths).sum()
    coefficients = special.gammaln(depths + 1).sum() - special.gammaln(counts + 1).sum()
    assert model.kernel(state, generator).log_likelihood() + coefficients == pytest.approx(expected)


@pytest.fixture(scope="module")
def enumerated():
    """Three taxa and two correlated covariates: all 64 models, each integrated by importance sampling."""
    rng = np.random.default_rng(3)
    x = stats.zscore(rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 20), ddof=1)
    shapes = np.exp(np.array([1.5, 0.5, -1]) + np.outer(x[:, 0], [0, 0.5, 0]))
    counts = np.array([rng.multinomial(60, rng.dirichlet(row)) for row in shapes])
    models = np.array(list(itertools.product([False, True], repeat=6))).reshape(-1, 3, 2)
    evidence, means = [], []
    for model in models:
        scales = np.r_[np.full(3, np.sqrt(10)), np.ones(model.sum())]

        def log_density(theta, model=model, scales=scales):
            effects = np.zeros((*theta.shape[:-1], 3, 2))
            effects[..., model] = theta[..., 3:]
            logs = theta[..., None, :3] + x @ np.swapaxes(effects, -1, -2)
            prior = -0.5 * (theta / scales) ** 2 - np.log(scales * np.sqrt(2 * np.pi))
            return log_likelihood(counts, logs) + prior.sum(-1)

        mode = optimize.minimize(lambda theta: -log_density(theta), np.zeros(len(scales))).x
        shape = 0.1 * np.eye(len(mode))
        for size in (1000, 1000, 6000):  # the first rounds find the proposal's shape
            proposal = stats.multivariate_t(mode, shape, df=6, seed=rng)
            points = proposal.rvs(size)
            weights = log_density(points) - proposal.logpdf(points)
            shape = np.cov(points.T, aweights=special.softmax(weights)) + 0.005 * np.eye(len(mode))
        evidence.append(special.logsumexp(weights) + model.sum() * np.log(0.3 / 0.7))
        means.append(np.zeros((3, 2)))
        means[-1][model] = special.softmax(weights) @ points[:, 3:]
    weights = special.softmax(evidence)
    probability = np.tensordot(weights, models, 1)
    return frames(counts, a=x[:, 0], b=x[:, 1]), probability, np.tensordot(weights, means, 1) / probability


def test_probabilities_and_effects_match_enumeration(enumerated):
    study, probability, effect = enumerated
    options = {"prior_inclusion": 0.3, "slab_variance": 1, "draws": 30_000, **UNFILTERED}
    rows = dmsel.fit(*study, "a + b", model="dm", **options).associations
    assert probability.max() < 0.95  # or the test would be easy
    np.testing.assert_allclose(rows["probability"], probability.ravel(), atol=0.012)
    np.testing.assert_allclose(rows["effect"], effect.ravel(), atol=0.015)


def mislead_ladders(state):
    state["tempered"][:] = 1, 2
    state["frozen_others"][:], state["frozen_odds"][:], state["weights"][3:] = 7, 2, 0.7


# Good proposals are accepted whatever the ratio says, so only bad ones show a term that is missing from it.
DETUNINGS = {
    "a narrow slab": lambda state: state["scalars"].put(1, 0.01),
    "small weights": lambda state: np.multiply(state["weights"], 0.1, out=state["weights"]),
    "large weights": lambda state: np.multiply(state["weights"], 3, out=state["weights"]),
    "false memories": lambda state: (state["familiarity"].fill(1), state["remembered"].fill(-0.3)),
    "misled ladders": mislead_ladders,
}


@pytest.mark.parametrize("detuning", DETUNINGS)
def test_bad_proposals_leave_the_posterior_alone(enumerated, detuning):
    study, probability, _ = enumerated
    model = build(*study, "a + b")
    state, generator = started(model)
    model.kernel(state, generator).warm_up(100)
    DETUNINGS[detuning](state)
    kernel, batches = model.kernel(state, generator), []
    for _ in range(30):
        state["evidence"][:] = 0
        kernel.advance(2000)
        batches.append(state["evidence"] / 2000)
    error = error_of_mean(np.array([batches]))
    assert error.max() < 0.025
    assert (abs(np.mean(batches, axis=0) - probability) < 4 * error + 0.005).all()


def test_a_crowded_taxon_gets_a_ladder_that_survives_a_new_kernel():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 14))
    latent = rng.gamma(np.exp(np.c_[1 + x @ np.linspace(0, 0.6, 14), np.ones((60, 7))]))
    counts = rng.multinomial(2000, latent / latent.sum(axis=1, keepdims=True))
    model = build(*frames(counts, **{f"x{p}": column for p, column in enumerate(x.T)}), ".")
    finals = []
    for pieces in ([40], [1] * 40):
        state, generator = started(model)
        model.kernel(state, generator).warm_up(100)
        for sweeps in pieces:
            model.kernel(state, generator).advance(sweeps)
        finals.append(state)
    assert finals[0]["tempered"][0] == 0
    np.testing.assert_equal(*finals)


@pytest.mark.parametrize("formula", ["first + second", "second + first"])
def test_of_two_nearly_equal_categories_the_true_one_wins_in_either_order(formula):
    rng = np.random.default_rng(0)
    second = np.resize(np.arange(4), 120)
    first = np.r_[(second[:8] + 1) % 4, second[8:]]
    latent = rng.gamma(np.exp(np.c_[np.array([0, 1, 2, 3])[second], np.full((120, 9), 2)]))
    counts = rng.multinomial(5000, latent / latent.sum(axis=1, keepdims=True))
    study = frames(counts, first=np.array(list("abcd"))[first], second=np.array(list("abcd"))[second])
    rows = dmsel.fit(*study, formula, model="dm").associations.query("feature_id == 'f0000'")
    assert rows.groupby("term")["probability"].max().round(1).to_dict() == {"first": 0, "second": 1}


def joint_trial(formula, taxa=3, learn=False, kernel_inclusion=0.4, **preparation):
    """Parameters and counts come from the model's equations, written here afresh."""
    setup = np.random.default_rng(1)
    samples, a = 12, setup.normal(size=12)
    columns = {"a": a, "b": a + 0.5 * setup.normal(size=12), "c": setup.normal(size=12)}
    columns |= {"site": np.resize(list("xyz"), 12), "diet": np.repeat(list("pqr"), 4)}
    columns |= {"mouse": np.repeat(list("ABCDEF"), 2), "cage": np.resize(list("KKLLM"), 12)}
    priors = ("learn", "learn") if learn else (kernel_inclusion, 0.6)
    template = build(*frames(np.ones((samples, taxa), int), **columns), formula, *priors, **preparation)
    design, column_terms, subjects = template.data.design, template.data.column_terms, template.data.sample_subjects
    inclusion_prior, terms = np.array([INCLUSION_PRIOR[0] + 1, 2.0]), len(template.terms)

    def statistics(state):
        included, coefficients = state["included"][:taxa], state["coefficients"][:taxa]
        logs = template.log_concentrations(state)
        values = {f"included {t}": included[:, t].sum() for t in range(terms)}
        values |= {f"size {k}": np.tanh(coefficients[:, k] ** 2).sum() for k in range(len(design))}
        values |= {"intercepts": coefficients[:, 0].sum(), "fit": np.tanh(logs**2 / 4).mean()}
        values |= {"model size": included.sum(), "effects": np.tanh(coefficients[:, column_terms >= 0] ** 2).sum()}
        if learn:
            values |= {"slab": np.log(state["scalars"][0]), "odds": np.log(state["prior_odds"]).sum()}
        if len(subjects):
            values |= {"variances": np.log(state["subject_variances"]).sum()}
            values |= {"subjects": np.tanh(state["subject_effects"] ** 2).sum()}
            values |= {"scales": np.log(state["variance_scales"]).sum()}
        return values

    def trial(rng):
        rates = rng.beta(*inclusion_prior, terms) if learn else np.full(terms, 0.4)
        slab = SLAB_PRIOR[1] / rng.gamma(SLAB_PRIOR[0]) if learn else 0.6
        included = rng.random((taxa, terms)) < rates
        spread = np.where(column_terms < 0, 1, np.sqrt(slab) * included[:, column_terms])
        coefficients = spread * rng.normal(size=spread.shape)
        scales = rng.exponential(size=len(subjects))
        variances = scales / rng.gamma(2, size=(taxa, len(subjects)))
        deviations = np.sqrt(np.repeat(variances, np.diff(template.data.subject_starts), axis=1))
        effects = deviations * rng.normal(size=deviations.shape)
        shapes = np.exp(coefficients @ design + sum(effects[:, codes] for codes in subjects)).T
        latent = np.log(rng.gamma(shapes + 1)) + np.log(rng.random(shapes.shape)) / shapes
        counts = rng.multinomial(25, special.softmax(latent, axis=1)).astype(float)

        model = DirichletMultinomial(dataclasses.replace(template.study, counts=counts), template.priors)
        model.data = model.data._replace(standing_variance=1.0, inclusion_prior=inclusion_prior[: 2 * learn])
        state, generator = started(model, rng.integers(2**32))
        model.kernel(state, generator).warm_up(5)  # the proposals may depend on the counts, but not on the truth
        state["coefficients"][:taxa], state["included"][:taxa] = coefficients, included
        state["subject_effects"][:], state["subject_variances"][:] = effects, variances
        state["variance_scales"][:] = scales
        if learn:
            state["prior_odds"][:], state["scalars"][0] = rates / (1 - rates), slab
        before = statistics(state)
        model.kernel(state, generator).advance(25)
        return before, statistics(state)

    return trial


JOINT_CASES = {
    "published": {"formula": "a + b + c"},
    "many taxa": {"formula": "a + b", "taxa": 9},
    "categories, adjusted": {"formula": "site + diet + a + b", "adjust": "c", "taxa": 5},
    "learned priors": {"formula": "a + b + site", "learn": True},
    "subjects": {"formula": "diet + a", "adjust": "c", "subject": ["mouse", "cage"], "taxa": 4},
}


@pytest.mark.parametrize("replicates", [600, pytest.param(15_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", JOINT_CASES)
def test_joint_distribution(case, replicates):
    assert_keeps_joint_distribution(joint_trial(**JOINT_CASES[case]), replicates)


def test_joint_distribution_test_notices_wrong_prior_odds():
    assert_breaks_joint_distribution(joint_trial("a + b + c", kernel_inclusion=0.5), 600)  # odds 1.5 times too high


def test_subjects_stop_a_difference_between_a_few_animals_from_counting_as_many():
    rng = np.random.default_rng(0)
    mouse = np.repeat(np.arange(8), 12)
    latent = rng.gamma(np.exp(2 + rng.normal(0, 0.8, (8, 20))[mouse]))
    counts = rng.multinomial(5000, latent / latent.sum(axis=1, keepdims=True))
    study = frames(counts, group=np.where(mouse % 2, "a", "b"), mouse=mouse)
    naive, grouped = (dmsel.select(dmsel.fit(*study, "group", model="dm", subject=s)) for s in (None, "mouse"))
    assert naive["selected"].sum() >= 4
    assert not grouped["selected"].any()


def test_a_term_that_is_seldom_or_never_included_has_about_the_interval_it_has_when_included():
    study = small_study(features=60)
    seldom, often = (dmsel.fit(*study, "noise", model="dm", prior_inclusion=m).associations for m in (0.01, 0.9))
    assert (seldom["probability"] == 0).any()
    ratio = (seldom["effect_high"] - seldom["effect_low"]) / (often["effect_high"] - often["effect_low"])
    assert ratio.between(0.6, 1.5).all()
