"""From a table and its metadata to a study: filters, outcomes, subjects and designs."""

from collections import Counter
from collections.abc import Collection, Sequence
from math import ceil, prod

import numpy as np
import pandas as pd

from .._errors import InputError, listing
from .._io.ledger import Ledger
from .._io.table import Table
from .._options import MetadataSource, Preparation, TableSource
from .align import Aligned, align, usable_rows
from .coding import assemble, code_term
from .formula import Term
from .labels import taxon_labels
from .outcomes import usable_outcomes
from .redundancy import independent_terms
from .study import Study
from .variables import Variable

MIN_SAMPLES = 4
MAX_DESIGN_COLUMNS = 20_000
MAX_DENSE_CELLS = 250_000_000  # 2 GB, for the filtered table and for the design


def prepare_study(
    table: TableSource,
    metadata: MetadataSource,
    preparation: Preparation,
    *,
    formula: str | None = None,
    outcome: Sequence[str] | None = None,
) -> Study:
    """Read, align, filter and code. Give `formula` to explain counts, or `outcome` (names or patterns)."""
    return build_study(align(table, metadata, preparation, formula=formula, outcome=outcome))


def build_study(aligned: Aligned, samples: Collection[str] | None = None) -> Study:
    """Filter and code all samples, or those with the IDs in `samples`, as for one fold.

    A term or an outcome that a subset makes useless is dropped and listed, even if it was named.
    """
    request, strict = aligned.request, samples is None
    ledger = aligned.ledger + Ledger()
    rows = _usable_samples(aligned, samples, ledger)
    _check_enough(len(rows), ledger)
    table = aligned.table.take(rows)
    depths = table.depths()
    table = _filter_features(table, depths, aligned.preparation, ledger)
    filled = table.depths() > 0
    if not filled.all():
        ledger.drop("sample", np.array(table.sample_ids, dtype=object)[~filled], "empty after features were filtered")
        table, rows, depths = table.take(np.flatnonzero(filled)), rows[filled], depths[filled]
        _check_enough(len(rows), ledger)

    variables = {name: aligned.variables[name].take(rows) for name in [*request.covariates, *request.outcomes]}
    _check_design_size(request.terms, variables, len(rows))
    selectable, adjust = independent_terms(
        [code_term(term, variables, table.sample_ids) for term in request.selectable],
        [code_term(term, variables, table.sample_ids) for term in request.adjust],
        len(rows),
        ledger,
        strict=strict,
    )
    adjustment = assemble(adjust, len(rows))
    outcomes = usable_outcomes(request.outcomes, variables, adjustment, table.sample_ids, ledger, strict=strict)
    if not selectable and not outcomes:
        reasons = [f"{name}: {reason}" for kind, name, reason in ledger.dropped if kind == "column"]
        raise InputError(f"No {'outcome' if request.outcomes else 'term'} is left to fit ({listing(reasons, 4)}).")
    if strict:
        _check_categories(request.subjects, variables, ledger)
    in_use = [*(name for item in selectable + adjust for name in item.term.columns), *request.subjects, *outcomes]
    codes = [pd.factorize(variables[name].values)[0] for name in request.subjects]
    return Study(
        counts=table.abundances(depths),
        is_counts=table.is_counts,
        depths=depths if table.is_counts else np.ones(len(rows)),
        sample_ids=table.sample_ids,
        feature_ids=table.feature_ids,
        taxa=taxon_labels(table.feature_ids, table.lineages),
        lineages=table.lineages,
        metadata=metadata_frame({name: variables[name] for name in in_use}, table.sample_ids),
        selectable=assemble(selectable, len(rows)),
        adjust=adjustment,
        outcomes=list(outcomes),
        subject_columns=request.subjects,
        subjects=np.array(codes, dtype=np.intp).reshape(len(codes), len(rows)),
        dropped=ledger.dropped_frame(),
        notes=ledger.notes,
        outcome_levels={name: levels for name, levels in outcomes.items() if levels},
        feature_groups={name: aligned.feature_groups[name] for name in table.feature_ids if aligned.feature_groups},
    )


def metadata_frame(variables: dict[str, Variable], sample_ids: list[str]) -> pd.DataFrame:
    """Lay variables out as a study's metadata, with NaN for whatever is missing."""
    columns = {name: np.where(variable.missing, np.nan, variable.values) for name, variable in variables.items()}
    return pd.DataFrame(columns, index=pd.Index(sample_ids, name="sample_id"))


def _usable_samples(aligned: Aligned, samples: Collection[str] | None, ledger: Ledger) -> np.ndarray:
    table, request = aligned.table, aligned.request
    usable = usable_rows(aligned.variables, request.covariates, table, ledger)
    if samples is not None:
        wanted = set(samples)
        usable &= np.array([name in wanted for name in table.sample_ids])
    depths, least = table.depths(), aligned.preparation.min_depth if table.is_counts else 0
    failures = {"empty": depths == 0, f"fewer than {least:,} reads (min_depth)": depths < least}
    if request.outcomes:
        reason = f"no value for {listing(list(request.outcomes))}" if len(request.outcomes) == 1 else "no outcome"
        failures[reason] = np.all([aligned.variables[name].missing for name in request.outcomes], axis=0)
    for reason, failed in failures.items():
        ledger.drop("sample", (table.sample_ids[row] for row in np.flatnonzero(usable & failed)), reason)
        usable &= ~failed
    return np.flatnonzero(usable)


def _check_enough(samples: int, ledger: Ledger) -> None:
    if samples < MIN_SAMPLES:
        reasons = Counter(reason for kind, _, reason in ledger.dropped if kind == "sample").most_common(4)
        dropped = "; ".join(f"{count:,} {reason}" for reason, count in reasons)
        raise InputError(
            f"Too few samples: {samples} can be used, and a fit needs at least {MIN_SAMPLES}."
            + (f" Dropped: {dropped}." if dropped else "")
        )


def _filter_features(table: Table, depths: np.ndarray, preparation: Preparation, ledger: Ledger) -> Table:
    samples, present = len(depths), table.prevalence()
    least = max(2, ceil(preparation.min_prevalence * samples - 1e-9)) if preparation.min_prevalence else 1
    failures = {"absent from every sample used": present == 0}
    failures[f"present in fewer than {least:,} samples (min_prevalence)"] = present < least
    if preparation.min_abundance:
        reason = f"mean relative abundance below {preparation.min_abundance:g} (min_abundance)"
        failures[reason] = (1 / depths) @ table.values / samples < preparation.min_abundance
    kept = np.ones(len(present), dtype=bool)
    for reason, failed in failures.items():
        ledger.drop("feature", (table.feature_ids[column] for column in np.flatnonzero(kept & failed)), reason)
        kept &= ~failed
    if kept.sum() < 2:
        raise InputError(
            f"{kept.sum()} of the {len(kept):,} features can be used, and a fit needs at least 2. "
            "Lower min_prevalence or min_abundance, or sum to a finer level."
        )
    if kept.sum() * samples > MAX_DENSE_CELLS:
        raise InputError(
            f"{kept.sum():,} features in {samples:,} samples pass the filters, and the limit is {MAX_DENSE_CELLS:,} "
            "cells. Raise min_prevalence, or sum features to a rank with the option level."
        )
    return table.take(features=np.flatnonzero(kept))


def _check_design_size(terms: Sequence[Term], variables: dict[str, Variable], samples: int) -> None:
    widths = {name: len(variable.levels()) - 1 for name, variable in variables.items() if variable.is_category}
    sizes = [prod(widths.get(factor.column, 1) for factor in term.factors) for term in terms]
    limit = min(MAX_DESIGN_COLUMNS, MAX_DENSE_CELLS // samples)
    if sum(sizes) > limit or sum(sizes) * max(sizes, default=0) > MAX_DENSE_CELLS // 10:
        raise InputError(
            f"The terms expand to {sum(sizes):,} columns, of which {terms[int(np.argmax(sizes))].name!r} alone has "
            f"{max(sizes):,}; that is past the limit. Use fewer terms, or merge levels."
        )


def _check_categories(subjects: Sequence[str], variables: dict[str, Variable], ledger: Ledger) -> None:
    for name, variable in variables.items():
        if not variable.is_category:
            continue
        sizes = Counter(variable.values[~variable.missing])
        if name in subjects:
            if len(sizes) == 1:
                raise InputError(f"All samples used have the same {name!r}, so it cannot serve as subject.")
            if max(sizes.values()) == 1:
                ledger.note(f"No two samples share a value of the subject column {name!r}.")
        elif lone := sorted(level for level, size in sizes.items() if size == 1):
            ledger.note(f"In the column {name!r}, only one sample has the level {listing(lone)}.")
        if variable.reference is not None and variable.reference not in sizes:
            raise InputError(
                f"Every sample at the reference level {variable.reference!r} of {name!r} was dropped. "
                f"Choose among {listing(variable.levels())}."
            )
