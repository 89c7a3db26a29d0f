"""The probabilities that decoys reached in the refits of `calibrate`, and the error rates that follow from them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._io.store import Group, Variable
from .posterior import Posterior, term_probabilities

LEAST_KEPT = 0.05  # decoys less probable than this are not stored
CUTS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def decoys_of(posterior: Posterior) -> tuple[np.ndarray, int]:
    """Return the decoys' probabilities, pooled over the refits, and the number of refits."""
    return posterior.group("decoys")["probability"].values, posterior.header["calibration"]["refits"]


def reaching(probabilities: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Count the probabilities that are at least each cut. Two that differ only by rounding are tied."""
    return probabilities.size - np.searchsorted(np.sort(probabilities, axis=None), cuts - 1e-12)


def permutation_fdr(observed: np.ndarray, decoys: np.ndarray, refits: int, cuts: np.ndarray) -> np.ndarray:
    """Estimate the false share of what reaches each cut. One is added to the decoys, since none is no proof of none."""
    expected = (reaching(decoys, cuts) + 1) / refits
    return np.where(cuts < LEAST_KEPT, 1, expected / reaching(observed, cuts).clip(1)).clip(max=1)


def permutation_q_values(probability: np.ndarray, decoys: np.ndarray, refits: int) -> np.ndarray:
    """Return the lowest estimate among the cuts that admit each association.

    `select` never goes below 0.5, so an association above it takes no credit from a cut below it.
    """
    cuts, inverse = np.unique(probability, return_inverse=True)
    sides = np.split(permutation_fdr(probability, decoys, refits, cuts), [np.searchsorted(cuts, 0.5)])
    below, above = map(np.minimum.accumulate, sides)
    return np.r_[below.clip(above.max(initial=0)), above][inverse]


def with_decoys(posterior: Posterior, decoys: Group, settings: Mapping[str, Any]) -> Posterior:
    """Return a calibrated copy of a posterior."""
    found = decoys["probability"].values, decoys["refit"].values
    groups = {"calibration": _calibration_group(term_probabilities(posterior), *found, settings["refits"])}
    return Posterior(posterior.header | {"calibration": settings}, {**posterior.groups, **groups, "decoys": decoys})


def _calibration_group(observed: np.ndarray, decoys: np.ndarray, refit_of: np.ndarray, refits: int) -> Group:
    """Tabulate, at each of the usual cuts, the discoveries beside the decoys' mean and range over the refits."""
    cuts = np.array(CUTS)
    noise = np.array([reaching(decoys[refit_of == refit], cuts) for refit in range(refits)])
    found = reaching(observed, cuts)
    columns = {
        "cut": cuts,
        "observed": found,
        "noise": noise.mean(axis=0),
        "noise_low": noise.min(axis=0),
        "noise_high": noise.max(axis=0),
        "permutation_fdr": np.where(found > 0, permutation_fdr(observed, decoys, refits, cuts), np.nan),
    }
    return {name: Variable(("cut",), values) for name, values in columns.items()}
