"""Which metadata columns a fit uses, and for what."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .._errors import InputError, listing, unknown
from .._io.cells import as_text
from .._options import Preparation
from .formula import Term, match_columns, parse_formula


@dataclass(frozen=True)
class Request:
    """The options' formulas and names, resolved against the metadata's columns."""

    selectable: list[Term]
    adjust: list[Term]
    outcomes: dict[str, bool]  # whether each was named, and not reached through a pattern
    subjects: list[str]
    references: dict[str, str]

    @property
    def terms(self) -> list[Term]:
        return self.selectable + self.adjust

    @property
    def covariates(self) -> list[str]:
        """The columns that every sample needs a value in."""
        return list(dict.fromkeys([*(column for term in self.terms for column in term.columns), *self.subjects]))

    @property
    def named(self) -> set[str]:
        """The columns that the user asked for by name."""
        in_terms = (column for term in self.terms if term.named for column in term.columns)
        return {*in_terms, *self.subjects, *(name for name, named in self.outcomes.items() if named)}

    def readings(self) -> dict[str, str]:
        """How the options say that columns are to be read."""
        factors = [factor for term in self.terms for factor in term.factors]
        stated: dict[str, str] = {}
        for factor in (factor for factor in factors if factor.reading):
            if stated.setdefault(factor.column, factor.reading) != factor.reading:
                raise InputError(f"The column {factor.column!r} cannot be both days and a category.")
        plain = {factor.column: "covariate" for factor in factors if not factor.transforms}
        return plain | dict.fromkeys(self.subjects, "group") | stated


def resolve(
    columns: Collection[str], preparation: Preparation, formula: str | None, outcome: Sequence[str] | None
) -> Request:
    """Parse the formulas, and check that no column has two roles that exclude each other."""
    if (formula is None) == (outcome is None):
        raise InputError("Give either a formula or an outcome.")
    if not columns:
        raise InputError("The metadata has no columns besides the sample IDs.")
    subjects = list(dict.fromkeys(_as_list(preparation.subject)))
    for name in subjects:
        if name not in columns:
            raise unknown("metadata column", name, columns)
    if formula is not None and not formula.strip():
        raise InputError("The formula is empty. Name the columns to select among, or write '.' for all of them.")

    def adjustment(used: Collection[str]) -> list[Term]:
        text = as_text(preparation.adjust)
        return parse_formula(text, columns, used) if text else []

    taken = {*subjects, *(column for term in adjustment(columns) for column in term.columns)}
    selectable = [] if formula is None else parse_formula(as_text(formula), columns, taken)
    outcomes = match_columns(_as_list(outcome), columns, taken)
    if not selectable and not outcomes:
        raise InputError("Name an outcome." if formula is None else f"The formula {formula!r} leaves no term.")
    adjust = adjustment({*subjects, *outcomes, *(column for term in selectable for column in term.columns)})
    adjusted = {term.key for term in adjust}
    if both := [term.name for term in selectable if term.key in adjusted]:
        raise InputError(
            f"{listing(both)} cannot be in both the formula and adjust. Write a:b for an interaction alone."
        )
    if both := [name for name in outcomes if name in taken]:
        raise InputError(f"{listing(both)} cannot be an outcome and also be in adjust or subject.")
    return Request(selectable, adjust, outcomes, subjects, _references(preparation.reference_levels, columns))


def _as_list(names: str | Sequence[str] | None) -> list[str]:
    return [as_text(name) for name in ([names] if isinstance(names, str) else names or ())]


def _references(entries: Sequence[str] | None, columns: Collection[str]) -> dict[str, str]:
    references: dict[str, str] = {}
    for entry in _as_list(entries):
        splits = [
            (entry[:at].strip(), entry[at + 2 :].strip()) for at in range(len(entry)) if entry.startswith("::", at)
        ]
        if not splits:
            raise InputError(f"Write the reference level {entry!r} as column::level.")
        column, level = next((split for split in splits if split[0] in columns), splits[0])
        if column not in columns:
            raise unknown("metadata column", column, columns)
        if references.setdefault(column, level) != level:
            raise InputError(f"The column {column!r} has two reference levels, {references[column]!r} and {level!r}.")
    return references
