"""The scale on which an outcome is modelled, and the way back to the user's own."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from .._errors import InputError

MOST_SKEWNESS, MOST_KURTOSIS = 1.25, 4.0  # kurtosis in excess of a normal's
FENCE = 3.0  # robust standard deviations from the median
MOST_CLIPPED = 0.03
MOST_TIED = 2 / 3  # past this share at the lowest or highest value, ranks leave the others as outliers


Mapper = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class OutcomeScale:
    """A fitted transform. For a binary scale `forward` gives 0 or 1, and `back` gives the probability of 1."""

    transform: str
    unit: str
    forward: Mapper = np.asarray
    back: Mapper = np.asarray
    binary: bool = False


def outcome_scale(name: str, values: np.ndarray, transform: str, contrast: str = "") -> OutcomeScale:
    """Fit a transform to an outcome, which is NaN where unknown. `contrast` is "b vs a" for a binary outcome."""
    values = values[~np.isnan(values)]
    if contrast:
        return OutcomeScale("probit", f"probit of {name} ({contrast})", back=special.ndtr, binary=True)
    if transform == "auto":
        transform = _choose(values)
    fitters = {"log": _logarithm, "rank": _normal_scores, "presence": _presence, "clip": _clipping}
    return fitters[transform](name, values) if transform in fitters else OutcomeScale("none", f"units of {name}")


def _choose(values: np.ndarray) -> str:
    """Pick the mildest transform after which no few values can carry an association."""
    if _is_tame(values):
        return "none"
    if max(np.mean(values == values.min()), np.mean(values == values.max())) > MOST_TIED:
        return "presence"
    if values.min() > 0 and _is_tame(np.log(values)):
        return "log"
    clipped = values.clip(*_fences(values))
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
    lowest = values.min()
    if lowest < 0:
        raise InputError(f"The outcome {name!r} has negative values, so it has no log. Use the transform 'rank'.")
    offset = 0.0 if lowest > 0 else values[values > 0].min() / 2
    unit = f"natural log of ({name} + {offset:.4g})" if offset else f"natural log of {name}"
    return OutcomeScale(
        "log",
        unit,
        lambda value: np.log(np.where(value > 0, value, lowest) + offset),
        lambda logs: (np.exp(logs) - offset).clip(0),
    )


def _normal_scores(name: str, values: np.ndarray) -> OutcomeScale:
    distinct, ties = np.unique(values, return_counts=True)
    scores = special.ndtri((np.cumsum(ties) - ties / 2) / len(values))
    return OutcomeScale(
        "rank",
        f"normal scores of the ranks of {name}",
        lambda value: np.interp(value, distinct, scores),
        lambda score: np.interp(score, scores, distinct),
    )


def _presence(name: str, values: np.ndarray) -> OutcomeScale:
    """Cut at the lowest value, or just below a ceiling at which most values lie."""
    at_ceiling = values == values.max()
    cut = values[~at_ceiling].max() if at_ceiling.mean() > 0.5 else values.min()
    unit = f"probit of {name} being above {cut:g}"
    return OutcomeScale("presence", unit, lambda value: np.heaviside(value - cut, 0), special.ndtr, binary=True)


def _clipping(name: str, values: np.ndarray) -> OutcomeScale:
    low, high = _fences(values)
    if low == high:
        raise InputError(f"Over half of the values of {name!r} are equal, so clipping would leave it constant.")
    unit = f"units of {name} (clipped at {low:.4g} and {high:.4g})"
    return OutcomeScale("clip", unit, lambda value: value.clip(low, high))


def _fences(values: np.ndarray) -> tuple[float, float]:
    middle = np.median(values)
    reach = FENCE * np.median(np.abs(values - middle)) / special.ndtri(0.75)
    return middle - reach, middle + reach
