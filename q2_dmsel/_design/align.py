"""Read the inputs, join them by sample ID and interpret the columns in use. Nothing here depends on a filter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._errors import InputError, listing
from .._io.cells import respelling
from .._io.ledger import Ledger
from .._io.metadata import Column, Metadata, read_metadata
from .._io.table import Table
from .._io.tables import finish_table, load_table
from .._options import MetadataSource, Preparation, TableSource
from .ranks import with_taxonomy
from .request import Request, resolve
from .variables import Variable, check_levels, read_variable


@dataclass(frozen=True)
class Aligned:
    """A table and the variables of its samples, in the order of their IDs, before any filter."""

    table: Table
    variables: dict[str, Variable]
    request: Request
    preparation: Preparation
    ledger: Ledger
    feature_groups: dict[str, list[str]]


def align(
    table: TableSource,
    metadata: MetadataSource,
    preparation: Preparation,
    *,
    formula: str | None = None,
    outcome: Sequence[str] | None = None,
) -> Aligned:
    """Do the part of preparing a study that is the same for every subset of its samples."""
    return align_read(*read_together(table, metadata), preparation, formula, outcome)


def align_read(
    features: Table, sheet: Metadata, preparation: Preparation, formula: str | None, outcome: Sequence[str] | None
) -> Aligned:
    """Align a table and metadata that have been read."""
    request = resolve(sheet.columns, preparation, formula, outcome)
    if formula is not None:
        features.require_counts()
    ledger = sheet.ledger + features.ledger
    features, sheet = join(features, sheet, ledger, drop_unmatched=preparation.drop_unmatched)
    features, groups = with_taxonomy(features, preparation.taxonomy, preparation.level, ledger)
    variables = _read_variables(sheet, request, ledger)
    return Aligned(features, variables, _without_constants(request, variables, ledger), preparation, ledger, groups)


def read_together(table: TableSource, metadata: MetadataSource) -> tuple[Table, Metadata]:
    """Read both, letting shared IDs tell which axis of the table, and which column of the metadata, names samples."""
    loaded = load_table(table)
    sheet = read_metadata(metadata, [loaded.sample_ids, loaded.feature_ids])
    finished = finish_table(loaded, sheet.ids)
    if not loaded.oriented and (shared := [name for name in finished.feature_ids if name in sheet.columns]):
        raise InputError(
            f"The table has features that are also columns of the metadata: {listing(shared)}. "
            "Keep only features in the table, and what describes the samples in the metadata."
        )
    return finished, sheet


def join(table: Table, metadata: Metadata, ledger: Ledger, *, drop_unmatched: bool) -> tuple[Table, Metadata]:
    """Return both with the same samples, sorted by ID."""
    known = set(metadata.ids)
    unmatched = sorted(name for name in table.sample_ids if name not in known)
    if unmatched and not drop_unmatched:
        unused = sorted(known - set(table.sample_ids))
        raise InputError(
            f"The metadata lacks {len(unmatched):,} of the table's {len(table.sample_ids):,} samples: "
            f"{listing(unmatched, 20)}.{respelling(unmatched, unused)} Add them, or leave them out with "
            "--drop-unmatched (drop_unmatched=True in Python)."
        )
    ledger.drop("sample", unmatched, "not in the metadata")
    table = table.sorted(known)
    return table, metadata.take(table.sample_ids)


def _read_variables(metadata: Metadata, request: Request, ledger: Ledger) -> dict[str, Variable]:
    readings, named = request.readings(), request.named
    in_terms = {column for term in request.terms for column in term.columns}
    variables, problems = {}, {}
    for name in [*request.covariates, *request.outcomes]:
        try:
            reading, reference = readings.get(name, ""), request.references.get(name)
            variable = variables[name] = read_variable(metadata.columns[name], metadata.ids, ledger, reading, reference)
            if name in request.outcomes and not metadata.columns[name].declared and _is_zero_or_one(variable):
                variables[name] = read_variable(Column(name, variable.values), metadata.ids, ledger, "category")
            if name in in_terms and variable.is_category:
                check_levels(name, variable, metadata.ids)
        except InputError as error:
            if name in named or name in request.outcomes:
                raise
            problems[name] = str(error)
    if problems:
        first, *others = problems
        also = f" Nor can {listing(others)} be read as terms." if others else ""
        raise InputError(f"{problems[first]}{also} To go without, write '. - {' - '.join(list(problems)[:20])}'.")
    return variables


def _is_zero_or_one(variable: Variable) -> bool:
    return not variable.is_category and set(variable.values[~variable.missing].tolist()) == {0, 1}


def _without_constants(request: Request, variables: dict[str, Variable], ledger: Ledger) -> Request:
    """Drop the empty and constant columns that "." reached, before their gaps can cost any samples."""
    named = request.named
    idle = {name for name in request.covariates if name not in named and variables[name].is_constant}
    for name in sorted(idle):
        ledger.drop("column", [name], "empty" if variables[name].missing.all() else "constant")
    selectable, adjust = (
        [term for term in terms if idle.isdisjoint(term.columns)] for terms in (request.selectable, request.adjust)
    )
    return replace(request, selectable=selectable, adjust=adjust)


def usable_rows(variables: dict[str, Variable], columns: Sequence[str], table: Table, ledger: Ledger) -> np.ndarray:
    """Mark the samples that have a value in every one of these columns, and list the others."""
    missing = np.array([variables[name].missing for name in columns], dtype=bool).reshape(
        len(columns), len(table.sample_ids)
    )
    for row in np.flatnonzero(missing.any(axis=0)):
        names = [columns[index] for index in np.flatnonzero(missing[:, row]).tolist()]
        ledger.drop("sample", [table.sample_ids[row]], f"no value for {listing(names, 3)}")
    return np.asarray(~missing.any(axis=0))
