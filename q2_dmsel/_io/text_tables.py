"""Feature tables in text files and workbooks: which columns hold IDs, lineages and values."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from .._errors import InputError, listing
from .cells import MISSING, as_text
from .ledger import Ledger
from .lineages import clean_lineage, lineage_columns
from .numbers import Readings, is_number
from .sheets import PREVIEW_ROWS, Row, Sheet
from .table import Table, check_table_size

_FEATURE_HEADER = re.compile(r"#?\s*(?:(?:otu|asv|feature)[ _]?id|clade_name|pathway|gene family)", re.IGNORECASE)
_NUMERIC_ANNOTATION = re.compile(r"(?:ncbi_|clade_)?tax(?:onomy)?_?id|confidence", re.IGNORECASE)
_ZEROS = frozenset(["0", "0.0"])


@dataclass(frozen=True)
class _Layout:
    """The places of a file's columns."""

    ids: int
    values: list[int]
    names: list[str]  # of the columns of values
    samples_in_rows: bool | None  # None if only the metadata can tell
    lineage: list[int]
    ranks: list[str]
    text: list[str]  # names of the other columns


def from_sheet(sheet: Sheet, ledger: Ledger) -> Table:
    """Read a row at a time into a sparse table. Rows count as features unless the format says otherwise."""
    layout = _layout(sheet)
    try:
        table = _read(sheet, layout, float, ledger)
    except InputError:
        raise
    except ValueError:
        pass  # not every cell is a plain number
    else:
        values = table.values.data
        if not ((values >= 1) & (values < 1000)).all() or (values == np.rint(values)).all():
            return table  # no 1.234 can have meant a thousand
    return _read(sheet, layout, _spelled_numbers(sheet, layout, ledger).__getitem__, ledger)


def _layout(sheet: Sheet) -> _Layout:
    header = sheet.header
    preview = [cells for _, cells in islice(sheet.rows(), PREVIEW_ROWS) if not cells[0].startswith("#")]
    if [name.casefold().replace(" ", "") for name in header[:3]] == ["label", "group", "numotus"]:
        if len(labels := sorted({cells[0] for _, cells in sheet.rows()})) > 1:
            raise InputError(f"In {sheet.name}, mothur's OTUs come at several labels ({listing(labels)}). Keep one.")
        values = [place for place in range(3, len(header)) if header[place]]
        return _Layout(1, values, [header[place] for place in values], True, [], [], [])

    def holds_words(place: int) -> bool:
        cells = (cell for row in preview if not MISSING.fullmatch(cell := row[place].strip()))
        first = next(cells, "0")
        return not is_number(first) and not any(map(is_number, cells))

    lineage, ranks = lineage_columns(["", *header[1:]])
    named = [place for place in range(1, len(header)) if header[place] and place not in lineage]
    annotations = [place for place in named if _NUMERIC_ANNOTATION.fullmatch(header[place]) or holds_words(place)]
    # R and pandas write row numbers ahead of the IDs.
    numbered = [row[0] for row in preview] in ([str(row + first) for row in range(len(preview))] for first in (0, 1))
    ids = annotations.pop(0) if numbered and not header[0] and annotations[:1] == [1] else 0
    values = sorted(set(named) - {ids, *annotations})
    names = [header[place] for place in values]
    counted = [name.removesuffix("_num") for name in names if name.endswith("_num")]
    if counted and sorted(names) == sorted(name + end for name in counted for end in ("_num", "_frac")):  # Bracken
        values, names = [place for place in values if header[place].endswith("_num")], counted
    if not values:
        raise InputError(f"There is no column of numbers in {sheet.name}. Its header reads {listing(header, 4)}.")
    in_rows = False if lineage or _FEATURE_HEADER.fullmatch(header[ids]) else None
    return _Layout(ids, values, names, in_rows, lineage, ranks, [header[place] for place in annotations])


def _data_rows(sheet: Sheet, layout: _Layout) -> Iterator[Row]:
    unnamed = [place for place, name in enumerate(sheet.header) if place and not name]
    for line, cells in sheet.rows():
        if cells[0].startswith("#") and not any(is_number(cells[place].strip()) for place in layout.values):
            continue
        if stray := [place for place in unnamed if cells[place].strip()]:
            raise InputError(f"Column {stray[0] + 1} of {sheet.name} has no header, but a value on line {line}.")
        yield line, cells


def _read(sheet: Sheet, layout: _Layout, convert: Callable[[str], float], ledger: Ledger) -> Table:
    from scipy.sparse import csr_matrix

    ids: list[str] = []
    lineages, starts = [], [0]
    places, values = [np.empty(0, np.int32)], [np.empty(0)]
    for _, cells in _data_rows(sheet, layout):
        row = [cells[place] for place in layout.values]
        filled = [place for place, cell in enumerate(row) if cell not in _ZEROS]
        numbers = np.array([convert(row[place]) for place in filled], dtype=float)
        places.append(np.array(filled, dtype=np.int32)[numbers != 0])
        values.append(numbers[numbers != 0])
        starts.append(starts[-1] + len(values[-1]))
        check_table_size(starts[-1], len(row), len(ids))
        ids.append(as_text(cells[layout.ids]))
        lineages.append(clean_lineage(as_text(cells[place]) for place in layout.lineage))
    matrix = csr_matrix((np.concatenate(values), np.concatenate(places), starts), shape=(len(ids), len(layout.names)))
    if layout.samples_in_rows:
        return Table(matrix, ids, layout.names, [""] * len(layout.names), ledger=ledger)
    return Table(
        matrix.T.tocsr(),
        layout.names,
        ids,
        lineages,
        oriented=layout.samples_in_rows is not None,
        id_header=sheet.header[layout.ids],
        text_columns=layout.text,
        rank_names=layout.ranks,
        ledger=ledger,
    )


def _spelled_numbers(sheet: Sheet, layout: _Layout, ledger: Ledger) -> dict[str, float]:
    """Give every cell its value, with one decimal mark for the whole table, or name a cell that has none."""
    first_seen: dict[str, tuple[int, str, int]] = {}
    for line, cells in _data_rows(sheet, layout):
        for place in layout.values:
            if cells[place] not in first_seen:
                first_seen[cells[place]] = line, cells[layout.ids], place
                if not is_number(cells[place].strip()):
                    raise _bad_cell(sheet, cells[place], *first_seen[cells[place]])
    readings = Readings.of({cell.strip() for cell in first_seen})
    numbers = readings.fuller
    if doubtful := readings.ambiguous:
        # Three digits after every mark, and none below 1,000: these are thousands. Fractions would not keep to that.
        plain = [number for cell, number in numbers.items() if cell.isdecimal() and number]
        if plain and max(plain) < 1000:
            numbers = readings.point if "," in doubtful[0] else readings.comma
            ledger.note(f"In the table, cells such as {doubtful[0]!r} were read as thousands.")
        elif "," in doubtful[0] or sheet.decimal == ",":
            raise InputError(f"In {sheet.name}, {readings.doubt(doubtful[0])}")
    for cell, where in first_seen.items():
        if cell.strip() not in numbers:
            raise _bad_cell(sheet, cell, *where)
    return {cell: numbers[cell.strip()] for cell in first_seen}


def _bad_cell(sheet: Sheet, cell: str, line: int, row: str, place: int) -> InputError:
    cell = cell.strip()
    if is_number(cell):
        problem = f"is {cell!r}, but other cells have another decimal mark. Use one for the whole table"
    else:
        problem = f"is {repr(cell) if cell else 'empty'}. Every cell needs a number, with 0 for an absent feature"
    return InputError(f"On line {line} of {sheet.name}, the cell of {row!r} and {sheet.header[place]!r} {problem}.")
