"""Log abundances relative to a robust reference, with no pseudocount.

Each count is taken as Poisson(exp(reference_i + x_ij)), with x_ij ~ N(mean_j, variance_j). A predictor is the mean of
x_ij given its count, under the best Gaussian approximation (Hall, Ormerod and Wand 2011). A zero then stands for a
low value in a deep sample, and for little in a shallow one.
"""

import numpy as np

from .._kernels.log_abundances import improve

FITTING_ROUNDS, PLACING_ROUNDS = 20, 12  # fixed, so that a sample's values never depend on the others placed with it
HUBER_BEND = 2.0  # standard deviations; a taxon further from its mean pulls the reference no harder
LEAST_VARIANCE, MOST_VARIANCE = 0.01, 6.0  # past this, zeros are absences that a log-normal would put far too low
_BLOCK_CELLS = 50_000


def as_reads(abundances: np.ndarray, is_counts: bool) -> np.ndarray:
    """Turn relative abundances into reads, with a sample's smallest share as one read. Without zeros, all are exact."""
    if is_counts:
        return abundances
    shares = abundances / abundances.sum(axis=1, keepdims=True)
    smallest = np.where(shares > 0, shares, 1).min(axis=1, keepdims=True).clip(1e-12)
    return shares * np.where(shares.all(axis=1, keepdims=True), 1e4 / smallest, np.maximum(1 / smallest, 1e3))


def fit_log_normals(reads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each taxon's mean and variance of log abundance, by variational EM."""
    reads = np.ascontiguousarray(reads, float)
    reference = np.log(reads.sum(axis=1))
    reference -= reference.mean()
    logs = np.log(reads + 0.5)
    mean = logs.mean(axis=0)
    variance = (logs - reference[:, None]).var(axis=0).clip(0.5, MOST_VARIANCE)
    for _ in range(FITTING_ROUNDS):
        first, second = np.zeros((2, len(mean)))
        weights = _reference_weights(variance)
        for rows in _blocks(reads):
            deviation, spread = _improve(reads[rows], logs[rows], reference[rows], mean, variance, weights)
            first += deviation.sum(axis=0)
            second += np.einsum("ij,ij->j", deviation, deviation) + spread.sum(axis=0)
        shift = first / len(reads)
        mean = mean + shift
        variance = (second / len(reads) - shift**2).clip(LEAST_VARIANCE, MOST_VARIANCE)
    return mean, variance


def log_ratios(reads: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return each taxon's log abundance relative to its sample's reference, less its mean."""
    reads = np.ascontiguousarray(reads, float)
    weights, ratios = _reference_weights(variance), np.empty_like(reads)
    for rows in _blocks(reads):
        logs = np.log(reads[rows] + 0.5)
        trust = weights * (reads[rows] + 1e-3) / (reads[rows] + 1)
        reference = (trust * (logs - mean)).sum(axis=1) / trust.sum(axis=1)
        for _ in range(PLACING_ROUNDS):
            ratios[rows], _ = _improve(reads[rows], logs, reference, mean, variance, weights)
    return ratios


def counting_variances(reads: np.ndarray, ratios: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return the variance of each true log ratio about its estimate."""
    return 1 / ((reads - ratios / variance).clip(0) + 1 / variance)


def _blocks(reads: np.ndarray) -> list[slice]:
    step = max(1, _BLOCK_CELLS // reads.shape[1])
    return [slice(start, start + step) for start in range(0, len(reads), step)]


def _reference_weights(variance: np.ndarray) -> np.ndarray:
    # The median keeps one steady taxon from becoming the reference, and so looking steadier still.
    return 1 / (variance + 0.5 * np.median(variance))


def _improve(
    reads: np.ndarray,
    logs: np.ndarray,
    reference: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Take a Newton step, in place, on `logs` (the log of each expected count) and then on `reference`.

    Returns the mean of x - mean and the variance of x, in each cell.
    """
    return improve(reads, logs, reference, mean, 1 / variance, weights, HUBER_BEND * np.sqrt(variance))
