"""Permutations of a variable that break its link to the taxa, and keep its links to subjects and to `adjust`."""

import numpy as np
import pandas as pd

from .._design.study import Study
from .._errors import InputError

LEAST_WITHIN = 0.1  # a variable with less of its variance within subjects moves between them
LEAST_FREEDOM = 0.6  # strata may leave no less of the freedom to move; a finer category is kept by weights instead
SWAP_ROUNDS = 60
MOST_LIKENESS, ATTEMPTS = 0.99, 50  # a decoy that is more correlated with its original is drawn again


class Shuffler:
    """Moves units, which are samples or whole subjects, within blocks of subjects and of the categories in `adjust`.

    The rest of `adjust` is kept by conditional permutation: an arrangement is drawn in proportion to its likelihood
    under a regression of the variable on `adjust`. That shuffles the residual, and yet keeps the variable's own
    values, with their skew, ties and levels.
    """

    def __init__(self, study: Study, name: str, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> None:
        """`values` are the variable's columns in the samples `rows`."""
        self.name, self.values = name, values - values.mean(axis=0)
        groupings = sorted((_codes(codes[rows]) for codes in study.subjects), key=np.max)
        groupings = [codes for codes in groupings if 0 < codes.max() < len(codes) - 1]
        total = np.square(self.values).sum()
        whole = [np.square(_within(self.values, codes)).sum() < LEAST_WITHIN * total for codes in groupings]
        self.units = groupings[whole.index(True)] if any(whole) else np.arange(len(values))
        subjects = [codes for codes, moves in zip(groupings, whole) if not moves][::-1]
        self.blocks = _blocks(self.units, subjects, [codes[rows] for codes in _categories(study)])

        # The log weight of unit a's value in unit b's place is offers[a] @ pulls[b].
        self.offers = _within(_means(self.values, self.units), self.blocks)
        standing = _within(_means(study.adjust.matrix[rows], self.units), self.blocks)
        axes, sizes, _ = np.linalg.svd(standing, full_matrices=False)
        axes = axes[:, sizes > 1e-8]
        fitted = axes @ (axes.T @ self.offers)
        residuals = self.offers - fitted
        freedom = max(len(fitted) - self.blocks.max() - 1 - axes.shape[1], 1)
        self.pulls = fitted @ np.linalg.inv(
            residuals.T @ residuals / freedom + 1e-6 * np.eye(values.shape[1]) * total / values.size
        )

    def donors(self, rng: np.random.Generator) -> np.ndarray:
        """Return, for each sample, the sample whose value it takes."""
        for _ in range(ATTEMPTS):
            donors = self._samples_of(self._arrangement(rng), rng)
            if _likeness(self.values, self.values[donors]) < MOST_LIKENESS:
                return donors
        raise InputError(
            f"{self.name!r} cannot be permuted: the subjects and adjust leave no other arrangement of it, so noise "
            "cannot be told from it. Fit without it, or adjust for less."
        )

    def _arrangement(self, rng: np.random.Generator) -> np.ndarray:
        count = len(self.blocks)
        places, sources = np.argsort(self.blocks, kind="stable"), np.arange(count)
        if not self.pulls.any():
            sources[places] = np.lexsort([rng.random(count), self.blocks])
            return sources
        ordered = self.blocks[places]
        rank = np.arange(count) - np.searchsorted(ordered, ordered)
        leads = np.flatnonzero((rank[:-1] % 2 == 0) & (ordered[:-1] == ordered[1:]))
        for _ in range(SWAP_ROUNDS):  # pair units at random, and let each pair swap or not by Barker's rule
            order = np.lexsort([rng.random(count), self.blocks])
            a, b = order[leads], order[leads + 1]
            gain = ((self.offers[sources[b]] - self.offers[sources[a]]) * (self.pulls[a] - self.pulls[b])).sum(axis=1)
            swaps = rng.logistic(size=len(a)) < gain
            a, b = a[swaps], b[swaps]
            sources[a], sources[b] = sources[b], sources[a]
        return sources

    def _samples_of(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Deal each unit the samples of its source, in random order, and again if it needs more."""
        sizes = np.bincount(self.units)
        starts, members = np.cumsum(sizes) - sizes, np.lexsort([rng.random(len(self.units)), self.units])
        places = np.argsort(self.units, kind="stable")
        own = self.units[places]
        donors = np.empty_like(places)
        donors[places] = members[starts[sources[own]] + (np.arange(len(own)) - starts[own]) % sizes[sources[own]]]
        return donors


def _categories(study: Study) -> list[np.ndarray]:
    """Return the codes of the terms in `adjust` that are categories, or numbers with just two values."""
    design = study.adjust
    codes = [np.unique(block, axis=0, return_inverse=True)[1].ravel() for block in design.blocks]
    return [own for own, recipe in zip(codes, design.recipe) if recipe["kind"] == "category" or own.max() == 1]


def _blocks(units: np.ndarray, subjects: list[np.ndarray], categories: list[np.ndarray]) -> np.ndarray:
    """Cross the groupings that hold whole units: the first of `subjects` always, and others while units can move."""
    first = np.unique(units, return_index=True)[1]
    subjects, categories = (
        [codes[first] for codes in kind if (codes[first][units] == codes).all()] for kind in (subjects, categories)
    )
    blocks = _codes(subjects.pop(0)) if subjects else np.zeros(len(first), int)
    least = LEAST_FREEDOM * (len(blocks) - blocks.max() - 1)
    for codes in subjects + categories:
        crossed = _codes(blocks * (codes.max() + 1) + codes)
        if len(blocks) - crossed.max() - 1 >= least:
            blocks = crossed
    return blocks


def _likeness(original: np.ndarray, decoy: np.ndarray) -> float:
    """Return the multiple correlation of a decoy with its original, which is 1 if levels were only renamed."""
    decoy = decoy - decoy.mean(axis=0)
    explained = original @ np.linalg.lstsq(original, decoy, rcond=None)[0]
    return float(np.linalg.norm(explained) / np.linalg.norm(decoy)) if np.ptp(decoy, axis=0).any() else 1.0


def _codes(groups: np.ndarray) -> np.ndarray:
    return pd.factorize(groups)[0]


def _means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    sums = np.zeros((groups.max() + 1, values.shape[1]))
    np.add.at(sums, groups, values)
    return sums / np.bincount(groups)[:, None]


def _within(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return values - _means(values, groups)[groups]
