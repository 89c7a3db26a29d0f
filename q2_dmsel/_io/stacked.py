"""Rows that repeat what other rows hold: totals, HUMAnN's strata, and the stacked ranks of MetaPhlAn and Kraken."""

import re
from dataclasses import replace

import numpy as np

from .table import Table

_TOTAL = re.compile(r"(?:grand |row |column )?(?:totals?|sum)(?: reads)?:?", re.IGNORECASE)
_STRATUM = re.compile(r"(?![a-z]__)([^|]+)\|(?:g__[^|]*\.s__[^|]*|s__[^|]*|unclassified)")


def without_totals(table: Table) -> Table:
    """Drop a sample or a feature that is called Total and is the sum of the others."""
    for kind, names in (("sample", table.sample_ids), ("feature", table.feature_ids)):
        for place in [place for place, name in enumerate(names) if _TOTAL.fullmatch(name)][:1]:
            weights = np.ones(len(names))
            weights[place] = 0
            matrix = table.values.T if kind == "sample" else table.values
            if len(names) > 2 and np.allclose(matrix @ (1 - weights), matrix @ weights, rtol=1e-3):
                table.ledger.drop(kind, [names[place]], "the total of the others")
                others = np.flatnonzero(weights)
                table = table.take(samples=others) if kind == "sample" else table.take(features=others)
    return table


def without_double_counting(table: Table) -> Table:
    """Count everything once."""
    if not any("|" in name or ";" in name for name in table.feature_ids):
        return table
    return _unstacked(_unstratified(table))


def _unstratified(table: Table) -> Table:
    known = set(table.feature_ids)
    strata = {name for name in known if (match := _STRATUM.fullmatch(name)) and match[1] in known}
    table.ledger.drop("feature", sorted(strata), "one taxon's part of another row")
    return table.take(features=[place for place, name in enumerate(table.feature_ids) if name not in strata])


def _unstacked(table: Table) -> Table:
    """Take from each taxon what its listed descendants hold. What is left was classified no further."""
    known = set(table.feature_ids)
    parents = [_parent(name, known) for name in table.feature_ids]
    inner = sorted({parent for parent in parents if parent})
    # In a table of one rank, "a;b" is what could not be placed below b, and few features have such a parent.
    direct = sum(name.rpartition(";")[0] in known for name in known)
    if not inner or (2 * direct < len(known) and not any("|" in name for name in known)):
        return table
    own, below = (table.summed(groups, inner).dense() for groups in (table.feature_ids, parents))
    children = np.unique([parent for parent in parents if parent], return_counts=True)[1]
    slack = _rounding(own) * (children + 1)
    rest = own - below
    if 10 * np.count_nonzero(rest < -slack) > np.count_nonzero(below):
        return table  # the rows are separate assignments, and not cumulative
    rest[rest <= slack] = 0

    from scipy.sparse import csr_matrix, hstack

    tips = known.difference(inner)
    leaves = table.take(features=[place for place, name in enumerate(table.feature_ids) if name in tips])
    kept = np.flatnonzero(rest.any(axis=0))
    names = [inner[place] for place in kept]
    table.ledger.drop("feature", sorted(set(inner) - set(names)), "the sum of its lower ranks")
    table.ledger.note("The table stacks several ranks. Each taxon keeps only what its lower ranks do not hold.")
    lineages = dict(zip(table.feature_ids, table.lineages))
    return replace(
        table,
        values=hstack([csr_matrix(leaves.values), csr_matrix(rest[:, kept])], format="csr"),
        feature_ids=leaves.feature_ids + names,
        lineages=leaves.lineages + [lineages[name] for name in names],
    )


def _parent(name: str, known: set[str]) -> str | None:
    ancestors = (name[: cut.start()] for cut in reversed(list(re.finditer(r"[|;]", name))))
    return next((ancestor for ancestor in ancestors if ancestor in known), None)


def _rounding(values: np.ndarray) -> float:
    """The most that saving can have changed a value: nothing for counts, else half of the last decimal."""
    digits = next((digits for digits in range(7) if np.allclose(values, values.round(digits), rtol=1e-13, atol=0)), 7)
    return max(0.5 * 10.0**-digits, 1e-7 * values.max()) if digits else 0.0
