"""Result tables as TSV."""

import re
from collections.abc import Iterable

import pandas as pd

from .._options import FilePath
from .outputs import atomic_output

# A spreadsheet runs a cell that starts like this as a formula, unless it is just a signed number.
_FORMULA_START = re.compile(r"(?![+-]\d+\.?\d*$)\s*[=+\-@]")


def to_tsv(table: pd.DataFrame) -> str:
    """Format a table. Text that a spreadsheet would run gets a leading apostrophe."""
    table = table.reset_index() if table.index.name else table.copy()
    for name in table.columns[[dtype.kind not in "biuf" for dtype in table.dtypes]]:
        table[name] = table[name].map(dict(zip(distinct := table[name].dropna().unique(), _as_text(distinct))))
    return table.to_csv(sep="\t", index=False, header=_as_text(table.columns), float_format="%.6g", lineterminator="\n")


def write_tsv(table: pd.DataFrame, path: FilePath | None) -> pd.DataFrame:
    """Write a table if there is a path, and hand it back."""
    if path is not None:
        with atomic_output(path) as partial:
            partial.write_text(to_tsv(table), encoding="utf-8")
    return table


def as_written(cell: str) -> str:
    """Take off the apostrophe that `to_tsv` put on."""
    return cell[1:] if cell.startswith("'") and _FORMULA_START.match(cell[1:]) else cell


def _as_text(cells: Iterable[object]) -> list[str]:
    return [f"'{cell}" if _FORMULA_START.match(str(cell)) else str(cell) for cell in cells]
