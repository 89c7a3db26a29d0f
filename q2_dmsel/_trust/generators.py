"""The generators of Wadsworth et al. (2017) and Verster et al. (2022)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from .._design.prepare import MAX_DENSE_CELLS
from .._errors import InputError
from .._io.table import Table
from .._models.predictive import draw_dirichlet

INTERCEPT_REACH = 2.3
LEAST_LOG_SHARE = -9.0  # Verster's cut on a template's mean log relative abundance


@dataclass(frozen=True)
class Generated:
    """A simulated study. `rows` and `columns` are the samples and features of a template that its own stand for."""

    counts: np.ndarray
    variables: dict[str, np.ndarray]
    effects: np.ndarray  # features x variables; 0 where there is no association
    rows: np.ndarray | None = None
    columns: np.ndarray | None = None
    partners: dict[int, int] = field(default_factory=dict)  # a correlated non-contributor's contributor


def wadsworth(
    rng: np.random.Generator,
    template: Table | None,
    *,
    samples: int | None = None,
    features: int | None = None,
    covariates: int = 50,
    associations: int = 25,
    associated_covariates: int | None = None,
    associated_features: int | None = None,
    effect_size: Sequence[float] = (0.5, 1),
    depth: Sequence[int] = (1000, 2000),
    overdispersion: float = 0.01,
    correlation: float = 0.4,
) -> Generated:
    """Draw Dirichlet-multinomial counts whose log concentrations are linear in autocorrelated covariates."""
    samples = samples or (len(template.sample_ids) if template else 100)
    columns = most_abundant(template, features) if template else None
    features = (features or 50) if columns is None else len(columns)
    check_cells(samples, features + covariates)
    check_cells(features, 25 * covariates)  # the rows of the truth
    x = rng.standard_normal((covariates, samples))
    for index in range(1, covariates):
        x[index] = correlation * x[index - 1] + np.sqrt(1 - correlation**2) * x[index]
    x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, ddof=1, keepdims=True)
    effects = np.zeros((features, covariates))
    for covariate, taxa in _bands(effects.shape, associations, associated_covariates, associated_features):
        sizes = np.linspace(min(effect_size), max(effect_size), len(taxa)) if len(taxa) > 1 else [np.mean(effect_size)]
        effects[taxa, covariate] = rng.permutation(sizes * np.resize([1, -1], len(taxa)))
    if template and columns is not None:
        intercepts, effects = np.log(mean_shares(template)[columns]), rng.permutation(effects)
    else:
        intercepts = rng.uniform(-INTERCEPT_REACH, INTERCEPT_REACH, features)
    counts = _sequence(intercepts + x.T @ effects.T, depth, overdispersion, rng)
    return Generated(counts, dict(zip(numbered("x", covariates), x)), effects, columns=columns)


def verster(
    rng: np.random.Generator,
    template: Table | None,
    *,
    samples: int | None = None,
    features: int | None = None,
    associations: int = 20,
    effect_size: Sequence[float] = (0, 5),
    depth: Sequence[int] = (100_000,),
    overdispersion: float = 0,
    correlated: int = 0,
    correlation: float = 0.5,
    noise_sd: float = 1,
) -> Generated:
    """Draw log-normal absolute abundances, an outcome that is linear in their logs, and reads of their shares."""
    samples = samples or (len(template.sample_ids) if template else 119)
    if template:
        columns, means, spreads = _log_normals(template, features)
    else:  # about those of the paper's rat study
        check_cells(samples, features := features or 120)
        columns, means, spreads = None, rng.exponential(1.7, features), rng.uniform(1, 3, features)
    features = len(means)
    check_cells(samples, features)
    if associations + correlated > features or (correlated and not associations):
        raise InputError(
            f"{associations} contributors and {correlated} non-contributors correlated with them cannot be chosen "
            f"among {features:,} features. Change associations, correlated or features."
        )
    order = rng.permutation(features)
    contributors = order[:associations]
    partners = dict(zip(order[associations:].tolist(), np.resize(contributors, correlated).tolist()))
    scores = rng.standard_normal((samples, features))
    for follower, leader in partners.items():
        scores[:, follower] = correlation * scores[:, leader] + np.sqrt(1 - correlation**2) * scores[:, follower]
    logs, effects = means + spreads * scores, np.zeros(features)
    effects[contributors] = rng.choice([-1, 1], associations) * between(effect_size, associations, rng)
    outcome = rng.normal(logs @ effects, noise_sd)
    counts = _sequence(logs, depth, overdispersion, rng)
    return Generated(counts, {"outcome": outcome}, effects[:, None], columns=columns, partners=partners)


def between(ends: Sequence[float], count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(min(ends), max(ends), count)


def numbered(prefix: str, count: int) -> list[str]:
    """Return names that sort in their own order."""
    return [f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1)]


def check_cells(rows: int, columns: int) -> None:
    if rows * columns > MAX_DENSE_CELLS // 2:
        raise InputError("This simulation is past the limit on its size. Use fewer samples, features or covariates.")


def mean_shares(template: Table) -> np.ndarray:
    depths = template.depths()
    return np.divide(1, depths, out=np.zeros(len(depths)), where=depths > 0) @ template.values / len(depths)


def most_abundant(template: Table, features: int | None) -> np.ndarray:
    """Return the columns of the most abundant features, or of all that occur."""
    shares = mean_shares(template)
    present = np.count_nonzero(shares)
    if present < (features or 2):
        raise InputError(f"The template has {present:,} features that occur, and {features or 2:,} are needed.")
    return np.sort(np.argsort(-shares, kind="stable")[: features or present])


def _log_normals(template: Table, features: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the features to imitate, and the means and standard deviations of their log relative abundances."""
    most_abundant(template, features)
    columns = most_abundant(template, None)
    check_cells(len(template.sample_ids), len(columns))
    values = template.take(np.flatnonzero(template.depths()), columns).dense()
    shares = values / values.sum(axis=1, keepdims=True)
    logs = np.log(shares + shares[shares > 0].min() / 10)
    means = logs.mean(axis=0)
    kept = np.sort(np.argsort(-means, kind="stable")[: features or max(2, int(np.sum(means > LEAST_LOG_SHARE)))])
    return columns[kept], means[kept], logs[:, kept].std(axis=0)


def _bands(
    shape: tuple[int, ...], associations: int, covariates: int | None, features: int | None
) -> list[tuple[int, np.ndarray]]:
    """Give each associated covariate a run of neighbouring taxa, which overlaps the next one's, as the authors do."""
    if not associations:
        return []
    if not covariates:
        covariates = min(max(5, -(-associations // (features or shape[0]))), associations, shape[1])
    widest = -(-associations // covariates)
    features = features or min(widest + covariates - 1, associations, shape[0])
    if (
        features > shape[0]
        or covariates > shape[1]
        or not max(features, covariates) <= associations <= features * covariates
    ):
        raise InputError(
            f"{associations:,} associations cannot be shared by {covariates:,} of {shape[1]:,} covariates and "
            f"{features:,} of {shape[0]:,} features. Change associations, associated_covariates or associated_features."
        )
    widths = np.array([len(run) for run in np.array_split(np.arange(associations), covariates)])
    overlaps = np.linspace(0, associations - features, covariates).round().astype(int)
    starts = (np.cumsum(widths) - widths - overlaps).clip(0, features - widths)
    step = min(3, shape[1] // covariates)
    return [(step * index, start + np.arange(width)) for index, (start, width) in enumerate(zip(starts, widths))]


def _sequence(logs: np.ndarray, depth: Sequence[int], overdispersion: float, rng: np.random.Generator) -> np.ndarray:
    """Draw reads from samples x features log abundances."""
    shares = special.softmax(logs, axis=1)
    if overdispersion:
        shares = draw_dirichlet((shares * (1 - overdispersion) / overdispersion).clip(1e-300), rng)
    return rng.multinomial(rng.integers(min(depth), max(depth), len(logs), endpoint=True), shares)
