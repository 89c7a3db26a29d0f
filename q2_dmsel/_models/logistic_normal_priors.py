"""The priors of the logistic-normal model. docs/logistic-normal.md says what each is for."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .base import Columns

ABUNDANCE, PRESENCE = range(2)
# More factors find no more on real tables, and their chains stick in different choices of minor clusters of taxa.
MOST_FACTORS = 6
PRESENCE_INTERCEPT = 1.0, 2.25  # mean and variance; fixed, as low counts cannot tell an absence from a miss
DEPTH_VARIANCE = 0.005  # of a taxon's slopes on log depth
SHIFT_VARIANCES = 0.04, 0.12, 0.36
RESPONDER_SHARES = 0.15, 0.4

# _ext/logistic_normal_chain.pxd describes each. The rarities are for one term.
SETTINGS: Mapping[str, float] = {
    "sample_freedom": 12,
    "community_freedom": 8,
    "scale_precision": 0.25,
    "noise_shape": 6,
    "noise_rate": 0.15,
    "least_noise_scale": 0.25,
    "variance_shape": 3,
    "tie": 0.3,
    "presence_ratio": 0.1,
    "subject_mean": -1.5,
    "subject_variance": 2,
    "subject_spread": 0.5,
    "slab_offset": 0.92,
    "log_slab_mean": math.log(0.5),
    "log_slab_sd": 0.4,
    "sign_shape": 3,
    "kind_shape": 0.3,
    "quiet_ratio": 0.15,
    "direct_rarity": 0.5,
    "community_rarity": 3,
    "half_strength": 0.2,
    "least_part": math.sqrt(2),
    "least_joint": 1,
    "relaxation": -0.6,
}


def factor_count(samples: int, taxa: int) -> int:
    """Leave a small table most of its degrees of freedom."""
    return max(1, min(MOST_FACTORS, samples // 4, taxa // 4))


def kernel_settings(priors: Mapping[str, Any], samples: int, terms: int) -> dict[str, float]:
    """Scale the rarities so that the prior chance of any term acting is the same for any number of terms."""
    settings = {
        **SETTINGS,
        "least_attention": min(max(4 / terms, 1 / 8), 1),
        "turns": min(math.ceil(math.sqrt(terms)), 10),
        "passes": min(max(max(samples, 120) // (30 * terms), 2), 16),  # about a tenth of a sweep's time
    }
    settings["community_rarity"] *= terms
    settings["direct_rarity"] *= terms if priors["prior_inclusion"] == "learn" else 0
    if priors["slab_variance"] != "learn":
        settings |= {"log_slab_mean": 0.5 * math.log(priors["slab_variance"]), "log_slab_sd": 0}
    return settings


def coefficient_priors(taxa: int, adjusters: int, factors: int) -> Columns:
    """Return the priors of the mean and of the variance of each line's coefficients of each regressor."""
    depth = 1 + adjusters
    means = np.zeros((3, depth + factors + 2, 2))
    means[ABUNDANCE, 0] = -math.log(taxa) - 1, 9
    means[PRESENCE, 0, 0] = PRESENCE_INTERCEPT[0]
    means[PRESENCE, 1:, 1] = 0.1
    means[PRESENCE, depth, 1] = 0.25
    scales = np.tile([3, *[0.3] * adjusters, *[0.1] * (factors + 2)], (3, 1))
    return {"mean_priors": means, "variance_scales": scales}


def grids(priors: Mapping[str, Any], taxa: int) -> Columns:
    """Return the values and probabilities of a term's inclusion rate and shift variance, and of the responders."""
    if priors["prior_inclusion"] == "learn":
        rates, shares = 0.5 ** np.arange(1, math.log2(max(taxa, 10)), 0.5), np.array(RESPONDER_SHARES)
    else:
        rates, shares = np.array([priors["prior_inclusion"]]), np.zeros(1)
    return {
        "rates": _grid(rates, np.sqrt(rates) * (1 - rates) ** 6),
        "shifts": _grid(np.array(SHIFT_VARIANCES), np.ones(len(SHIFT_VARIANCES))),
        "shares": _grid(shares, np.ones(len(shares))),
    }


def _grid(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Put 0 first. Its probability is for the kernel to find, and the others are given that the value is not 0."""
    return np.array([np.r_[0, values], np.r_[0, weights / weights.sum()]])
