"""Convergence statistics of chains x draws arrays. Each is NaN for a series that never changes."""

import numpy as np
from scipy import special


def split_r_hat(draws: np.ndarray) -> float:
    """Compare the halves of all chains (Gelman et al. 2013)."""
    halves = _split(draws)
    length = halves.shape[1]
    if length < 2 or np.ptp(halves) == 0:
        return np.nan
    within = halves.var(axis=1, ddof=1).mean()
    between = halves.mean(axis=1).var(ddof=1)
    return float(np.sqrt((length - 1) / length + between / within)) if within > 0 else np.inf


def effective_size(draws: np.ndarray) -> float:
    """Count the independent draws that would give as good a mean, by Geyer's initial monotone sequence."""
    halves = _split(draws)
    length = halves.shape[1]
    if length < 2 or np.ptp(halves) == 0:
        return np.nan
    spectrum = np.abs(np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length)) ** 2
    autocovariance = np.fft.irfft(spectrum.mean(axis=0))[:length] / length
    variance = autocovariance[0] + halves.mean(axis=1).var(ddof=1)
    correlation = 1 - (autocovariance[0] * length / (length - 1) - autocovariance) / variance
    correlation[0] = 1
    pairs = correlation[: length // 2 * 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(pairs).clip(0).sum() - 1
    return float(halves.size / max(time, 1 / np.log10(halves.size)))


def geweke_z(draws: np.ndarray) -> float:
    """Compare the first tenth of the chains with their last half, in standard errors (Geweke 1992)."""
    early, late = draws[:, : draws.shape[1] // 10], draws[:, draws.shape[1] // 2 :]
    if early.size == 0 or np.ptp(draws) == 0:
        return np.nan
    # A tenth is too short to show its own autocorrelation, so both parts use that of the last half.
    time = np.fmax(late.size / effective_size(late), 1)
    return float((early.mean() - late.mean()) / np.sqrt(draws.var() * time * (1 / early.size + 1 / late.size)))


def error_of_mean(batches: np.ndarray) -> np.ndarray:
    """Give the Monte Carlo error of the mean of chains x batches x ... batch means."""
    count = batches.shape[0] * batches.shape[1]
    deviations = batches - batches.mean(axis=(0, 1))
    squares = np.einsum("cb...,cb...->...", deviations, deviations)
    lagged = np.einsum("cb...,cb...->...", deviations[:, 1:], deviations[:, :-1])
    correlation = lagged / np.where(squares > 0, squares, 1)
    # Batches that are short for their chain are correlated. A correlation within its own noise is ignored.
    correlation = np.where(correlation > 2 / np.sqrt(count), correlation, 0)
    variance = squares / (count * (count - 1)) * (1 + correlation) / (1 - correlation)
    if (freedom := len(batches) - 1) > 0:
        # Noisy batches can hide chains that stay at different levels. Then the chains' own spread is the error.
        between = deviations.mean(axis=1).var(axis=0, ddof=1) / len(batches)
        variance = np.where(between > variance * special.chdtri(freedom, 0.001) / freedom, between, variance)
    return np.sqrt(variance)


def _split(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, draws.shape[1] - half :]])
