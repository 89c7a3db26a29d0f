"""Draws from the logistic-normal model's prior, written from docs/logistic-normal.md and not from its kernel."""

import numpy as np

from q2_dmsel._models.logistic_normal_priors import DEPTH_VARIANCE, PRESENCE_INTERCEPT
from q2_dmsel._models.logistic_normal_start import ABSENT


def from_grid(rng, grid, rarity, terms):
    acting = rng.random(terms) < (rng.beta(1, rarity) if rarity else 1)
    return acting * rng.choice(grid[0], terms, p=grid[1])


def draw_prior(model, template, rng):
    """Return a state of the same shapes as `template`, and counts drawn given it."""
    state = {name: values.copy() for name, values in template.items()}
    draw_coefficients(model, state, rng)
    draw_effects(model, state, rng)
    draw_subjects(model, state, rng)
    return state, draw_samples(model, state, rng)


def draw_coefficients(model, state, rng):
    data, settings, factors = model.data, model.settings, model.factors
    taxa, first = len(state["noise_precisions"]), 1 + model.standing.shape[1]
    means = state["means"] = rng.normal(data["mean_priors"][..., 0], np.sqrt(data["mean_priors"][..., 1]))
    variances = state["variances"] = data["variance_scales"] / rng.gamma(settings["variance_shape"], size=means.shape)
    variances[1, 0] = PRESENCE_INTERCEPT[1]
    variances[:, first - 1] = DEPTH_VARIANCE
    variances[1, first:] = settings["presence_ratio"] * variances[0, first:]
    coefficients = state["coefficients"]
    for part in range(2):
        noise = rng.normal(size=(first + factors, taxa)) * np.sqrt(variances[part, :-1, None])
        coefficients[:-1, part * taxa : (part + 1) * taxa] = means[part, :-1, None] + noise
    coefficients[first:-1, taxa : 2 * taxa] += settings["tie"] * coefficients[first:-1, :taxa]
    adjust = slice(1, first - 1)
    coefficients[adjust, 2 * taxa : -1] = rng.normal(size=(first - 2, factors)) * np.sqrt(variances[2, adjust, None])


def draw_effects(model, state, rng):
    data, settings, terms = model.data, model.settings, len(model.terms)
    taxa, first = len(state["noise_precisions"]), 1 + model.standing.shape[1]
    state["term_rates"] = from_grid(rng, data["rates"], settings["direct_rarity"], terms)
    state["term_shifts"] = from_grid(rng, data["shifts"], settings["community_rarity"], terms)
    state["slab_scales"] = rng.lognormal(settings["log_slab_mean"], settings["log_slab_sd"], (terms, 2))
    state["increase_shares"] = rng.beta(settings["sign_shape"], settings["sign_shape"], terms)
    state["kind_shares"] = rng.dirichlet([settings["kind_shape"]] * 3, terms)
    share = state["responder_share"][0] = rng.integers(2) * rng.choice(data["shares"][0], p=data["shares"][1])
    responders = rng.random(taxa) < share
    strengths = state["variances"][0, first:-1]
    responsiveness = strengths / (strengths + settings["half_strength"])
    for term, effects in enumerate(np.split(state["effects"], data["term_starts"][1:-1])):
        width = len(effects)
        offset = settings["slab_offset"] if width == 1 else 0
        rate = state["term_rates"][term]
        high = min(0.9, rate * (1 - (1 - share) * settings["quiet_ratio"]) / share) if share else rate
        included = rng.random(taxa) < np.where(responders, high, (rate - share * high) / (1 - share))
        signs = np.where(rng.random(taxa) < state["increase_shares"][term], 1, -1)
        kinds = rng.choice(3, taxa, p=state["kind_shares"][term])
        for part in range(2):
            slab = state["slab_scales"][term, part] * rng.normal(signs * offset, np.sqrt(1 - offset**2), (width, taxa))
            effects[:, part * taxa : (part + 1) * taxa] = slab * (included & (kinds != 1 - part))
        deviations = np.sqrt(state["term_shifts"][term] * responsiveness)
        effects[:, 2 * taxa : -1] = deviations * rng.normal(size=(width, model.factors))


def draw_subjects(model, state, rng):
    settings, taxa = model.settings, len(state["noise_precisions"])
    shape = state["subject_levels"].shape
    state["subject_levels"] = rng.normal(settings["subject_mean"], np.sqrt(settings["subject_variance"]), shape)
    levels = np.repeat(state["subject_levels"], [taxa, taxa, model.factors], axis=1)
    state["subject_variances"][:, :-1] = rng.lognormal(levels, np.sqrt(settings["subject_spread"]))
    variances = np.repeat(state["subject_variances"], np.diff(model.data["subject_starts"]), axis=0)
    state["subject_effects"] = rng.normal(0, np.sqrt(variances)).astype(np.float32)


def draw_samples(model, state, rng):
    settings, factors = model.settings, model.factors
    samples, taxa = state["latents"].shape
    state["noise_scale"][0] = settings["least_noise_scale"] + rng.exponential(1 / settings["noise_rate"])
    state["noise_precisions"] = rng.gamma(settings["noise_shape"], 1 / state["noise_scale"], taxa)
    halves = np.array([[settings["sample_freedom"]], [settings["community_freedom"]]]) / 2
    state["sample_precisions"] = rng.gamma(halves, 1 / halves, (2, samples))
    regressors, first = state["regressors"], 1 + model.standing.shape[1]
    means = regressors[:, :first] @ state["coefficients"][:first] + model.data["design"] @ state["effects"]
    for start, codes in zip(model.data["subject_starts"], model.study.subjects):
        means += state["subject_effects"][start + codes]
    regressors[:, first:-1] = rng.normal(means[:, -factors - 1 : -1], state["sample_precisions"][1, :, None] ** -0.5)
    regressors[:, -1] = rng.normal(0, settings["scale_precision"] ** -0.5, samples)
    means += regressors[:, first:] @ state["coefficients"][first:]
    precisions = np.outer(state["sample_precisions"][0], state["noise_precisions"])
    noise = rng.normal(size=precisions.shape)
    log_rates = model.data["offsets"][:, None] + means[:, :taxa] + noise / np.sqrt(precisions)
    present = rng.normal(means[:, taxa : 2 * taxa]) > 0
    counts = rng.poisson(present * np.exp(log_rates.clip(max=40))).astype(float)
    state["latents"] = np.where(present, log_rates - np.log(counts.clip(1)), ABSENT).astype(np.float32)
    return counts
