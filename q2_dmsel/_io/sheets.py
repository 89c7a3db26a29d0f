"""Delimited text and workbooks as a header and rows of text, without the titles and padding that people add."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO, TextIOWrapper
from itertools import islice

from .._errors import InputError
from .cells import MISSING, as_text
from .files import Contents
from .ledger import Ledger
from .numbers import is_number

Row = tuple[int, list[str]]  # with its line number

PREVIEW_ROWS = 100
_DELIMITERS = "\t;,| "  # in order of precedence: lineages hold semicolons, and numbers may hold commas
_ID_HEADER = re.compile(r"id|#?\s*(?:sample|feature|otu|asv)[ _.-]?(?:id|name)", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """A header and the rows below it. Each pass reads them anew, so that a large file is never held as cells."""

    name: str
    header: list[str]  # the first is "" if the IDs have no header
    header_line: int
    margin: int  # empty columns on the left
    decimal: str  # the decimal mark that the delimiter implies, or ""
    source: Callable[[], Iterator[Row]]

    def rows(self) -> Iterator[Row]:
        """Yield rows as long as the header. Only their first cell is stripped. A comment may be cut short."""
        width = len(self.header)
        for line, cells in self.source():
            if line <= self.header_line:
                continue
            outside, cells = cells[: self.margin] + cells[self.margin + width :], cells[self.margin :][:width] or [""]
            cells[0] = as_text(cells[0])
            if any(map(str.strip, outside)) and not is_comment(cells):
                extra = next(filter(str.strip, outside))
                raise InputError(f"Line {line} of {self.name} has more cells than the header, such as {extra!r}.")
            if cells[0] != self.header[0] or list(map(as_text, cells)) != self.header:  # joined files repeat it
                yield line, cells + [""] * (width - len(cells))


def is_id_header(cell: str) -> bool:
    return bool(_ID_HEADER.fullmatch(cell))


def is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith("#") and not cells[0].startswith("#q2:")


def read_sheet(contents: Contents, ledger: Ledger) -> Sheet:
    """Find the delimiter and the header."""
    name = contents.name
    source: Callable[[], Iterator[Row]]
    if contents.is_workbook:
        source, decimal = _workbook_rows(contents, ledger).__iter__, ""
    else:
        text = contents.utf8()
        delimiter = _delimiter(text)
        source, decimal = partial(_text_rows, text, delimiter, name), {";": ",", ",": "."}.get(delimiter, "")
    preview = _preview(source())
    if not preview:
        raise InputError(f"Cannot read {name}: it has no header and no data.")
    full = _full_width([cells for _, cells in preview])
    margin = min(_first_filled(cells) for _, cells in preview if 2 * _filled(cells) > full or len(preview) == 1)
    rows = [cells[margin:] or [""] for _, cells in preview]
    at = _header_row(rows)
    for line, cells in preview[:at]:
        if cells[0].startswith("#q2:"):
            raise InputError(f"Line {line} of {name} has {cells[0]} above the header. Put it directly below.")
    if titles := [cells for _, cells in preview[:at] if not is_comment(cells)]:
        ledger.note(f"Text above the header of the {contents.role} was skipped: {next(filter(None, titles[0]))!r}.")
    header = rows[at]
    body = [cells for cells in rows[at + 1 :] if not cells[0].startswith("#")]
    if not contents.is_workbook and header[0] and not is_id_header(header[0]) and _is_one_short(header, body):
        header = ["", *header]  # R leaves out the header of its row names
    return Sheet(name, header, preview[at][0], margin, decimal, source)


def _text_rows(text: bytes, delimiter: str, name: str) -> Iterator[Row]:
    lines = TextIOWrapper(BytesIO(text), encoding="utf-8", newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and _swallowed_rows(cells, delimiter):
                raise csv.Error("a quotation mark opens a cell and is not closed")
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Cannot read line {line} of {name}: {error}.") from error


def _swallowed_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a cell of several lines holds what look like rows, and not a remark with line breaks."""
    enough = max(len(cells) - 1, 1)
    broken = (cell for cell in cells if "\n" in cell or "\r" in cell)
    return delimiter != " " and not is_comment(cells) and any(cell.count(delimiter) >= enough for cell in broken)


def _delimiter(text: bytes) -> str:
    """Choose the delimiter that splits most lines into equally many cells."""
    every = filter(str.strip, TextIOWrapper(BytesIO(text), encoding="utf-8"))
    lines = [re.sub(r'"[^"]*"', _unquoted, line) for line in islice(every, PREVIEW_ROWS)]
    for line in lines:
        start = re.match(r"([^\t;,]*)([\t;,])", line)
        if start and is_id_header(start[1].strip()):
            return start[2]
    lines = [line for line in lines if not line.lstrip().startswith("#")] or lines
    if 2 * sum("\t" in line for line in lines) >= len(lines):
        return "\t"

    def agreement(delimiter: str) -> float:
        split = Counter(len(line.split() if delimiter == " " else line.split(delimiter)) for line in lines)
        if 2 * split.pop(1, 0) > len(lines) or not split:
            return 0
        width, count = split.most_common(1)[0]
        return (
            0.1
            if delimiter == " "
            else count + 0.9 * split[width - 1] + 0.5 * (split.total() - count - split[width - 1])
        )

    return max(_DELIMITERS, key=agreement)


def _unquoted(cell: re.Match[str]) -> str:
    return re.sub(r'[\t;,| "]', "", cell[0]) or "x"


def _workbook_rows(contents: Contents, ledger: Ledger) -> list[Row]:
    """Read the first visible sheet that holds a table."""
    from openpyxl import load_workbook

    rows: list[Row] = []
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
            book = load_workbook(BytesIO(contents.data), read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            for sheet in sheets:
                sheet.reset_dimensions()  # the recorded size is often wrong
                texts = ([as_text(cell) for cell in cells] for cells in sheet.iter_rows(values_only=True))
                rows = [(line, cells) for line, cells in enumerate(texts, 1) if any(cells)]
                if sum(_filled(cells) > 1 for _, cells in rows[:PREVIEW_ROWS]) > 2:
                    break
    except Exception as error:  # openpyxl lets the errors of its XML and zip layers through
        raise InputError(f"Cannot read {contents.name}: the workbook is damaged ({error}).") from error
    if len(sheets) > 1:
        ledger.note(f"The {contents.role} was read from the sheet {sheet.title!r}, one of {len(sheets)}.")
    return rows


def _preview(rows: Iterable[Row]) -> list[Row]:
    """The first rows with their cells stripped. Comments do not count, however many there are."""
    preview, data_rows = [], 0
    for line, cells in rows:
        preview.append((line, list(map(as_text, cells))))
        data_rows += not is_comment(preview[-1][1])
        if data_rows == PREVIEW_ROWS:
            break
    return [row for row in preview if any(row[1])]


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _first_filled(cells: Sequence[str]) -> int:
    return next(place for place, cell in enumerate(cells) if cell)


def _full_width(rows: Sequence[list[str]]) -> int:
    """How many cells a complete row fills, leaving aside comments and one overlong row."""
    filled = sorted(_filled(cells) for cells in [cells for cells in rows if not is_comment(cells)] or rows)
    return filled[-2 if len(filled) > 2 else -1]


def _header_row(rows: Sequence[list[str]]) -> int:
    """The first row that is about as full as the data, unless the row after it is plainly the header."""
    full = _full_width(rows)
    for at, cells in enumerate(rows):
        filled = _filled(cells)
        if is_id_header(cells[0]) and (2 * filled > full or not cells[0].startswith("# ")):
            return at
        if filled < full - 1 or not filled or cells[0].startswith("#q2:"):
            continue
        below = [other for other in rows[at + 1 :] if not other[0].startswith("#")]
        doubtful = is_comment(cells) or (filled < full and (cells[0] or filled == 1))
        if not (doubtful and _heads(below)) and not (is_comment(cells) and (filled < full or full == 1)):
            return at
    return next((at for at, cells in enumerate(rows) if not cells[0].startswith("#")), 0)


def _heads(rows: Sequence[list[str]]) -> bool:
    """Whether the first row names the columns of the others: words above numbers, or above levels that repeat."""
    if not rows or not rows[0][0] or is_id_header(rows[0][0]):
        return bool(rows)
    first, *others = rows
    verdicts = []
    for place, cell in enumerate(first[1:50], 1):
        below = [row[place] for row in others if place < len(row) and not MISSING.fullmatch(row[place])]
        if below and (all(map(is_number, below)) or 2 * len(set(below)) <= len(below)):
            verdicts.append(not (is_number(cell) or MISSING.fullmatch(cell) or cell in below))
    return bool(verdicts) and all(verdicts)


def _is_one_short(header: list[str], body: Sequence[list[str]]) -> bool:
    """Whether rows have a cell more than the header, and not just a delimiter more."""
    named = max(place for place, cell in enumerate(header) if cell) + 1
    longer = [cells for cells in body if len(cells) == len(header) + 1]
    return 2 * len(longer) > len(body) and any(cells[named] for cells in longer)
