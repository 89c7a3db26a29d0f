"""A pilot table as a source of studies: of its own samples while they last, and beyond that of synthetic ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from .._design.align import Aligned, align_read, read_together
from .._design.prepare import build_study
from .._design.study import Study
from .._design.variables import Variable
from .._errors import InputError
from .._io.ledger import Ledger
from .._io.metadata import Column, Metadata
from .._io.table import Table
from .._io.tables import read_table
from .._options import Preparation
from .generators import numbered

IMPLANTED = "_implanted_"  # the column that each study's groups or outcome go in


@dataclass(frozen=True)
class Pilot:
    """`aligned` has the samples and features that passed the filters."""

    aligned: Aligned
    subjects: np.ndarray  # each sample's code in the subject column with the most subjects, or its own

    @property
    def counts(self) -> np.ndarray:
        return self.aligned.table.values

    @property
    def independent(self) -> int:
        """The size of the largest study of real samples."""
        return int(self.subjects.max()) + 1

    def draw(self, samples: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the counts of a study, and their rows in the pilot if they are real. No subject gives two."""
        order = rng.permutation(len(self.subjects))
        rows = order[np.unique(self.subjects[order], return_index=True)[1]]
        if samples > len(rows):
            return synthetic_samples(self.counts[rows], samples, self.aligned.table.is_counts, rng), None
        rows = np.sort(rng.permutation(rows)[:samples])
        return self.counts[rows], rows

    def study(self, counts: np.ndarray, rows: np.ndarray | None, implanted: np.ndarray) -> Study:
        """Filter and code a drawn study, as a fit of it would."""
        aligned, names = self.aligned, numbered("sample", len(counts))
        variables = {} if rows is None else {name: column.take(rows) for name, column in aligned.variables.items()}
        variables[IMPLANTED] = Variable("category" if implanted.dtype == object else "number", implanted)
        table = replace(aligned.table, values=counts, sample_ids=names)
        return build_study(replace(aligned, table=table, variables=variables), names)


def read_pilot(table: Any, metadata: Any, preparation: Preparation, *, for_outcome: bool) -> Pilot:
    if metadata is not None:
        features, sheet = read_together(table, metadata)
    elif preparation.subject or preparation.adjust or preparation.reference_levels:
        raise InputError("The options subject, adjust and reference_levels name columns, so they need metadata.")
    else:
        features = read_table(table)
        sheet = Metadata(features.sample_ids, {})
    # Noise holds the column's place. Its seed is none that a user's own simulated column could have.
    stand_in = Column(IMPLANTED, np.random.default_rng(list(IMPLANTED.encode())).standard_normal(len(sheet.ids)))
    sheet = replace(sheet, columns=sheet.columns | {IMPLANTED: stand_in})
    asked = (None, [IMPLANTED]) if for_outcome else (f"`{IMPLANTED}`", None)
    aligned = align_read(features, sheet, preparation, *asked)
    whole = build_study(aligned)
    rows = np.flatnonzero(np.isin(aligned.table.sample_ids, whole.sample_ids))
    kept = Aligned(
        table=Table(whole.counts, whole.sample_ids, whole.feature_ids, whole.lineages, aligned.table.fraction),
        variables={name: variable.take(rows) for name, variable in aligned.variables.items()},
        request=replace(aligned.request, subjects=[]),
        preparation=replace(preparation, taxonomy=None, min_depth=0),  # a worker is sent no path of the user's
        ledger=Ledger(),
        feature_groups={},
    )
    return Pilot(kept, max(whole.subjects, key=np.max, default=np.arange(len(rows))))


def synthetic_samples(counts: np.ndarray, samples: int, is_counts: bool, rng: np.random.Generator) -> np.ndarray:
    """Draw new samples from a Gaussian copula of the relative abundances and the depth.

    Each taxon keeps its share of zeros and the distribution of its abundance. The clear factors of the community
    are kept and the other correlations shrunk, or a large study would be confined to the few dimensions that a small
    pilot happens to span.
    """
    depths = counts.sum(axis=1, keepdims=True)
    values, size = np.hstack([counts / depths, depths]), len(counts)
    scores = _normal_scores(values, rng)
    left, sizes, right = np.linalg.svd(scores, full_matrices=False)
    clear = sizes > np.sqrt(size) + np.sqrt(scores.shape[1])  # the most that independent columns would give
    shared = (left[:, clear] * sizes[clear]) @ right[clear]
    own, spreads = scores - shared, (scores - shared).std(axis=0).clip(1e-9)
    shrinkage = _shrinkage(own / spreads)
    drawn = rng.standard_normal((samples, size)) @ (shared + np.sqrt(1 - shrinkage) * own) / np.sqrt(size)
    drawn += np.sqrt(shrinkage) * spreads * rng.standard_normal(drawn.shape)
    drawn = _quantiles(np.sort(values, axis=0), special.ndtr(drawn))
    shares = drawn[:, :-1] / drawn[:, :-1].sum(axis=1, keepdims=True).clip(1e-300)
    if not is_counts:
        return shares
    return np.floor(shares * drawn[:, -1:] + rng.random(shares.shape)).clip(shares > 0)


def _normal_scores(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return scores with a mean square of 1. Tied values share theirs, so that zeros add no noise of their own."""
    from scipy.stats import rankdata

    scores = special.ndtri((rankdata(values, axis=0) - 0.5) / len(values))
    constant = np.ptp(scores, axis=0) == 0
    scores[:, constant] = rng.standard_normal((len(values), constant.sum()))
    return (scores - scores.mean(axis=0)) / scores.std(axis=0)


def _shrinkage(scores: np.ndarray) -> float:
    """Return the share of the squared correlations that is sampling noise, without forming them all."""
    size, columns = scores.shape
    gram = scores @ scores.T if size < columns else scores.T @ scores
    signal = np.square(gram).sum() / size**2 - columns
    squares = np.square(scores)
    products = (np.square(squares.sum(axis=1)).sum() - np.square(squares).sum()) / size
    return float(np.clip((products - signal) / (size - 1) / max(signal, 1e-12), 0, 1))


def _quantiles(ordered: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Interpolate geometrically between each column's sorted values. Beside a zero, take the nearer one."""
    position = (levels * len(ordered) - 0.5).clip(0, len(ordered) - 1)
    below = position.astype(int).clip(max=len(ordered) - 2)
    low, high = (np.take_along_axis(ordered, rows, axis=0) for rows in (below, below + 1))
    weight = np.where(low > 0, position - below, (position - below).round())
    return low ** (1 - weight) * high**weight
