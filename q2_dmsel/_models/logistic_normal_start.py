"""Where a chain of the logistic-normal model starts. _ext/logistic_normal_chain.pxd describes each array."""

import math
from collections.abc import Mapping

import numpy as np
from scipy import special

from .base import Columns, State
from .logistic_normal_priors import DEPTH_VARIANCE, PRESENCE, PRESENCE_INTERCEPT

ABSENT = -1000  # the latent value of a taxon that is not there


def starting_state(
    counts: np.ndarray,
    standing: np.ndarray,
    factors: int,
    data: Columns,
    settings: Mapping[str, float],
    rng: np.random.Generator,
) -> State:
    """Start with no effects, every zero an absence, and noisy principal components as factors."""
    (samples, taxa), seen = counts.shape, counts > 0
    terms, groupings = len(data["term_starts"]) - 1, len(data["subject_starts"]) - 1
    logs = np.log(counts + 0.5)
    scores = _components(logs, np.c_[standing, data["design"]], factors, rng)
    regressors = np.c_[np.ones(samples), standing, scores, np.zeros(samples)]
    columns = 2 * taxa + factors + 1
    coefficients = np.zeros((regressors.shape[1], columns))
    coefficients[0, :taxa] = ((logs - data["offsets"][:, None]) * seen).sum(axis=0) / seen.sum(axis=0).clip(1)
    coefficients[0, taxa : 2 * taxa] = special.ndtri((seen.sum(axis=0) + 0.5) / (samples + 1))
    coefficients[0, : 2 * taxa] += rng.normal(np.repeat([-0.5, 0.5], taxa), 0.3)
    coefficients[-1, :taxa] = 1
    coefficients[-factors - 1 :, 2 * taxa :] = -np.eye(factors + 1)
    variances = np.full(data["variance_scales"].shape, 0.3)
    variances[:, 0] = 4, PRESENCE_INTERCEPT[1], 1
    variances[:, standing.shape[1]] = DEPTH_VARIANCE
    variances[PRESENCE, -factors - 1 :] *= settings["presence_ratio"]
    return {
        "latents": np.ascontiguousarray(np.where(seen, 0, ABSENT), np.float32),
        "regressors": np.ascontiguousarray(regressors),
        "coefficients": coefficients,
        "effects": np.zeros((data["design"].shape[1], columns)),
        "subject_effects": np.zeros((data["subject_starts"][-1], columns), np.float32),
        "subject_variances": np.tile(np.r_[np.full(columns - 1, 0.3), 0], (groupings, 1)),
        "subject_levels": np.full((groupings, 3), -1.0),
        "noise_precisions": np.full(taxa, 0.5),
        "noise_scale": np.ones(1),
        "sample_precisions": np.ones((2, samples)),
        "means": data["mean_priors"][..., 0].copy(),
        "variances": variances,
        "responder_share": np.zeros(1),
        "term_rates": np.zeros(terms),
        "term_shifts": np.zeros(terms),
        "slab_scales": np.full((terms, 2), math.exp(settings["log_slab_mean"])),
        "increase_shares": np.full(terms, 0.5),
        "kind_shares": np.full((terms, 3), 1 / 3),
        "curvatures": np.outer([0.3, 0, 0.5, 0, 0, 0.5, 0.01, 0, 0.1, 0, 0, 0.3], np.ones(taxa)),
        "step_sizes": np.full(taxa + samples + 1, 0.3),
        "attention": np.ones(terms),
        "warmed": np.zeros(1),
    }


def _components(logs: np.ndarray, covariates: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Find leading components of what the covariates leave, by a few power steps, and add noise."""
    samples = len(logs)
    centred = logs - logs.mean(axis=1, keepdims=True)
    centred -= centred.mean(axis=0)
    # A factor that starts as a copy of a covariate is slow to give that covariate's effects back.
    fitted, strengths, _ = np.linalg.svd(covariates, full_matrices=False)
    fitted = fitted[:, strengths > 1e-8][:, : samples // 2]
    centred -= fitted @ (fitted.T @ centred)
    centred /= centred.std(axis=0) + 0.1
    basis = rng.normal(size=(samples, count + 10))
    for _ in range(5):
        basis = np.linalg.qr(centred @ (centred.T @ basis))[0]
    basis = basis @ np.linalg.svd(basis.T @ centred, full_matrices=False)[0][:, :count]
    return rng.normal(0.9 * math.sqrt(samples) * basis, 0.4)
