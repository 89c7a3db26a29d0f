"""Dates in metadata, as days."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np

from .._errors import InputError

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{1,4}}([-/.]) ?\d{{1,2}}\1 ?\d{{1,4}}|(?:19|20)\d\d[-/]\d\d|\d\d?/(?:19|20)\d\d"
    rf"|\d\d?[-/. ]*{_MONTH}(?:[-/, ]*\d{{2,4}})?|{_MONTH}[-/ ]+\d{{1,4}}(?:,? \d{{4}})?)(?:[T ]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y-%m"),
    *(f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%Y", "%y")),
    *(f"%m{mark}%d{mark}{year}" for mark in "/-" for year in ("%Y", "%y")),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", "T%H:%M", "T%H:%M:%S", "T%H:%M:%S%z", " %H:%M:%S%z", " %H:%M:%S.%f")


def looks_like_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell))


def days_since_1970(cells: Sequence[str], column: str, sample_ids: Sequence[str]) -> np.ndarray:
    """Convert dates written in one style, with NaN for empty cells. Day and month must not be interchangeable."""
    styles: dict[str, dict[str, float]] = {style: {"": np.nan} for style in _DAYS}
    for cell in dict.fromkeys(filter(None, cells)):
        for style in list(styles):
            if (days := _days(cell, style)) is None:
                del styles[style]
            else:
                styles[style][cell] = days
        if not styles:
            raise InputError(
                f"The column {column!r} has {cell!r} for the sample {sample_ids[cells.index(cell)]!r}, which is no "
                "date or is written unlike the others. Write dates as 2021-03-25."
            )
    first, *others = styles.values()
    if doubtful := [cell for other in others for cell in other if cell and other[cell] != first[cell]]:
        raise InputError(
            f"In the column {column!r}, {doubtful[0]!r} may have the day or the month first. Write dates as 2021-03-25."
        )
    return np.array([first[cell] for cell in cells])


def _days(cell: str, style: str) -> float | None:
    if re.fullmatch(r"[0-9]{5}(?:\.[0-9]+)?", cell):  # a spreadsheet's serial number
        return float(cell) - 25569
    if not cell.isascii() or (cell.isdecimal() and len(cell) != 8):
        return None
    for time in _TIMES:
        with suppress(ValueError):
            moment = datetime.strptime(cell, style + time)
            return (moment.replace(tzinfo=None) - datetime(1970, 1, 1)) / timedelta(days=1)
    return None
