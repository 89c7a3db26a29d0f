"""What a metadata column means: numbers, dates or categories, and which of its cells are missing."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._errors import InputError, listing, unknown
from .._io.cells import MISSING
from .._io.ledger import Ledger
from .._io.metadata import Column
from .._io.numbers import Readings, is_number, parse_number, plain_numbers
from .dates import days_since_1970, looks_like_date

MAX_LEVELS = 2_000
_FEW_LEVELS = 12

# These can be real levels of a category, but no real number.
_NO_NUMBER = re.compile(r"[-–—.?]+|unknown|unspecified|no[ _]data|not[ _](?:measured|determined)", re.IGNORECASE)
_CONTINENTS = {"EU", "EUR"}  # beside these, NA is North America
_CODE_NAME = re.compile(
    r"(?i:(?:(?:host|seq|sequencing|extraction)[ _.-]?)?"
    r"(?:subject|patient|participant|individual|donor|mouse|rat|animal|cage|litter|batch|plate|run)"
    r"[ _.-]?(?:id|no|nr|num|number)?|.*[ _.-]id)|.*[a-z]I[Dd]"
)
_NUMBER_WITH_UNIT = re.compile(r"[<>~$€£]?\s*[+-]?[0-9][0-9.,]*\s*(\D*)")


@dataclass(frozen=True)
class Variable:
    """A column's values: floats with NaN where missing, or for a category objects with None."""

    kind: str  # "number", "days" or "category"
    values: np.ndarray
    reference: str | None = None

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    @property
    def missing(self) -> np.ndarray:
        return np.equal(self.values, np.array(None)) if self.is_category else np.isnan(self.values)

    @property
    def is_constant(self) -> bool:
        present = self.values[~self.missing]
        return bool((present == present[:1]).all())

    def levels(self) -> list[str]:
        """The levels that occur, in alphabetical order."""
        return sorted(set(self.values) - {None}, key=lambda level: (level.casefold(), level))

    def take(self, rows: np.ndarray) -> "Variable":
        return Variable(self.kind, self.values[rows], self.reference)


def read_variable(
    column: Column, sample_ids: Sequence[str], ledger: Ledger, reading: str = "", reference: str | None = None
) -> Variable:
    """Interpret a column.

    `reading` is what its use says: "number", "days", "category", "group" for a subject, or "covariate" for a term
    that may be either numbers or a category.
    """
    if reading == "covariate" and not column.declared and _holds_codes(column):
        ledger.note(f"The whole numbers in the column {column.name!r} were read as labels, because of its name.")
        reading = "group"
    if reading in ("", "covariate"):
        reading = "group" if reference is not None else {"category": "declared"}.get(column.declared, column.declared)
    if column.cells.dtype != object and reading in ("", "number"):
        return Variable("number", _finite(column.cells, column.name, sample_ids))
    literal = column.literal or (reference is not None and bool(MISSING.fullmatch(reference)))
    cells = column.texts()
    if reading in ("", "number") and column.decimal != "," and (plain := plain_numbers(cells)) is not None:
        return Variable("number", _finite(np.array(plain), column.name, sample_ids))
    if reading == "declared" and _is_declared_by_default(set(cells) - {""}, column.name):
        reading = ""
    absent = {cell for cell in set(cells) if (not cell if literal else MISSING.fullmatch(cell))}
    if not _CONTINENTS.isdisjoint(cells):
        absent.discard("NA")
    cells = ["" if cell in absent else cell for cell in cells]
    if reading == "days":
        return Variable("days", days_since_1970(cells, column.name, sample_ids))
    if reading in ("", "number"):
        numbers = _as_numbers(cells, column, sample_ids, ledger, required=reading == "number")
        if numbers is not None:
            return Variable("number", _finite(numbers, column.name, sample_ids))
        _refuse_disguised_quantity(set(cells) - {""}, column.name)
    if absent - {""}:
        ledger.note(f"In the column {column.name!r}, {listing(sorted(absent - {''}))} was read as a missing value.")
    spelling = _common_spellings(cells, column.name, ledger, explicit=reading == "category")
    variable = Variable("category", np.array([spelling.get(cell) for cell in cells], dtype=object))
    if reference is None:
        return variable
    level = match_level(reference, variable.levels())
    if level is None:
        raise unknown(f"level of {column.name!r} called", reference, variable.levels())
    return replace(variable, reference=level)


def match_level(text: str, levels: Sequence[str]) -> str | None:
    """Find the level that `text` stands for: itself, or the only one that differs just in case or as 1.0 from 1."""
    if text in levels:
        return text
    number = parse_number(text)
    alike = [
        level
        for level in levels
        if _folded(level) == _folded(text) or (number is not None and parse_number(level) == number)
    ]
    return alike[0] if len(alike) == 1 else None


def check_levels(name: str, variable: Variable, sample_ids: Sequence[str]) -> None:
    """Refuse, as a term, a category that names samples instead of grouping them."""
    levels, present = len(variable.levels()), np.flatnonzero(~variable.missing)
    if levels > MAX_LEVELS or (levels > 2 and levels > 0.75 * len(present)):
        raise InputError(
            f"The column {name!r} has {levels:,} different texts in {len(present):,} samples, such as "
            f"{variable.values[present[0]]!r} for {sample_ids[present[0]]!r}. A category needs samples that share "
            f"a level, and at most {MAX_LEVELS:,} levels."
        )


def _holds_codes(column: Column) -> bool:
    """Whether this is a column such as batch or subject_id, of whole numbers that are not amounts."""
    if not _CODE_NAME.fullmatch(column.name):
        return False
    return all(re.fullmatch(r"[0-9]+(?:\.0)?", cell) or MISSING.fullmatch(cell) for cell in set(column.texts()))


def _is_declared_by_default(distinct: set[str], name: str) -> bool:
    """QIIME 2 exports dates, and measurements with one NA, as categorical. Tell those from numbered groups."""
    numbers = [cell for cell in distinct if is_number(cell)]
    if len(distinct) <= _FEW_LEVELS or len(numbers) == len(distinct):
        return False
    if 2 * len(numbers) > len(distinct) and all(map(str.isdecimal, numbers)) and not _CODE_NAME.fullmatch(name):
        raise InputError(
            f"The column {name!r} is declared categorical, but holds {len(numbers):,} different numbers beside "
            f"{listing(sorted(distinct.difference(numbers)), 3)}. Declare it numeric, or if these are labels write "
            f"category({name}) in the formula."
        )
    measured = 2 * len(numbers) > len(distinct) and not _CODE_NAME.fullmatch(name)
    return measured or 2 * sum(map(looks_like_date, distinct)) > len(distinct)


def _finite(values: np.ndarray, name: str, sample_ids: Sequence[str]) -> np.ndarray:
    if (infinite := np.isinf(values)).any():
        raise InputError(
            f"The column {name!r} is infinite for the sample {sample_ids[infinite.argmax()]!r}. "
            "Correct that cell or empty it."
        )
    return values


def _as_numbers(
    cells: list[str], column: Column, sample_ids: Sequence[str], ledger: Ledger, *, required: bool
) -> np.ndarray | None:
    """Return the numbers, or None if most cells are words."""
    counts = Counter(cell for cell in cells if cell and not _NO_NUMBER.fullmatch(cell))
    readings = Readings.of(counts)
    numbers = readings.fuller
    if not required and any(cells) and 2 * sum(counts[cell] for cell in numbers) <= max(counts.total() - 1, 0):
        return None
    if stray := [row for row, cell in enumerate(cells) if cell in counts and cell not in numbers]:
        more = f" (and {len(stray) - 1:,} more such cells)" if len(stray) > 1 else ""
        raise InputError(
            f"The column {column.name!r} holds numbers, but {cells[stray[0]]!r} for the sample "
            f"{sample_ids[stray[0]]!r}{more}. Correct or empty such cells, or if these are labels write "
            f"category({column.name}) in the formula."
        )
    if doubtful := readings.ambiguous:
        # 1.234 is ordinary unless the file uses decimal commas; 1,234 needs the file to tell which it is.
        if column.decimal == ("" if "," in doubtful[0] else ","):
            raise InputError(f"In the column {column.name!r}, {readings.doubt(doubtful[0])}")
        numbers = readings.comma if column.decimal == "," else readings.point
    if numbers != readings.point:
        ledger.note("Commas in the metadata's numbers were read as decimal marks.")
    return np.array([numbers.get(cell, np.nan) for cell in cells])


def _refuse_disguised_quantity(distinct: set[str], name: str) -> None:
    """Dates, and numbers with a unit, would otherwise become a category of many levels."""
    if len(distinct) > 2 and 2 * len(dates := sorted(filter(looks_like_date, distinct))) > len(distinct):
        raise InputError(
            f"The column {name!r} holds dates, such as {dates[0]!r}. In the formula, write days({name}) for a trend "
            f"over time, or category({name}) for a level per date."
        )
    measured = sorted(cell for cell in distinct if _NUMBER_WITH_UNIT.fullmatch(cell))
    units = {match[1] for cell in measured if (match := _NUMBER_WITH_UNIT.fullmatch(cell))}
    if len(measured) > max(8, len(distinct) / 2) and len(units) <= 3:
        raise InputError(
            f"The column {name!r} mixes numbers with text, such as {listing([measured[0], measured[-1]])}. Leave only "
            f"numbers in its cells, or if these are labels write category({name}) in the formula."
        )


def _folded(level: str) -> str:
    return _tidied(level).casefold()


def _tidied(level: str) -> str:
    return re.sub(r"^([0-9]+)\.0$", r"\1", " ".join(level.split()))


def _common_spellings(cells: list[str], name: str, ledger: Ledger, *, explicit: bool) -> dict[str, str]:
    """Map Control and control to the commoner. In short codes (AA, Aa, aa) case can carry the meaning."""
    groups = defaultdict(list)
    for cell, _ in sorted(Counter(filter(None, cells)).items(), key=lambda pair: (-pair[1], pair[0])):
        groups[_folded(cell)].append(cell)
    spelling = {}
    for folded, variants in groups.items():
        is_word = len(set(filter(str.isalpha, folded))) > 2 or folded == "no"
        merge = is_word or len(set(map(_tidied, variants))) == 1
        if len(variants) > 1:
            if not merge and not explicit:
                raise InputError(
                    f"In the column {name!r}, the levels {listing(variants)} differ only in letter case. Spell them "
                    f"alike, or rename them. In a formula, category({name}) keeps them apart."
                )
            outcome = f"read as {variants[0]!r}" if merge else "kept apart, though they differ only in letter case"
            ledger.note(f"In the column {name!r}, {listing(variants)} were {outcome}.")
        spelling.update({variant: variants[0] if merge else variant for variant in variants})
    return spelling
