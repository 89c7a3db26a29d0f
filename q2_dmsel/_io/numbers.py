"""Numbers as people and spreadsheets write them: decimal commas, and digits in groups of three."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

_PLAIN = re.compile(r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|inf(?:inity)?)", re.IGNORECASE)
_SPACED = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:[ \u00a0\u202f'’][0-9]{3})+(?:[.,][0-9]*)?")
_EVIDENT = re.compile(r"\s*-?(?:0([.,])[0-9]+|[0-9]+([.,])(?:[0-9]{1,2}|[0-9]{4,}))\s*")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]*)?"),
    ",": re.compile(r"[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?"),
}


def parse_number(cell: str, decimal: str = ".") -> float | None:
    """Read a number that has this decimal mark, or return None."""
    cell = cell.replace("\u2212", "-")
    grouping = "," if decimal == "." else "."
    if _SPACED.fullmatch(cell):
        cell = re.sub(r"[^0-9.,+-]", "", cell)
    elif _GROUPED[decimal].fullmatch(cell):
        cell = cell.replace(grouping, "")
    if grouping in cell:
        return None
    cell = cell.replace(",", ".")
    return float(cell) if _PLAIN.fullmatch(cell) else None


def plain_numbers(cells: Sequence[str]) -> list[float] | None:
    """The quick way for cells that are all empty or in Python's own notation. Return None for any others."""
    try:
        return None if re.search(r"[^0-9.eE+-]", "".join(cells)) else [float(cell or "nan") for cell in cells]
    except ValueError:
        return None


def evident_decimal(cells: Iterable[str]) -> str:
    """The decimal mark of most cells that can be read in only one way, or ""."""
    marks = Counter(match[1] or match[2] for cell in cells if (match := _EVIDENT.fullmatch(cell)))
    return "" if marks["."] == marks[","] else marks.most_common(1)[0][0]


def is_number(cell: str) -> bool:
    return parse_number(cell) is not None or parse_number(cell, ",") is not None


@dataclass(frozen=True)
class Readings:
    """The distinct cells that are numbers with a decimal point, and those that are with a decimal comma."""

    point: dict[str, float]
    comma: dict[str, float]

    @classmethod
    def of(cls, cells: Collection[str]) -> "Readings":
        point, comma = (
            {cell: number for cell in cells if (number := parse_number(cell, decimal)) is not None} for decimal in ".,"
        )
        return cls(point, comma)

    @property
    def fuller(self) -> dict[str, float]:
        return self.comma if len(self.comma) > len(self.point) else self.point

    @property
    def ambiguous(self) -> list[str]:
        """Cells such as 1,234 whose value depends on the decimal mark, if no other cell settles it."""
        if self.point.keys() != self.comma.keys():
            return []
        return sorted(cell for cell, number in self.point.items() if number != self.comma[cell])

    def doubt(self, cell: str) -> str:
        """The end of the message for an ambiguous cell."""
        return (
            f"{cell!r} may be {self.point[cell]:g} or {self.comma[cell]:g}. "
            "Save the numbers with a decimal point and no thousands separator."
        )
