"""Known effects in real samples, which keep the zeros, the spread and the correlations that no generator has."""

from collections.abc import Sequence

import numpy as np

from .._errors import InputError
from .._io.table import Table
from .generators import Generated, between, check_cells, most_abundant

TARGET_PREVALENCE = 0.25
MOST_CONTRIBUTORS = 5
GROUP, OUTCOME = "group", "outcome"
LEVELS = np.array(["control", "treated"], dtype=object)


def implant(
    rng: np.random.Generator,
    template: Table,
    *,
    samples: int | None = None,
    features: int | None = None,
    associations: int | None = None,
    effect_size: Sequence[float] = (2, 8),
    part: str = "abundance",
    pattern: str = "balanced",
    target_prevalence: float = TARGET_PREVALENCE,
) -> Generated:
    """Divide real samples at random into two groups, and thin some taxa in one group or the other."""
    template.require_counts()
    counts, rows, columns = _real_samples(template, samples, features, rng)
    candidates = candidates_of(counts, target_prevalence)
    targets = choose_targets(counts, candidates, target_count(associations, candidates, len(columns)), pattern, rng)
    folds = np.exp(between(np.log(checked_folds(effect_size)).tolist(), len(targets), rng))
    counts, group, effects = thin(counts, targets, folds, part, pattern, rng)
    return Generated(counts, {GROUP: group}, effects[:, None], rows, columns)


def implant_outcome(
    rng: np.random.Generator,
    template: Table,
    *,
    samples: int | None = None,
    features: int | None = None,
    associations: int | None = None,
    effect_size: Sequence[float] = (0.3, 1),
    target_prevalence: float = TARGET_PREVALENCE,
) -> Generated:
    """Draw an outcome that is linear in the log abundances of some taxa of real samples."""
    counts, rows, columns = _real_samples(template, samples, features, rng)
    candidates = candidates_of(counts, target_prevalence)
    count = target_count(associations, candidates, len(columns), MOST_CONTRIBUTORS)
    targets = choose_targets(counts, candidates, count, "balanced", rng)
    outcome, effects = draw_outcome(counts, targets, between(effect_size, len(targets), rng), rng)
    return Generated(counts, {OUTCOME: outcome}, effects[:, None], rows, columns)


def candidates_of(counts: np.ndarray, prevalence: float) -> np.ndarray:
    present = (counts > 0).mean(axis=0)
    return np.flatnonzero((present >= prevalence) & (present > 0))


def target_count(wanted: int | None, candidates: np.ndarray, features: int, most: float = np.inf) -> int:
    """Check the number of taxa to implant into. By default it is a tenth, but leaves most common taxa unchanged."""
    count = max(1, int(min(round(features / 10), len(candidates) // 3, most))) if wanted is None else wanted
    if count > len(candidates):
        raise InputError(
            f"Effects are wanted in {count:,} features, and {len(candidates):,} are common enough. "
            "Lower associations or target_prevalence."
        )
    return count


def checked_folds(folds: Sequence[float]) -> Sequence[float]:
    if min(folds) <= 1:
        raise InputError(f"An effect between groups is a fold change above 1, such as 2, not {min(folds):g}.")
    return folds


def choose_targets(
    counts: np.ndarray, candidates: np.ndarray, count: int, pattern: str, rng: np.random.Generator
) -> np.ndarray:
    """Choose taxa at random, or for a guild those that are most correlated with a random one."""
    if pattern != "guild" or not count:
        return rng.permutation(candidates)[:count]
    logs = _centred_log_ratios(counts)[:, candidates]
    logs /= logs.std(axis=0).clip(1e-12)
    return candidates[np.argsort(-logs[:, rng.integers(len(candidates))] @ logs, kind="stable")[:count]]


def thin(
    counts: np.ndarray, targets: np.ndarray, folds: np.ndarray, part: str, pattern: str, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return new counts, each sample's group, and each feature's log fold change in the treated group.

    Reads are only ever removed, so an increase is a decrease in the controls, and every count is one that a
    sequencer could have given.
    """
    treated = rng.permutation(len(counts)) % 2
    signs = _alternating(len(targets), rng) if pattern == "balanced" else np.full(len(targets), -1)
    kept = np.where(treated[:, None] == (signs < 0), 1 / folds, 1)
    counts, effects = counts.copy(), np.zeros(counts.shape[1])
    if part == "prevalence":
        counts[:, targets] *= rng.random(kept.shape) < kept
    else:
        counts[:, targets] = rng.binomial(counts[:, targets].astype(np.int64), kept)
    effects[targets] = signs * np.log(folds)
    return counts, LEVELS[treated], effects


def draw_outcome(
    counts: np.ndarray, targets: np.ndarray, slopes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return an outcome with noise of variance 1, and its change per unit of each feature's log abundance."""
    logs, effects = _centred_log_ratios(counts)[:, targets], np.zeros(counts.shape[1])
    effects[targets] = _alternating(len(targets), rng) * slopes / logs.std(axis=0, ddof=1).clip(1e-6)
    return rng.normal(logs @ effects[targets]), effects


def _alternating(count: int, rng: np.random.Generator) -> np.ndarray:
    return np.resize(rng.permutation([1, -1]), count)


def _centred_log_ratios(counts: np.ndarray) -> np.ndarray:
    logs = np.log(counts + counts[counts > 0].min() / 2)
    logs -= logs.mean(axis=1, keepdims=True)
    return logs - logs.mean(axis=0)


def _real_samples(
    template: Table, samples: int | None, features: int | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    columns = most_abundant(template, features)
    rows = np.flatnonzero(template.take(features=columns).depths())
    if len(rows) < (samples or 4):
        raise InputError(
            f"The template has {len(rows):,} samples with reads, and {samples or 4:,} are needed. "
            "Duplicated samples would not be new ones."
        )
    rows = np.sort(rng.permutation(rows)[:samples])
    check_cells(len(rows), len(columns))
    return template.take(rows, columns).dense(), rows, columns
