"""An outcome that is measured once for each subject, such as a mouse's weight, is regressed on the subjects' means.

A subject effect would explain such an outcome exactly, and leave nothing for the taxa.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._design.study import Study


@dataclass(frozen=True)
class SubjectMeans:
    column: str
    first: np.ndarray  # marks the sample that stands for each subject
    averaging: sparse.csr_matrix  # samples x subjects
    membership: sparse.csr_matrix  # subjects x samples
    groupings: list[np.ndarray]  # the coarser subject columns, such as cages

    def of(self, rows: np.ndarray) -> np.ndarray:
        """Replace each sample's value by its subject's mean, in columns x samples."""
        return np.ascontiguousarray(rows @ self.averaging @ self.membership)


def subject_means(study: Study, values: np.ndarray) -> SubjectMeans | None:
    """Find the coarsest subject column with repeats within which the known `values` are constant."""
    known = np.flatnonzero(~np.isnan(values))
    for column, codes in sorted(zip(study.subject_columns, study.subjects), key=lambda pair: pair[1].max()):
        _, first, subject, sizes = np.unique(codes[known], return_index=True, return_inverse=True, return_counts=True)
        stand_in = known[first][subject]
        if len(first) == len(known) or (values[known] != values[stand_in]).any():
            continue
        membership = sparse.csr_matrix((np.ones(len(known)), (subject, known)), (len(first), len(values)))
        coarser = [
            other
            for other in study.subjects
            if (other[known] == other[stand_in]).all() and len(np.unique(other[known])) < len(first)
        ]
        averaging = (sparse.diags(1 / sizes) @ membership).T.tocsr()
        return SubjectMeans(column, np.isin(np.arange(len(values)), stand_in), averaging, membership, coarser)
    return None
