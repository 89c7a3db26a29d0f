"""The priors of the logistic-normal model. docs/logistic-normal.md says what each is for."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .base import Columns

ABUNDANCE, PRESENCE, COMMUNITY = range(3)
MOST_FACTORS = 10
SHIFT_VARIANCES = (0.04, 0.12, 0.36)
X = dict(lscale=0.1, pscale=0.03, pres_mean=1.0, pres_var=4.0, int_scale=3.0, pm=0.1, top=0.5, rate_a=0.5, rate_b=3, adj=0.3)

# _ext/logistic_normal_chain.pxd describes each.
SETTINGS: Mapping[str, Any] = {
    "outlier_share": 0.1,
    "outlier_precision": 0.2,
    "sample_freedom": 12.0,
    "community_freedom": 8.0,
    "scale_precision": 0.25,
    "noise_shape": 2.5,
    "noise_rate": 0.5,
    "spread_shape": 10.0,
    "fix_presence": 0.0,
    "variance_shape": 3.0,
    "tie": 0.3,
    "presence_ratio": 0.25,
    "subject_mean": -1.5,
    "subject_variance": 2.0,
    "subject_spread": 0.5,
    "slab_offset": 0.85,
    "log_slab_mean": math.log(0.5),
    "log_slab_sd": 0.4,
    "sign_shape": 0.7,
    "kind_shapes": [0.7, 0.7, 0.7],
    "direct_rarity": 1.0,
    "community_rarity": 1.0,
    "half_strength": 0.2,
    "least_shift": 1.0,
    "relaxation": -0.6,
    "walk_length": 1.0,
    "walks": 1,
    "flips": 2,
    "passes": 4,
}


def factor_count(samples: int, taxa: int) -> int:
    """Leave a small table most of its degrees of freedom."""
    return max(1, min(MOST_FACTORS, samples // 4, taxa // 4))


def kernel_settings(priors: Mapping[str, Any], terms: int) -> dict[str, Any]:
    settings = {**SETTINGS, "passes": math.ceil(SETTINGS["passes"] / terms)}
    if priors["prior_inclusion"] != "learn":
        settings["direct_rarity"] = 0.0
    if priors["slab_variance"] != "learn":
        settings |= {"log_slab_mean": 0.5 * math.log(priors["slab_variance"]), "log_slab_sd": 0.0}
    return settings


def prior_arrays(priors: Mapping[str, Any], taxa: int, standing: int, factors: int) -> Columns:
    """Return the priors of each line's coefficients, and the grids of a term's inclusion rate and shift variance."""
    loadings = slice(1 + standing, None)
    means = np.zeros((3, standing + factors + 2, 2))
    means[ABUNDANCE, 0] = -math.log(taxa) - 1, 9
    means[PRESENCE, 0] = X["pres_mean"], X["pres_var"]
    means[PRESENCE, 1:, 1] = X["pm"]
    scales = np.full(means.shape[:2], X["adj"])
    scales[:, 0] = 3, X["int_scale"], 1
    scales[ABUNDANCE, loadings], scales[PRESENCE, loadings] = X["lscale"], X["pscale"]
    if priors["prior_inclusion"] == "learn":
        rates = X["top"] * 2 ** (-0.5 * np.arange(2 * math.log2(max(taxa, 10) / 2)))
    else:
        rates = np.array([priors["prior_inclusion"]])
    return {
        "mean_priors": means,
        "variance_scales": scales,
        "rates": _grid(rates, rates ** X["rate_a"] * (1 - rates) ** X["rate_b"]),
        "shifts": _grid(np.array(SHIFT_VARIANCES), np.ones(len(SHIFT_VARIANCES))),
    }


def _grid(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Put 0 first. Its probability is the kernel's to find, from the other terms."""
    return np.array([np.r_[0, values], np.r_[0, weights / weights.sum()]])
