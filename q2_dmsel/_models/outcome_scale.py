"""The scale on which an outcome is modelled, and the way back to the user's own."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from .._errors import InputError

MOST_SKEWNESS, MOST_KURTOSIS = 1.25, 4.0  # excess kurtosis; normal samples of 20 pass 98% of the time, of 50 over 99%
FENCE = 3.0  # robust standard deviations from the median
MOST_CLIPPED = 0.03
MOST_TIED = 0.75  # past this share at the lowest or highest value, ranks leave the others as outliers


@dataclass(frozen=True)
class OutcomeScale:
    """An outcome's values as they are modelled. For a binary scale they are 0 or 1, and `back` gives a probability."""

    transform: str
    values: np.ndarray
    unit: str
    back: Callable[[np.ndarray], np.ndarray]
    binary: bool = False


def outcome_scale(name: str, values: np.ndarray, transform: str, contrast: str = "") -> OutcomeScale:
    """Put the known values of an outcome on a scale. `contrast` is "b vs a" for a binary outcome."""
    if contrast:
        return OutcomeScale("probit", values, f"probit of {name} ({contrast})", special.ndtr, binary=True)
    if transform == "auto":
        transform = _choose(values)
    if transform == "log":
        return _logarithm(name, values)
    if transform == "rank":
        distinct, scores, inverse = _normal_scores(values)
        unit = f"normal scores of the ranks of {name}"
        return OutcomeScale(transform, scores[inverse], unit, lambda score: np.interp(score, scores, distinct))
    if transform == "presence":
        cut = _presence_cut(values)
        unit = f"probit of {name} being above {cut:g}"
        return OutcomeScale(transform, (values > cut).astype(float), unit, special.ndtr, binary=True)
    if transform == "clip":
        clipped = _clipped(values)
        if np.ptp(clipped) == 0:
            raise InputError(f"Over half of the values of {name!r} are equal, so clipping would leave it constant.")
        unit = f"units of {name}, clipped to between {clipped.min():.4g} and {clipped.max():.4g}"
        return OutcomeScale(transform, clipped, unit, np.asarray)
    return OutcomeScale("none", values, f"units of {name}", np.asarray)


def _choose(values: np.ndarray) -> str:
    """Pick the mildest transform after which no few values can carry an association."""
    if _is_tame(values):
        return "none"
    if max(np.mean(values == values.min()), np.mean(values == values.max())) > MOST_TIED:
        return "presence"
    if values.min() > 0 and _is_tame(np.log(values)):
        return "log"
    clipped = _clipped(values)
    if np.sum(clipped != values) <= max(1, MOST_CLIPPED * len(values)) and _is_tame(clipped):
        return "clip"
    return "rank"


def _is_tame(values: np.ndarray) -> bool:
    if np.ptp(values) == 0:
        return False
    z = (values - values.mean()) / np.ptp(values)
    z /= z.std()
    return bool(abs(np.mean(z**3)) <= MOST_SKEWNESS and np.mean(z**4) - 3 <= MOST_KURTOSIS)


def _logarithm(name: str, values: np.ndarray) -> OutcomeScale:
    if values.min() < 0:
        raise InputError(f"The outcome {name!r} has negative values, so it has no log. Use the transform 'rank'.")
    offset = 0.0 if values.min() > 0 else values[values > 0].min() / 2
    unit = f"natural log of ({name} + {offset:.4g})" if offset else f"natural log of {name}"
    return OutcomeScale("log", np.log(values + offset), unit, lambda logs: (np.exp(logs) - offset).clip(0))


def _normal_scores(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    distinct, inverse, ties = np.unique(values, return_inverse=True, return_counts=True)
    return distinct, special.ndtri((np.cumsum(ties) - ties / 2) / len(values)), inverse


def _presence_cut(values: np.ndarray) -> float:
    """Return the lowest value, or the last one below a ceiling at which most values lie."""
    at_ceiling = values == values.max()
    return float(values[~at_ceiling].max() if at_ceiling.mean() > MOST_TIED else values.min())


def _clipped(values: np.ndarray) -> np.ndarray:
    middle = np.median(values)
    reach = FENCE * np.median(np.abs(values - middle)) / special.ndtri(0.75)
    return values.clip(middle - reach, middle + reach)
