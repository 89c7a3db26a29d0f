"""What a section of the page is made of. The template has a macro for each `kind` of block."""

import base64
import gzip
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

import pandas as pd
from markupsafe import Markup

from .._io.exports import to_tsv
from .sheet import Plot

MOST_CELLS = 400_000  # of one table, which bounds the time to write it and to read it
Style = Literal["text", "count", "number", "probability", "percent", "flag"]  # report.js formats each


@dataclass(frozen=True)
class Text:
    """A paragraph. A warning stands out, and a quotation has a button that copies it."""

    kind: ClassVar[str] = "text"
    text: str
    tone: Literal["plain", "lead", "warning", "quotation"] = "plain"
    label: str = ""


class Item(NamedTuple):
    text: str
    detail: str = ""
    link: str = ""


@dataclass(frozen=True)
class Items:
    kind: ClassVar[str] = "items"
    items: Sequence[Item]
    title: str = ""
    download: tuple[str, str] | None = None  # a file's name and text


@dataclass(frozen=True)
class Picture:
    kind: ClassVar[str] = "picture"
    name: str  # of its download
    title: str
    caption: str
    svg: Markup
    inches: float


class Column(NamedTuple):
    name: str
    label: str
    style: Style = "number"
    below: str = ""  # a column to show in small print under this one
    interval: bool = False  # show name_low and name_high under it


@dataclass(frozen=True)
class Table:
    """A table travels as the TSV of its download, which the page reads to show, search and sort it."""

    kind: ClassVar[str] = "table"
    name: str
    title: str
    caption: str
    columns: Sequence[Column]
    packed: str  # gzip in base64
    page_rows: int
    filter: Mapping[str, str] = field(default_factory=dict)  # the label of a checkbox, and the flag it asks for


Block = Text | Items | Picture | Table


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")


def picture(name: str, plot: Plot) -> Picture:
    svg = plot.sheet.to_svg(salt=name)
    # Every figure numbers its groups alike, and one page may not repeat an ID. Matplotlib escapes all text.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    svg = re.sub(r"(?<=[>\"]) *\n +(?=[<\"])| \n(?=[LMCz])", " ", svg)
    return Picture(name, plot.title, plot.caption, Markup(svg), plot.sheet.get_figwidth())


def table(
    name: str,
    title: str,
    caption: str,
    rows: pd.DataFrame,
    columns: Sequence[Column],
    *,
    rest: str,
    kilobytes: int = 120,
    page_rows: int = 10,
    filter: Mapping[str, str] | None = None,
) -> Table:
    """Pack as many of the first rows as fit in `kilobytes`. `rest` says where the whole table can be had."""
    kept = min(len(rows), MOST_CELLS // rows.shape[1])
    while len(packed := _pack(rows.head(kept))) > 1000 * kilobytes:
        kept = int(0.95 * kept * 1000 * kilobytes / len(packed))
    if kept < len(rows):
        caption += f" To stay small, this page and its download hold the first {kept:,} of {len(rows):,} rows; {rest}."
    filled = [column for column in columns if column.name in rows and (rows[column.name].head(kept) != "").any()]
    return Table(name, title, caption, filled, packed, page_rows, filter or {})


def plain_columns(rows: pd.DataFrame, labels: Mapping[str, str] | None = None) -> list[Column]:
    """Show every column, in the style of its type."""
    styles: dict[str, Style] = {"b": "flag", "i": "count", "u": "count", "f": "number"}
    return [
        Column(
            name,
            (labels or {}).get(name, name.replace("_", " ").capitalize()),
            "probability" if name.endswith("probability") else styles.get(dtype.kind, "text"),
        )
        for name, dtype in rows.dtypes.items()
    ]


def _pack(rows: pd.DataFrame) -> str:
    return base64.b64encode(gzip.compress(to_tsv(rows).encode(errors="replace"), 6, mtime=0)).decode()
