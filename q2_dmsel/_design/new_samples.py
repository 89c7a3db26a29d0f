"""Samples that a fit has not seen, laid out and coded as its own were."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from .._errors import InputError, listing, unknown
from .._io.cells import MISSING
from .._io.ledger import Ledger
from .._io.lineages import lineage_in_id
from .._io.metadata import Column, Metadata, read_metadata
from .._io.table import Table
from .._io.tables import finish_table, load_table
from .._io.taxonomy import read_taxonomy
from .._options import MetadataSource, TableSource, TaxonomySource
from .align import Aligned, join, usable_rows
from .coding import assemble, code_new_samples
from .prepare import metadata_frame
from .ranks import groups_like
from .study import Study
from .variables import Variable, match_level, read_variable


def prepare_new_samples(
    study: Study,
    table: TableSource,
    metadata: MetadataSource | None = None,
    *,
    taxonomy: TaxonomySource = None,
    drop_unmatched: bool = False,
) -> Study:
    """Return a study of outcomes with other samples in place of its own. No filter applies to them.

    Features that the new table lacks are 0. Outcomes that the metadata lacks are NaN. Every sample is of a new subject.
    `dropped` and `notes` speak of the new samples alone.
    """
    needed = _adjusted_columns(study)
    if metadata is None and needed:
        raise InputError(f"The fit adjusts for {listing(needed)}, so new samples need metadata with those columns.")
    loaded = load_table(table)
    if metadata is None:
        members = [name for group in study.feature_groups.values() for name in group]
        features = finish_table(loaded, feature_ids=study.feature_ids + members)
        sheet = Metadata(features.sample_ids, {})
    else:
        sheet = read_metadata(metadata, [loaded.sample_ids, loaded.feature_ids])
        features = finish_table(loaded, sheet.ids)
    if study.is_counts and not features.is_counts:
        raise InputError(f"The fit used counts, and new samples need them too, but {features.fraction}.")
    if features.is_counts and not study.is_counts:
        features = replace(features, fraction="the fit used relative abundances")
    ledger = sheet.ledger + features.ledger
    features, sheet = join(features, sheet, ledger, drop_unmatched=drop_unmatched)
    for name in needed:
        if name not in sheet.columns:
            raise unknown("metadata column", name, sheet.columns)
    variables = {name: _read_as_fitted(study, name, sheet, ledger) for name in needed + study.outcomes}
    matched = _matched_features(study, features, taxonomy, ledger)
    usable = usable_rows(variables, needed, features, ledger)
    return _with_samples(study, matched, features.depths(), variables, usable, ledger, allow_unseen=False)


def held_out_samples(aligned: Aligned, study: Study, samples: Collection[str]) -> Study:
    """As `prepare_new_samples`, for the aligned samples with these IDs and a study built from the others.

    A level that the study lacks stands for its average level, so that every sample gets a prediction.
    """
    wanted, table, needed, ledger = set(samples), aligned.table, _adjusted_columns(study), Ledger()
    rows = np.flatnonzero([name in wanted for name in table.sample_ids])
    table = table.take(rows)
    variables = {name: aligned.variables[name].take(rows) for name in needed + study.outcomes}
    usable = usable_rows(variables, needed, table, ledger)
    matched = table.summed(table.feature_ids, study.feature_ids)
    return _with_samples(study, matched, table.depths(), variables, usable, ledger, allow_unseen=True)


def _adjusted_columns(study: Study) -> list[str]:
    return list(dict.fromkeys(column for recipe in study.adjust.recipe for column in recipe["columns"]))


def _read_as_fitted(study: Study, name: str, metadata: Metadata, ledger: Ledger) -> Variable:
    """Read a column as the kind that it was in the fit, with levels spelt as they were there."""
    column = metadata.columns.get(name, Column(name, np.full(len(metadata.ids), np.nan)))
    fitted = study.metadata[name]
    if fitted.dtype.kind == "f":
        parts = [part for recipe in study.adjust.recipe for part in recipe.get("parts", [recipe])]
        dated = any(part.get("dates") for part in parts if part["columns"] == [name])
        return read_variable(column, metadata.ids, ledger, "days" if dated else "number")
    levels = list(fitted.dropna().unique())
    literal = any(map(MISSING.fullmatch, levels))
    variable = read_variable(replace(column, literal=literal), metadata.ids, ledger, "category")
    spelling = {level: match_level(level, levels) for level in variable.levels()}
    if name in study.outcomes and (unseen := [level for level, match in spelling.items() if match is None]):
        raise InputError(f"The outcome {name!r} has levels that the fit never saw: {listing(unseen)}.")
    return replace(variable, values=np.array([spelling.get(value) or value for value in variable.values], dtype=object))


def _matched_features(study: Study, table: Table, taxonomy: TaxonomySource, ledger: Ledger) -> Table:
    groups = table.feature_ids
    if study.feature_groups:
        fitted = {name: group for group, names in study.feature_groups.items() for name in names}
        fitted.update(zip(study.feature_ids, study.feature_ids))
        given = {} if taxonomy is None else read_taxonomy(taxonomy, table.feature_ids).to_dict()
        lineages = (given.get(name) or own or lineage_in_id(name) for name, own in zip(groups, table.lineages))
        groups = [fitted.get(name, group) for name, group in zip(groups, groups_like(study.feature_ids, lineages))]
    present, wanted = set(groups), set(study.feature_ids)
    absent = [name for name in study.feature_ids if name not in present]
    if len(absent) == len(wanted):
        raise InputError(
            f"The table has none of the fitted features ({listing(study.feature_ids, 3)}); "
            f"its own are {listing(table.feature_ids, 3)}. Features are matched by ID."
        )
    if absent:
        ledger.note(f"The table lacks {len(absent):,} of the {len(wanted):,} fitted features, which count as 0.")
    ledger.drop(
        "feature", (name for name, group in zip(table.feature_ids, groups) if group not in wanted), "not fitted"
    )
    return table.summed(groups, study.feature_ids)


def _with_samples(
    study: Study,
    table: Table,
    depths: np.ndarray,
    variables: Mapping[str, Variable],
    usable: np.ndarray,
    ledger: Ledger,
    *,
    allow_unseen: bool,
) -> Study:
    empty = usable & (table.depths() == 0)
    ledger.drop("sample", (table.sample_ids[row] for row in np.flatnonzero(empty)), "has none of the fitted features")
    rows = np.flatnonzero(usable & ~empty)
    if not rows.size and not allow_unseen:
        reasons = dict.fromkeys(reason for kind, _, reason in ledger.dropped if kind == "sample")
        raise InputError(f"None of the new samples can be used: {'; '.join(list(reasons)[:3])}.")
    table, depths = table.take(rows), depths[rows]
    variables = {name: variable.take(rows) for name, variable in variables.items()}
    values = {name: variable.values for name, variable in variables.items()}
    adjust = code_new_samples(study.adjust, values, table.sample_ids, allow_unseen=allow_unseen)
    return replace(
        study,
        counts=table.abundances(depths),
        depths=depths if study.is_counts else np.ones(len(rows)),
        sample_ids=table.sample_ids,
        metadata=metadata_frame(variables, table.sample_ids),
        selectable=assemble([], len(rows)),
        adjust=replace(study.adjust, matrix=adjust),
        subject_columns=[],
        subjects=np.empty((0, len(rows)), np.intp),
        dropped=ledger.dropped_frame(),
        notes=ledger.notes,
    )
