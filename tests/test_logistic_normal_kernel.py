"""The logistic-normal sampler against its own prior, and its tallies against its draws."""

import copy
import re

import numpy as np
import pytest
from logistic_normal_prior import draw_prior
from support import (
    UNFILTERED,
    assert_breaks_joint_distribution,
    assert_keeps_joint_distribution,
    frames,
    small_study,
    z_limit,
)

from q2_dmsel._design.prepare import prepare_study
from q2_dmsel._models.logistic_normal import LogisticNormal, _cells
from q2_dmsel._models.logistic_normal_start import ABSENT
from q2_dmsel._options import Preparation

SWEEPS = 12


def build(table, metadata, formula, priors=None, **preparation):
    study = prepare_study(table, metadata, Preparation(**UNFILTERED, **preparation), formula=formula)
    return LogisticNormal(study, {**LogisticNormal.prior_defaults, **(priors or {})})


def tiny_model(formula, priors=None, **preparation):
    """Ten samples and eight taxa, so two factors. Depths give counts of all sizes, zeros of both kinds included."""
    rng = np.random.default_rng(1)
    dose = rng.normal(size=10)
    table, metadata = frames(
        rng.poisson(6, (10, 8)),
        dose=dose,
        twin=0.3 * rng.normal(size=10) - dose,
        group=list("aabbccaabc"),
        kind=list("wwuuvvwwuw"),
        age=rng.normal(size=10),
        mouse=list("mmnnooppqr"),
        cage=list("xxxxyyyyzz"),
    )
    model = build(table, metadata, formula, priors, **preparation)
    # Terms act more often than by default, so that the moves of their effects are exercised.
    model.settings |= {"direct_rarity": 0.5 * bool(model.settings["direct_rarity"]), "community_rarity": 1.0}
    return model


def statistics(model, state):
    """Bounded or light-tailed functions of every part of the state."""
    taxa, first = len(state["noise_precisions"]), 1 + model.standing.shape[1]
    present, log_rates = state["latents"] > ABSENT, state["latents"] + model.data["log_counts"]
    means, probits = model.predictors(state)
    precisions = np.outer(state["sample_precisions"][0], state["noise_precisions"])
    values = {
        "present": present.mean(),
        "noise": (np.tanh(0.5 * precisions * (log_rates - means) ** 2) * present).mean(),
        "agreement": (np.tanh(probits) * present).mean(),
        "scale": np.tanh(state["regressors"][:, -1] ** 2 / 4).mean(),
        "factors": np.tanh(state["regressors"][:, first:-1] ** 2).mean(),
        "tie": np.tanh(
            state["coefficients"][first:-1, :taxa] * state["coefficients"][first:-1, taxa : 2 * taxa]
        ).mean(),
        "level": state["means"][0, 0],
        "richness": (state["means"][1, 1:-1] ** 2).mean(),
        "intercept variance": np.log(state["variances"][0, 0]),
        "loading variance": np.log(state["variances"][0, first:-1]).mean(),
        "kinds": (state["kind_shares"] ** 2 @ [1, 2, 3]).mean(),
        "increases": (state["increase_shares"] ** 2).mean(),
        "shift variance": state["term_shifts"].mean(),
        "sample precision": np.log(state["sample_precisions"][0]).mean(),
        "community precision": np.log(state["sample_precisions"][1]).mean(),
        "noise precision": np.log(state["noise_precisions"]).mean(),
        "noise scale": np.log(state["noise_scale"][0]),
    }
    for name, columns in {
        "abundance": slice(taxa),
        "presence": slice(taxa, 2 * taxa),
        "f": slice(2 * taxa, -1),
    }.items():
        blocks = {"standing": state["coefficients"][1 : first - (name == "f")], "subjects": state["subject_effects"]}
        blocks |= dict(zip(model.terms, np.split(state["effects"], model.data["term_starts"][1:-1])))
        if name != "f":
            blocks |= {"loadings": state["coefficients"][first:-1]}
            blocks |= {"intercepts": state["coefficients"][:1] - state["means"][int(name == "presence"), 0]}
        values |= {f"{name} {key}": np.tanh(rows[:, columns] ** 2).mean() for key, rows in blocks.items() if len(rows)}
        if len(state["subject_variances"]):
            values[f"{name} subject variance"] = np.log(state["subject_variances"][:, columns]).mean()
    # A move that shifts effects or factors wrongly leaves them in the residuals.
    residuals = np.tanh(np.sqrt(precisions) * (log_rates - means)) * present
    for name, columns in {"terms": model.data["design"], "factors": np.tanh(state["regressors"][:, first:-1])}.items():
        values[f"residuals along {name}"] = np.tanh((columns.T @ residuals) ** 2 / 10).mean()
    included = state["effects"][model.data["term_starts"][:-1], : 2 * taxa].reshape(-1, 2, taxa).any(axis=1)
    values |= {"included": included.mean(), "shared": (included.mean(axis=0) ** 2).mean()}
    values["signs"] = (state["increase_shares"][0] - 0.5) * np.sign(state["effects"][0, : 2 * taxa]).mean()
    if model.priors["prior_inclusion"] == "learn":
        values |= {"rate": state["term_rates"].mean(), "responders": state["responder_share"][0]}
    if model.priors["slab_variance"] == "learn":
        values["slab"] = np.log(state["slab_scales"]).mean()
    return values, included


def trial_of(model, kernel_settings=None, method="advance"):
    template = model.start(np.random.default_rng(0))
    template["step_sizes"][:], template["attention"][:] = 0.6, 0.4
    settings = model.settings | {"turns": 3} | (kernel_settings or {})

    def trial(rng):
        state, counts = draw_prior(model, template, rng)
        sampled = copy.copy(model)
        sampled.data, sampled.settings = model.data | _cells(counts), settings
        before, included = statistics(sampled, state)
        at_rest = state["term_shifts"] == 0
        before |= {"tallied chance": (included * at_rest[:, None]).mean(), "tallied shift": 1 - at_rest.mean()}
        getattr(sampled.kernel(state, np.random.SFC64(rng.integers(2**63))), method)(SWEEPS)
        after, _ = statistics(sampled, state)
        after["tallied chance"] = state["evidence"][: len(at_rest)].mean() / SWEEPS
        after["tallied shift"] = state["shift_chances"].mean() / SWEEPS
        return before, after

    return trial


CASES = {
    "one term": {"formula": "dose"},
    "subjects and categories": {"formula": "dose + twin + group", "adjust": "age", "subject": ["mouse", "cage"]},
    "similar categories": {"formula": "group + kind"},
    "fixed priors": {"formula": "dose + group", "priors": {"prior_inclusion": 0.3, "slab_variance": 0.8}},
}


@pytest.mark.parametrize("case", CASES)
def test_keeps_the_joint_distribution(case):
    assert_keeps_joint_distribution(trial_of(tiny_model(**CASES[case])), 1500)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_keeps_the_joint_distribution_closely(case):
    assert_keeps_joint_distribution(trial_of(tiny_model(**CASES[case])), 20_000, seed=1)


# What the first half of a sweep leaves alone.
UNMOVED = "level|variance|kinds|increases|community|noise scale|^f |subjects|responders|slab|tallied"


@pytest.mark.parametrize("case", ["one term", "subjects and categories"])
def test_the_first_half_alone_keeps_the_joint_distribution(case):
    whole = trial_of(tiny_model(**CASES[case]), method="move_marginally")

    def trial(rng):
        return [{name: v for name, v in values.items() if not re.search(UNMOVED, name)} for values in whole(rng)]

    assert_keeps_joint_distribution(trial, 1500)


def test_keeps_the_joint_distribution_near_the_least_noise():
    model = tiny_model("dose")
    model.settings |= {"least_noise_scale": 2.0, "noise_rate": 2.0}
    assert_keeps_joint_distribution(trial_of(model), 1000)


def test_sums_in_double_precision_agree_with_those_in_single():
    model = build(*small_study(), "dose + group", adjust="noise", subject="mouse")
    model.settings |= {"turns": 0, "direct_rarity": 1e9, "community_rarity": 0, "log_slab_sd": 0}  # no direct effects
    results = []
    for scale in (1.0, 1e3):
        state, generator = started(model)
        state["slab_scales"][:] = scale
        model.kernel(state, generator).advance(1)
        results.append(state["effects"][:, 16:-1])
    assert not np.array_equal(*results)
    np.testing.assert_allclose(*results, atol=1e-3)


def test_keeps_the_joint_distribution_of_a_table_with_several_strips_and_tiles():
    rng = np.random.default_rng(2)
    columns = {"dose": rng.normal(size=52), "group": np.resize(list("abc"), 52), "mouse": np.arange(52) // 4}
    model = build(*frames(rng.poisson(3, (52, 35)), **columns), "dose + group", subject="mouse")
    model.settings |= {"direct_rarity": 0.5, "community_rarity": 1.0}
    assert_keeps_joint_distribution(trial_of(model, {"turns": 1}), 400)


def test_joint_distribution_test_sees_a_wrong_prior():
    assert_breaks_joint_distribution(trial_of(tiny_model("dose"), {"presence_ratio": 1.0}), 500)


def started(model, seed=0):
    generator = np.random.SFC64(seed)
    return model.start(np.random.Generator(generator)), generator


def test_result_does_not_depend_on_how_sweeps_are_split():
    model = build(*small_study(), "dose + group", adjust="noise", subject=["mouse"])
    states = []
    for steps in ([24], [1, 7, 16]):
        state, generator = started(model)
        for method in ("warm_up", "advance"):
            for step in steps:
                state = copy.deepcopy(state)
                getattr(model.kernel(state, generator), method)(step)
        states.append(state)
    for name in states[0]:
        np.testing.assert_array_equal(states[0][name], states[1][name], err_msg=name)


def test_tallied_moments_are_those_of_the_draws():
    model = build(*small_study(samples=24), "dose + group + noise")
    model.settings["community_rarity"] = 1.0
    state, generator = started(model)
    kernel = model.kernel(state, generator)
    kernel.warm_up(200)
    differences = []
    for _ in range(4000):
        state["moments"][:] = 0
        kernel.advance(1)
        drawn = state["reported"]
        differences.append(np.stack([drawn != 0, drawn, drawn**2], axis=1) - state["moments"])
    # Each tally is a conditional expectation of its draw, so the differences are uncorrelated with mean 0.
    differences = np.sum(differences, axis=3)
    scores = differences.mean(axis=0) / differences.std(axis=0) * np.sqrt(len(differences))
    assert np.abs(scores).max() < z_limit(scores.ravel())


def test_reported_effect_is_direct_plus_community_about_its_median():
    model = build(*small_study(features=21), "dose")
    model.settings["community_rarity"] = 0.0
    state, generator = started(model)
    model.kernel(state, generator).advance(50)
    effects, unit = state["effects"][0], model.study.selectable.contrast_weights[0, 0]
    indirect = effects[42:-1] @ state["coefficients"][2:-1, :42]
    reported = state["reported"][..., 0] / unit - effects[:42].reshape(2, 21)
    np.testing.assert_allclose(reported[1], indirect[21:], atol=1e-12)
    np.testing.assert_allclose(reported[0] - reported[0, 0], indirect[:21] - indirect[0], atol=1e-12)
    assert abs(np.median(reported[0])) < 0.25 * reported[0].std()


def test_kernel_refuses_a_state_of_another_shape():
    model = build(*small_study(), "dose")
    state, generator = started(model)
    with pytest.raises(ValueError, match="contiguous values"):
        model.kernel(state | {"noise_precisions": np.ones(3)}, generator)
