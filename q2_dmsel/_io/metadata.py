"""Sample metadata from files and DataFrames. Cells stay as they were written until a fit uses their column."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._errors import InputError, unknown
from .cells import as_text, check_names
from .files import read_file
from .ledger import Ledger
from .numbers import evident_decimal, is_number
from .sheets import Sheet, is_comment, is_id_header, read_sheet

MAX_CELLS = 50_000_000
_DIRECTIVES = {
    "#q2:types": {"": "", "numeric": "number", "categorical": "category"},
    "#q2:missing": {"": "", "blank": "", "insdc:missing": "", "no-missing": "literal"},
}


@dataclass(frozen=True)
class Column:
    name: str
    cells: np.ndarray  # float64, or objects
    declared: str = ""  # "number" or "category"
    literal: bool = False  # words such as NA are levels
    decimal: str = ""  # the file's decimal mark, if it shows

    def texts(self) -> list[str]:
        return [as_text(cell) for cell in self.cells]


@dataclass(frozen=True)
class Metadata:
    """Columns by name, each with a cell per ID."""

    ids: list[str]
    columns: dict[str, Column]
    ledger: Ledger = field(default_factory=Ledger)

    def take(self, ids: Sequence[str]) -> "Metadata":
        place = {name: row for row, name in enumerate(self.ids)}
        rows = np.array([place[name] for name in ids], dtype=np.intp)
        columns = {
            name: Column(name, column.cells[rows], column.declared, column.literal, column.decimal)
            for name, column in self.columns.items()
        }
        return Metadata(list(ids), columns, self.ledger)


def read_metadata(source: Any, table_axes: Sequence[Collection[str]] = ()) -> Metadata:
    """Read a file, a DataFrame or a qiime2.Metadata.

    The IDs are the first column or the index, unless that holds row numbers or matches none of `table_axes`.
    """
    ledger = Ledger()
    if isinstance(source, pd.Series):
        source = source.to_frame()
    if isinstance(source, pd.DataFrame):
        name, columns = "the metadata", frame_columns(source)
    elif hasattr(source, "to_dataframe"):
        name, columns = "the metadata", list(map(_as_qiime2_means, frame_columns(source.to_dataframe())))
    else:
        sheet = read_sheet(read_file(source, "metadata", "*.tsv"), ledger)
        name, columns = sheet.name, sheet_columns(sheet)
    if not len(columns[0].cells):
        raise InputError(f"There are no samples in {name}.")
    place = id_column(columns, table_axes)
    if place:
        ledger.note(f"Sample IDs were taken from the metadata column {columns[place].name!r}.")
    ids = columns[place].texts()
    check_names(ids, "sample ID", name)
    if is_id_header(columns[place].name) and (stray := [cell for cell in ids if is_id_header(cell)]):
        raise InputError(f"In {name}, {stray[0]!r} stands among the sample IDs, but is a header. Keep one header row.")
    # A copy of the IDs, as set_index(drop=False) leaves, is no variable.
    others = [
        column
        for column in columns[0 if place and columns[0].name else 1 :]
        if column is not columns[place] and not (is_id_header(column.name) and column.texts() == ids)
    ]
    check_names([column.name for column in others], "column name", name)
    return Metadata(ids, {column.name: column for column in others}, ledger)


def frame_columns(frame: pd.DataFrame) -> list[Column]:
    """List the index, then the columns."""
    columns = [Column(as_text(frame.index.name), np.asarray(frame.index.to_flat_index(), dtype=object))]
    if all(isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in frame.dtypes):
        return columns + list(map(Column, map(as_text, frame.columns), frame.to_numpy(float).T))
    for name, series in frame.items():
        if series.dtype.kind == "f":
            cells = series.to_numpy(float, na_value=np.nan)
        elif series.dtype.kind in "iu" and not series.hasnans and series.abs().max() < 2**53:
            cells = series.to_numpy(float)
        elif series.dtype.kind == "m":
            cells = (series / pd.Timedelta(days=1)).to_numpy(float)
        else:
            cells = series.astype(object).to_numpy()
        columns.append(Column(as_text(name), cells, "category" if series.dtype.name == "category" else ""))
    return columns


def sheet_columns(sheet: Sheet) -> list[Column]:
    """List a file's columns, as its QIIME 2 directives declare them. Columns with no name and no cells are left out."""
    width = len(sheet.header)
    rows: list[list[str]] = []
    directives: dict[str, list[str]] = {}
    for line, cells in sheet.rows():
        if cells[0].startswith("#q2:"):
            if rows or cells[0] in directives:
                raise InputError(f"Line {line} of {sheet.name}: {cells[0]} must come once, directly below the header.")
            directives[cells[0]] = _directive(cells)
        elif not is_comment(cells):
            rows.append(cells)
            if len(rows) * width > MAX_CELLS:
                raise InputError(f"Cannot read {sheet.name}: it has more than {MAX_CELLS:,} cells, which is the limit.")
    grid = np.array(rows, dtype=object).reshape(-1, width)
    types, missing = (directives.get(name, [""] * width) for name in _DIRECTIVES)
    decimal = evident_decimal(grid[:1000, 1:1000].flat) or sheet.decimal
    columns = [
        Column(name, grid[:, place], types[place], bool(missing[place]), decimal)
        for place, name in enumerate(sheet.header)
    ]
    return [column for column in columns if column is columns[0] or column.name or any(column.texts())]


def id_column(columns: Sequence[Column], table_axes: Sequence[Collection[str]]) -> int:
    """Return the place of the column that holds the IDs."""
    first = columns[0].texts()
    headed = next((place for place, column in enumerate(columns) if is_id_header(column.name)), 0)

    def coverage(place: int) -> float:
        cells = set(columns[place].texts())
        return max((len(cells.intersection(axis)) / max(len(axis), 1) for axis in table_axes), default=1)

    # Row numbers can match numeric sample IDs by accident, so a column that is headed as IDs comes first.
    if headed and all(map(str.isdecimal, first)) and not columns[0].name and coverage(headed) >= coverage(0):
        return headed
    if coverage(0):
        return 0
    fitting = [place for place, column in enumerate(columns) if _may_hold_ids(column) and coverage(place) >= 0.5]
    return headed if headed in fitting or len(fitting) != 1 else fitting[0]


def _may_hold_ids(column: Column) -> bool:
    """A measurement or a running number can match numeric IDs by accident, so numbers need a telling name."""
    cells = column.texts()
    named = re.search(r"sample|(?:^|[ _.#-])(?:id|otu)$", column.name, re.IGNORECASE)
    return len(set(cells)) == len(cells) and (bool(named) or not all(map(is_number, cells)))


def _as_qiime2_means(column: Column) -> Column:
    """QIIME 2 calls a column with any word in it categorical, so only numbers kept as text show a user's choice."""
    chosen = column.cells.dtype == object and all(map(is_number, filter(None, column.texts())))
    return replace(column, declared="category") if chosen else column


def _directive(cells: list[str]) -> list[str]:
    if cells[0] not in _DIRECTIVES:
        raise unknown("metadata directive", cells[0], _DIRECTIVES)
    meanings = _DIRECTIVES[cells[0]]
    for cell in cells[1:]:
        if cell.strip().casefold() not in meanings:
            raise unknown(f"{cells[0]} value", cell, filter(None, meanings))
    return ["", *(meanings[cell.strip().casefold()] for cell in cells[1:])]
