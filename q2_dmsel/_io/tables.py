"""Feature tables from any source: tell the format, find the samples' axis, and check IDs and values."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._errors import InputError, listing
from .biom_tables import from_biom, from_contents, from_hdf5, is_hdf5_file
from .cells import as_text, check_names, respelling
from .files import read_file
from .ledger import Ledger
from .sheets import read_sheet
from .stacked import without_double_counting, without_totals
from .table import Table
from .text_tables import from_sheet

MAX_VALUE = 1e15  # float64 holds every whole number up to 9e15
# What HUMAnN, MetaPhlAn and Bracken append to a sample's name.
_SUFFIX = re.compile(r"(?:_Abundance(?:-\w+)?|[._]?(?:metaphlan\d?_)?(?:profile|bugs_list)|[._]bracken(?:\.\w+)?)$")
_BLOCK = 2**20


def read_table(source: Any, sample_ids: Collection[str] | None = None) -> Table:
    """Read a file, a biom.Table or a DataFrame. `sample_ids` tell which axis holds the samples."""
    return finish_table(load_table(source), sample_ids)


def load_table(source: Any) -> Table:
    """Read a table as it is laid out, without checking it."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    if hasattr(source, "matrix_data"):
        return from_biom(source)
    if is_hdf5_file(source):
        return from_hdf5(source, f"the table {source}")
    contents, ledger = read_file(source, "table", "feature-table.biom"), Ledger()
    return from_contents(contents) or from_sheet(read_sheet(contents, ledger), ledger)


def finish_table(
    table: Table, sample_ids: Collection[str] | None = None, feature_ids: Collection[str] | None = None
) -> Table:
    """Orient a loaded table by known samples, or else by known features or by its look, and check it."""
    if not table.sample_ids or not table.feature_ids:
        raise InputError("The table has no samples or no features.")
    if sample_ids is not None:
        if table.id_header in sample_ids:
            raise InputError(
                f"The table starts with the sample {table.id_header!r}. Put a column of feature IDs first."
            )
        table = _oriented_by_samples(table, set(sample_ids))
    elif feature_ids is not None and (known := set(feature_ids)).isdisjoint(table.feature_ids):
        table = table if known.isdisjoint(table.sample_ids) else _turned(table)
    elif not table.oriented and all(re.fullmatch(r"[ACGTN]{30,}", name) for name in table.sample_ids):  # DADA2
        table = _turned(table)
    check_names(table.sample_ids, "sample ID", "the table")
    check_names(table.feature_ids, "feature ID", "the table")
    if sample_ids is not None and (wordy := [name for name in table.text_columns if name in sample_ids]):
        raise InputError(f"In the table, the sample {wordy[0]!r} has text instead of numbers.")
    table.ledger.drop("column", table.text_columns, "an annotation in the table")
    return without_double_counting(without_totals(replace(table, fraction=_check_values(table), oriented=True)))


def _from_frame(frame: pd.DataFrame) -> Table:
    samples, features = ([as_text(name) for name in axis.tolist()] for axis in (frame.index, frame.columns))
    dtypes = set(frame.dtypes)
    if dtypes and all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        values = frame.sparse.to_coo().tocsr().astype(float)
        values.eliminate_zeros()
    elif all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        values = frame.to_numpy(float)
    else:
        values = frame.astype(object).apply(pd.to_numeric, errors="coerce").to_numpy(float)
        for row, column in np.argwhere(np.isnan(values))[:1]:
            if cell := as_text(frame.iat[row, column]):
                raise InputError(
                    f"In the table, row {samples[row]!r} of the column {features[column]!r} is {cell!r}. "
                    "A DataFrame must hold only numbers, with the sample IDs as its index."
                )
    return Table(values, samples, features, [""] * len(features))


def _oriented_by_samples(table: Table, known: set[str]) -> Table:
    if known.isdisjoint(table.sample_ids):
        bare = [_SUFFIX.sub("", name) for name in table.sample_ids]
        if not known.isdisjoint(bare):
            table.ledger.note(f"Sample names lost their ending: {table.sample_ids[0]!r} was read as {bare[0]!r}.")
            table = replace(table, sample_ids=bare)
    as_is, turned = (len(known.intersection(ids)) / len(ids) for ids in (table.sample_ids, table.feature_ids))
    if not as_is and not turned:
        raise InputError(
            f"No sample ID of the metadata ({listing(sorted(known), 3)}) is in the table, neither among "
            f"{listing(table.sample_ids, 3)} nor among {listing(table.feature_ids, 3)}."
            + respelling(table.sample_ids + table.feature_ids, sorted(known))
        )
    if as_is and turned and not table.oriented and (min(as_is, turned) >= 0.5 or max(as_is, turned) < 0.9):
        raise InputError(
            "Both the rows and the columns of the table match sample IDs of the metadata, so either could be the "
            "samples. Put features in rows and head their column '#OTU ID', or give the features other IDs."
        )
    return _turned(table) if not as_is or (turned > as_is and not table.oriented) else table


def _turned(table: Table) -> Table:
    if table.text_columns:
        raise InputError(
            f"The table has a row per sample, and columns that are no features: {listing(table.text_columns)}. "
            "Move every column that describes the samples to the metadata."
        )
    if table.oriented:
        table.ledger.note("The table's samples and features had changed places, and were swapped to match the IDs.")
    return table.transposed()


def _check_values(table: Table) -> str:
    """Refuse values that are no abundances. Describe the first that is no whole number, if there is one."""
    stored = table.values.data if table.is_sparse else table.values.ravel()

    def describe(at: int) -> str:
        if table.is_sparse:
            row, column = int(np.searchsorted(table.values.indptr, at, side="right")) - 1, table.values.indices[at]
        else:
            row, column = divmod(at, len(table.feature_ids))
        value = "missing" if np.isnan(stored[at]) else f"{stored[at]:.15g}"
        return f"the feature {table.feature_ids[column]!r} in the sample {table.sample_ids[row]!r} is {value}"

    fraction = ""
    for start in range(0, len(stored), _BLOCK):
        block = stored[start : start + _BLOCK]
        if not (valid := (block >= 0) & (block <= MAX_VALUE)).all():
            raise InputError(
                f"In the table, {describe(start + int(valid.argmin()))}. Every cell needs a number from 0 to "
                f"{MAX_VALUE:g}, with 0 for an absent feature; negative, log or clr values will not do."
            )
        if not fraction and not (whole := block == np.rint(block)).all():
            fraction = describe(start + int(whole.argmin()))
    return fraction
