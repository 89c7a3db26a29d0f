"""Whether a model's chains have run long enough, for each result and as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._models.base import Columns, Model
from .chain import Chain
from .statistics import effective_size, error_of_mean, geweke_z, split_r_hat

MOST_R_HAT = 1.05
LEAST_EFFECTIVE_SIZE = 200
MOST_PROBABILITY_ERROR = 0.02
MOST_GEWEKE_Z = 3.0
LEAST_SWEEPS = 100  # over all chains: fewer can look still merely because nothing has had time to move


@dataclass(frozen=True)
class Diagnosis:
    rows: Columns  # features x contrasts: probability, probability_error, r_hat, effective_size, settled
    overall: dict[str, float]
    shortfall: float  # about how many times longer the run must be

    @property
    def converged(self) -> bool:
        return bool(self.rows["settled"].all())


def diagnose(model: Model, chains: Sequence[Chain]) -> Diagnosis:
    """Check the model size, every probability, and the effects of the associations that could be selected."""
    sweeps = chains[0].sweeps * len(chains)
    batches = _batch_means(chains)
    evidence = np.sum([chain.state["evidence"] for chain in chains], axis=0) / sweeps
    probability = model.probability(evidence).clip(0, 1)[:, model.contrast_terms]
    r_hat, size, error = np.full((3, *probability.shape), np.nan)
    moments = np.mean([chain.state["moments"] for chain in chains], axis=0) / chains[0].sweeps
    watched = _watched_effects(model, moments) & (probability >= 0.5)
    if batches["moments"].shape[1] >= 2:
        error = _probability_error(model, batches["evidence"])[:, model.contrast_terms]
        for effect, rows in enumerate(watched):
            variance = conditional_moments(chains, effect)[2]
            own_r_hat, own_size = _effect_mixing(batches["moments"][:, :, effect][..., rows], variance[rows])
            r_hat[rows], size[rows] = np.fmax(r_hat[rows], own_r_hat), np.fmin(size[rows], own_size)

    trace = np.array([chain.series["traces"].stacked()["model_size"] for chain in chains])
    size_r_hat, size_effective, size_z = split_r_hat(trace), effective_size(trace), geweke_z(trace)
    # Comparisons with NaN are false, so a model size that never changes passes.
    unmixed = size_r_hat > MOST_R_HAT or size_effective < LEAST_EFFECTIVE_SIZE or abs(size_z) > MOST_GEWEKE_Z
    effect_settled = (r_hat <= MOST_R_HAT) & (size >= LEAST_EFFECTIVE_SIZE)
    settled = (error <= MOST_PROBABILITY_ERROR) & (effect_settled | ~watched.any(axis=0))
    settled &= np.isfinite(moments).all(axis=(0, 1))
    settled &= not unmixed and sweeps >= LEAST_SWEEPS
    overall = {
        "r_hat": np.fmax.reduce(r_hat, axis=None, initial=size_r_hat),
        "effective_size": np.fmin.reduce(size, axis=None, initial=size_effective),
        "probability_error": error.max(),
        "geweke_z": size_z,
    }
    shortfall = np.fmax(
        (overall["probability_error"] / MOST_PROBABILITY_ERROR) ** 2,
        LEAST_EFFECTIVE_SIZE / max(overall["effective_size"], 1),
    )
    rows = {"probability": probability, "probability_error": error, "r_hat": r_hat, "effective_size": size}
    return Diagnosis(rows | {"settled": settled}, overall, float(np.fmax(shortfall, 0)))


def conditional_moments(chains: Sequence[Chain], effect: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the probability that an effect is present, and its mean and variance when it is."""
    weight, first, second = np.sum([chain.state["moments"][effect] for chain in chains], axis=0)
    seen = np.where(weight > 0, weight, np.nan)
    mean = first / seen
    return weight / (chains[0].sweeps * len(chains)), mean, (second / seen - mean**2).clip(0)


def _watched_effects(model: Model, moments: np.ndarray) -> np.ndarray:
    """Mark the first effect of each association and its surest, where they are more likely present than not."""
    effects = np.arange(len(moments))[:, None, None]
    return ((effects == 0) | (effects == model.surest_effect(moments))) & (moments[:, 0] >= 0.5)


def _batch_means(chains: Sequence[Chain]) -> Columns:
    totals = [chain.series["totals"].stacked() for chain in chains]
    stride = np.float32(chains[0].series["totals"].stride)
    return {name: np.diff([t[name] for t in totals], axis=1, prepend=np.float32(0)) / stride for name in totals[0]}


def _probability_error(model: Model, evidence: np.ndarray) -> np.ndarray:
    """Use the jackknife, since a probability need not be linear in the evidence."""
    others = evidence.shape[0] * evidence.shape[1] - 1
    left_out = (evidence.sum(axis=(0, 1), dtype=np.float64) - evidence) / others
    return others * error_of_mean(model.probability(left_out))


def _effect_mixing(moments: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return split R-hat and the effective size of effects, over the sweeps that include them."""
    weights, sums = moments[:, :, 0].astype(np.float64), moments[:, :, 1].astype(np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        weight = weights.mean(axis=(0, 1))
        residuals = sums - weights * sums.mean(axis=(0, 1)) / weight
        size = variance / (error_of_mean(residuals) / weight) ** 2
        middle = [0, weights.shape[1] // 2]
        half_weights, half_residuals = (np.add.reduceat(values, middle, axis=1) for values in (weights, residuals))
        between = np.nansum(half_residuals**2 / half_weights, axis=(0, 1)) / half_weights.sum(axis=(0, 1))
        halves = 2 * len(weights)
        return np.sqrt(1 + between * halves / (halves - 1) / (variance - between).clip(0)), size
