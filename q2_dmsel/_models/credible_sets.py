"""Small groups of correlated taxa that very probably hold a contributor, though no member need be probable alone."""

import numpy as np

COVERAGE = 0.95
LEAST_CORRELATION = 0.5  # in absolute value, between any two members
MOST_MEMBERS = 10
LEAST_PROBABILITY = 0.02  # of a member
MOST_CHANCE = 0.5  # that as many taxa picked at random hold a contributor


def credible_sets(
    probability: np.ndarray, included: np.ndarray, standardised: np.ndarray
) -> list[tuple[list[int], float]]:
    """Return disjoint sets and their probabilities, from draws x taxa indicators and taxa x samples predictors.

    Each set grows from the most probable taxon that is still free, by the taxon that covers the most further draws.
    """
    sure = np.flatnonzero(probability >= COVERAGE)
    sets = [([int(taxon)], float(probability[taxon])) for taxon in sure[np.argsort(-probability[sure], kind="stable")]]
    most = int(np.sum(1 - (1 - probability.mean()) ** np.arange(1, MOST_MEMBERS + 1) <= MOST_CHANCE))
    taxa = np.flatnonzero((probability >= LEAST_PROBABILITY) & (probability < COVERAGE))
    taxa = taxa[np.argsort(-probability[taxa], kind="stable")]
    unit, present, chances = _unit_rows(standardised[taxa]), included.T[taxa], probability[taxa]
    free = np.ones(len(taxa), dtype=bool)
    for seed in np.flatnonzero(chances * most >= COVERAGE):
        if not free[seed]:
            continue
        members, covered, eligible = [seed], present[seed], np.flatnonzero(free[seed + 1 :]) + seed + 1
        while len(members) < most and (len(members) == 1 or _coverage(covered, chances[members]) < COVERAGE):
            eligible = eligible[np.abs(unit[eligible] @ unit[members[-1]]) >= LEAST_CORRELATION]
            if not len(eligible) or chances[members].sum() + chances[eligible].sum() < COVERAGE:
                break
            best = eligible[np.argmax((present[eligible] & ~covered).sum(axis=1))]
            members, covered, eligible = [*members, best], covered | present[best], eligible[eligible != best]
        if len(members) > 1 and (coverage := _coverage(covered, chances[members])) >= COVERAGE:
            free[members] = False
            sets.append((taxa[members].tolist(), coverage))
    return sets


def _coverage(covered: np.ndarray, chances: np.ndarray) -> float:
    """Members are chosen on the stored draws, which flatters them. Their chances, from all sweeps, are a bound."""
    return float(min(covered.mean(), chances.sum()))


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-300)
