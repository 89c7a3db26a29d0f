"""Sample metadata from files and DataFrames. Cells stay as they were written until a fit uses their column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd

from .._errors import InputError, listing
from .ledger import Ledger


@dataclass(frozen=True)
class Column:
    name: str
    cells: np.ndarray  # float64, or objects
    declared: str = ""  # "number" or "category"
    literal: bool = False  # words such as NA are levels
    decimal: str = ""  # the file's decimal mark, if it shows


@dataclass(frozen=True)
class Metadata:
    ids: list[str]
    columns: dict[str, Column]
    ledger: Ledger = field(default_factory=Ledger)

    def take(self, ids: Sequence[str]) -> "Metadata":
        place = {name: row for row, name in enumerate(self.ids)}
        rows = np.array([place[name] for name in ids], dtype=np.intp)
        columns = {name: replace(column, cells=column.cells[rows]) for name, column in self.columns.items()}
        return Metadata(list(ids), columns, self.ledger)


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if cell is None or pd.isna(cell) is True:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return str(cell)


def read_metadata(source: Any) -> Metadata:
    if not isinstance(source, pd.DataFrame):
        frame = pd.read_csv(source, sep="\t", dtype=str, keep_default_na=False)
        frame = frame.set_index(frame.columns[0])
        source = frame[~frame.index.str.startswith("#")]
    ids = [as_text(name) for name in source.index.tolist()]
    if repeated := [name for name, uses in Counter(ids).items() if uses > 1]:
        raise InputError(f"The metadata repeats the sample IDs {listing(repeated)}.")
    columns = {}
    for name, series in source.items():
        cells = series.to_numpy(float, na_value=np.nan) if series.dtype.kind in "fiu" else series.to_numpy(object)
        columns[as_text(name)] = Column(as_text(name), cells, "category" if series.dtype.name == "category" else "")
    return Metadata(ids, columns)
