"""A feature table in memory. A sparse one stays sparse until `dense` is called."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._errors import InputError
from .ledger import Ledger

MAX_NON_ZEROS = 200_000_000
MAX_IDS = 20_000_000


def check_table_size(non_zeros: int, samples: int, features: int) -> None:
    if non_zeros > MAX_NON_ZEROS or max(samples, features) > MAX_IDS:
        raise InputError(
            f"The table is past the limit of {MAX_NON_ZEROS:,} non-zero cells and {MAX_IDS:,} features or samples. "
            "Remove its rarest features first."
        )


@dataclass(frozen=True)
class Table:
    """Values with their IDs. Once `read_table` returns it, IDs are unique and values finite and not negative."""

    values: Any  # samples x features, float64: an array, or a SciPy CSR matrix without stored zeros
    sample_ids: list[str]
    feature_ids: list[str]
    lineages: list[str]  # "" where unknown
    fraction: str = ""  # describes a cell that is no whole number, if there is one
    oriented: bool = True  # whether the source says which axis holds the samples
    id_header: str = ""  # of the column of a file that held the IDs
    text_columns: list[str] = field(default_factory=list)  # columns of a file that held no values
    rank_names: list[str] = field(default_factory=list)  # if the lineages came in a column per rank
    ledger: Ledger = field(default_factory=Ledger)

    @property
    def is_counts(self) -> bool:
        return not self.fraction

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def require_counts(self) -> None:
        if not self.is_counts:
            raise InputError(
                f"The table does not hold counts: {self.fraction}. fit needs raw read counts, not relative, "
                "normalised or transformed abundances. fit_outcome also takes relative abundances."
            )

    def depths(self) -> np.ndarray:
        return np.asarray(self.values.sum(axis=1)).ravel()

    def prevalence(self) -> np.ndarray:
        """The number of samples that hold each feature."""
        return self.values.getnnz(axis=0) if self.is_sparse else np.count_nonzero(self.values, axis=0)

    def abundances(self, depths: np.ndarray) -> np.ndarray:
        """What a study holds: dense counts, or if these are no counts, shares of `depths`."""
        values = self.dense()
        if not self.is_counts:
            values /= depths[:, None]
        return values

    def dense(self) -> np.ndarray:
        return self.values.toarray() if self.is_sparse else np.array(self.values, order="C")

    def transposed(self) -> "Table":
        values = self.values.T.tocsr() if self.is_sparse else self.values.T
        lineages = [""] * len(self.sample_ids)
        return replace(self, values=values, sample_ids=self.feature_ids, feature_ids=self.sample_ids, lineages=lineages)

    def take(
        self, samples: Sequence[int] | np.ndarray | None = None, features: Sequence[int] | np.ndarray | None = None
    ) -> "Table":
        """Select by position."""
        table = self
        if samples is not None and not np.array_equal(samples, np.arange(len(self.sample_ids))):
            table = replace(table, values=table.values[samples], sample_ids=[self.sample_ids[row] for row in samples])
        if features is not None and not np.array_equal(features, np.arange(len(self.feature_ids))):
            table = replace(
                table,
                values=table.values[:, features],
                feature_ids=[self.feature_ids[column] for column in features],
                lineages=[self.lineages[column] for column in features],
            )
        return table

    def sorted(self, samples: Container[str] | None = None) -> "Table":
        """Order both axes by ID, keeping only the given samples."""
        rows = [row for row, name in enumerate(self.sample_ids) if samples is None or name in samples]
        rows.sort(key=self.sample_ids.__getitem__)
        order = sorted(range(len(self.feature_ids)), key=self.feature_ids.__getitem__)
        values = self.values[rows]
        if self.is_sparse:  # renumber the copy's columns in place, to spare another copy
            values.indices = np.argsort(order).astype(values.indices.dtype)[values.indices]
            values.has_sorted_indices = False
            values.sort_indices()
        else:
            values = np.ascontiguousarray(values[:, order])
        return replace(
            self,
            values=values,
            sample_ids=[self.sample_ids[row] for row in rows],
            feature_ids=[self.feature_ids[column] for column in order],
            lineages=[self.lineages[column] for column in order],
        )

    def summed(self, groups: Sequence[str | None], names: list[str]) -> "Table":
        """Add each feature to the one of `names` that is its group. Features of other groups are left out."""
        from scipy.sparse import csr_matrix

        place = {name: column for column, name in enumerate(names)}
        rows = [row for row, group in enumerate(groups) if group in place]
        columns = [place[group] for group in groups if group in place]
        membership = csr_matrix((np.ones(len(rows)), (rows, columns)), shape=(len(groups), len(names)))
        return replace(self, values=self.values @ membership, feature_ids=names, lineages=[""] * len(names))
