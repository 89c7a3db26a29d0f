"""The prepared data that every model starts from and every store keeps."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Design:
    """Terms coded as centred columns whose mean variance (divisor n - 1) is 1 within each term.

    A category's columns are orthonormal contrasts of its levels, so a prior that treats them alike is the same
    for every reference level. The effect that row `c` reports, in the user's units, is
    `contrast_weights[c, :width] @ coefficients[term_starts[t]:term_starts[t + 1]]` for its term `t`.
    """

    matrix: np.ndarray  # samples x columns, float64
    terms: list[str]
    term_starts: np.ndarray  # terms + 1, intp: each term's first column
    contrasts: list[str]  # "b vs a", or "" for a numeric term
    contrast_starts: np.ndarray  # terms + 1, intp: each term's first contrast
    contrast_weights: np.ndarray  # contrasts x the widest term's columns, padded with zeros
    recipe: list[dict[str, Any]]  # per term, as JSON: what codes new samples; "columns" lists the metadata it reads

    @property
    def blocks(self) -> list[np.ndarray]:
        """The columns of each term."""
        return [self.matrix[:, start:end] for start, end in pairwise(self.term_starts)]

    @property
    def contrast_terms(self) -> np.ndarray:
        """The term of each contrast."""
        return np.repeat(np.arange(len(self.terms)), np.diff(self.contrast_starts))


@dataclass(frozen=True)
class Study:
    """A table and its metadata, aligned and filtered. Samples and features are in the order of their IDs."""

    counts: np.ndarray  # samples x features, float64; relative abundances unless `is_counts`
    is_counts: bool
    depths: np.ndarray  # each sample's total before features were filtered
    sample_ids: list[str]
    feature_ids: list[str]
    taxa: list[str]  # a short, readable, unique label for each feature
    lineages: list[str]  # ranks joined by "; ", or ""
    metadata: pd.DataFrame  # the columns in use: float64 for numbers (NaN only in outcomes), text otherwise
    selectable: Design  # has no terms in a study of outcomes
    adjust: Design
    outcomes: list[str]  # columns of `metadata`
    subject_columns: list[str]
    subjects: np.ndarray  # subject columns x samples, intp codes from 0
    dropped: pd.DataFrame  # kind ("sample", "feature" or "column"), name, reason
    notes: list[str]  # sentences on what else was changed or assumed while reading
    outcome_levels: dict[str, list[str]] = field(default_factory=dict)  # a binary outcome's levels, baseline first
    feature_groups: dict[str, list[str]] = field(default_factory=dict)  # with `level`: the features in each sum

    def outcome_values(self, name: str) -> np.ndarray:
        """An outcome as floats: 0 for the baseline and 1 for the other level if it is binary, NaN where missing."""
        values = self.metadata[name]
        if name in self.outcome_levels:
            values = values.map({level: code for code, level in enumerate(self.outcome_levels[name])})
        return np.array(values, dtype=float)

    def outcome_contrast(self, name: str) -> str:
        """Return "b vs a" for a binary outcome, and "" for a numeric one."""
        return " vs ".join(reversed(self.outcome_levels.get(name, [])))
